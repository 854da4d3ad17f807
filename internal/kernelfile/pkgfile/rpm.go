package pkgfile

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/cavaliergopher/cpio"
)

// An RPM package is a lead, a signature header padded to 8 bytes, the main
// header, and the payload: a compressed cpio archive.
const (
	rpmMagic       = "\xed\xab\xee\xdb"
	rpmLeadSize    = 96
	rpmHeaderMagic = "\x8e\xad\xe8\x01"
	rpmEntrySize   = 16
	// rpmMaxHeader is rpm's own limit.
	rpmMaxHeader = 256 << 20

	tagHeaderSHA256  = 273 // in the signature header
	tagPayloadFormat = 1124
	tagPayloadSHA256 = 5092

	// strippedCPIOMagic starts a payload whose names and sizes are in the main header alone.
	strippedCPIOMagic = "07070X"
)

func (w *walker) rpm(r io.Reader) error {
	header, err := readRPMHeaders(unending{r})
	if err != nil {
		return err
	}
	if format := header.text(tagPayloadFormat); format != "" && format != "cpio" {
		return fmt.Errorf("its payload is %q, not cpio; use the full package", format)
	}
	// rpm writes zstd without a checksum, so damage may show only in this digest.
	digest := sha256.New()
	payload := io.TeeReader(r, digest)
	if err := unpack(payload, w.cpio); err != nil {
		return err
	}
	if err := drain(payload); err != nil {
		return err
	}
	if want := header.text(tagPayloadSHA256); want != "" && want != hex.EncodeToString(digest.Sum(nil)) {
		return errors.New("damaged: its files do not match their SHA-256 sum")
	}
	return nil
}

// rpmHeader is a header as stored: 16 bytes of preamble, the index, the values.
type rpmHeader struct{ raw, index, values []byte }

// readRPMHeaders reads all that precedes the payload, and returns the main header.
func readRPMHeaders(r io.Reader) (rpmHeader, error) {
	if _, err := io.CopyN(io.Discard, r, rpmLeadSize); err != nil {
		return rpmHeader{}, err
	}
	signature, err := readRPMHeader(r)
	if err != nil {
		return rpmHeader{}, err
	}
	if _, err := io.CopyN(io.Discard, r, int64(-len(signature.raw)&7)); err != nil {
		return rpmHeader{}, err
	}
	header, err := readRPMHeader(r)
	if err != nil {
		return rpmHeader{}, err
	}
	sum := sha256.Sum256(header.raw)
	if want := signature.text(tagHeaderSHA256); want != "" && want != hex.EncodeToString(sum[:]) {
		return rpmHeader{}, errors.New("damaged: its header does not match its SHA-256 sum")
	}
	return header, nil
}

func readRPMHeader(r io.Reader) (rpmHeader, error) {
	const preamble = 16
	var buf bytes.Buffer // grows with what arrives, not with what is claimed
	if _, err := io.CopyN(&buf, r, preamble); err != nil {
		return rpmHeader{}, err
	}
	if !bytes.HasPrefix(buf.Bytes(), []byte(rpmHeaderMagic)) {
		return rpmHeader{}, errors.New("damaged: a header has the wrong magic number")
	}
	indexSize := rpmEntrySize * int64(binary.BigEndian.Uint32(buf.Bytes()[8:]))
	size := indexSize + int64(binary.BigEndian.Uint32(buf.Bytes()[12:]))
	if size > rpmMaxHeader {
		return rpmHeader{}, fmt.Errorf("a header of %d bytes is over the limit of %d MiB", size, rpmMaxHeader>>20)
	}
	if _, err := io.CopyN(&buf, r, size); err != nil {
		return rpmHeader{}, err
	}
	raw := buf.Bytes()
	return rpmHeader{raw, raw[preamble:][:indexSize], raw[preamble+indexSize:]}, nil
}

// text returns the first string of a tag, or "".
func (h rpmHeader) text(tag uint32) string {
	for entry := h.index; len(entry) > 0; entry = entry[rpmEntrySize:] {
		offset := binary.BigEndian.Uint32(entry[8:])
		if binary.BigEndian.Uint32(entry) == tag && offset < uint32(len(h.values)) {
			value, _, _ := bytes.Cut(h.values[offset:], []byte{0})
			return string(value)
		}
	}
	return ""
}

func (w *walker) cpio(r io.Reader) error {
	in := bufio.NewReader(r)
	magic, err := in.Peek(len(strippedCPIOMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if string(magic) == strippedCPIOMagic {
		return errors.New("format 6, and files over 4 GiB, are not supported; convert it with rpm2archive")
	}
	archive := cpio.NewReader(unending{in})
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return drain(in)
		} else if err != nil {
			return err
		}
		// Of a file's hard links, only the last has the content.
		regular := h.Mode&cpio.ModeType == cpio.TypeReg && (h.Links < 2 || h.Size > 0)
		if err := w.entry(h.Name, h.Size, regular, archive); err != nil {
			return err
		}
	}
}
