// Package compress undoes the compressions that kernels, modules and packages come in.
package compress

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/pierrec/lz4/v4"
)

// Format is a compression.
type Format uint8

// The formats.
const (
	None Format = iota
	Gzip
	Xz
	Zstd
	Lz4 // the standard frame, or the legacy one that kernels use
	Bzip2
)

func (f Format) String() string {
	return [...]string{"plain", "gzip", "xz", "zstd", "lz4", "bzip2"}[f]
}

// HeadSize is how many bytes [Detect] needs.
const HeadSize = 10

// maxWindow is the most history that a stream may ask for: twice what the
// kernel's own build does, at zstd -22 or with xz's 128 MiB dictionary.
const maxWindow = 256 << 20

// ErrTooLarge is wrapped by the error for data that expands past its limit.
var ErrTooLarge = errors.New("expands past the limit")

// Detect names the compression of data that starts with head.
func Detect(head []byte) Format {
	has := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case has("\x1f\x8b\x08"):
		return Gzip
	case has("\xfd7zXZ\x00"):
		return Xz
	case has("\x28\xb5\x2f\xfd"):
		return Zstd
	case has("\x04\x22\x4d\x18"), has("\x02\x21\x4c\x18"):
		return Lz4
	case has("BZh") && len(head) >= HeadSize && (string(head[4:10]) == "1AY&SY" || string(head[4:10]) == "\x17\x72\x45\x38\x50\x90"):
		return Bzip2
	}
	return None
}

// NewReader decompresses r, or passes it through if it is not compressed.
// Closing the result frees the decoder and leaves r open.
func NewReader(r io.Reader) (io.ReadCloser, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	head, err := in.Peek(HeadSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	format := Detect(head)
	var out io.Reader
	done := func() {}
	switch format {
	case None:
		return io.NopCloser(in), nil
	case Gzip:
		out, err = gzip.NewReader(in)
	case Xz:
		out, err = xz.NewReader(in, maxWindow)
	case Zstd:
		var z *zstd.Decoder
		z, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		out, done = z, z.Close
	case Lz4:
		out, err = lz4.NewReader(in), nil
	case Bzip2:
		out, err = bzip2.NewReader(in), nil
	}
	if err != nil {
		return nil, explain(format, err)
	}
	return &reader{out, format, done}, nil
}

type reader struct {
	io.Reader
	format Format
	done   func()
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = explain(r.format, err)
	}
	return n, err
}

func (r *reader) Close() error {
	r.done()
	return nil
}

func explain(format Format, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%s data is cut short: %w", format, io.ErrUnexpectedEOF)
	}
	return fmt.Errorf("%s data is damaged: %w", format, err)
}

// Bytes decompresses data into at most limit bytes. Plain data is returned as it is.
func Bytes(data []byte, limit int64) ([]byte, error) { return Into(nil, data, limit) }

// Into is like [Bytes], but overwrites buf if it is large enough, so that a
// worker can keep one buffer for many files. Plain data is not copied to buf.
func Into(buf, data []byte, limit int64) ([]byte, error) {
	format := Detect(data)
	if format == None {
		return data, nil
	}
	r, err := NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for buf = buf[:0]; ; {
		if len(buf) == cap(buf) {
			buf = slices.Grow(buf, max(len(buf), 4*len(data)))
		}
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		switch {
		case int64(len(buf)) > limit:
			return nil, fmt.Errorf("%s data %w of %d bytes", format, ErrTooLarge, limit)
		case err == io.EOF:
			return buf, nil
		case err != nil:
			return nil, err
		}
	}
}

// First decompresses the stream at the start of data and ignores what follows
// it, such as the size, signature or code that boot images put there.
func First(data []byte, limit int64) ([]byte, error) {
	r, err := NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if z, ok := r.(*reader); ok {
		if m, ok := z.Reader.(interface{ Multistream(bool) }); ok {
			m.Multistream(false)
		}
	}
	out, err := io.ReadAll(io.LimitReader(r, limit))
	if errors.Is(err, zstd.ErrMagicMismatch) {
		err = nil
	}
	return out, err
}
