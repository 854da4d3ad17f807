package compress

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"slices"
	"sync"
)

// The container follows "The .xz File Format", version 1.2.1.

const (
	xzMagic = "\xfd7zXZ\x00"
	// maxFiltered bounds a block of machine code that is read as a stream, since
	// its filter runs once it is whole. A kernel's is below 100 MiB.
	maxFiltered = 1 << 30
)

var (
	errChecksum = errors.New("wrong checksum")
	errFraming  = errors.New("invalid header or index")

	lzmaPool = sync.Pool{New: func() any { return new(lzma) }}
)

// xzDecoder appends to out, one chunk of at most 2 MiB for each step.
type xzDecoder struct {
	in   io.Reader
	read uint64 // bytes of in so far
	lzma *lzma
	step func(*xzDecoder) error // returns io.EOF after the last stream

	out   []byte
	ready int   // how much of out is final
	given int   // how much of out Read has returned
	limit int64 // on the length of out
	err   error

	firstOnly bool
	flags     [2]byte
	check     hash.Hash // or nil
	index     []byte    // the sizes of the blocks so far, as the index must give them
	block     xzBlock
	scratch   [1024]byte
}

type xzBlock struct {
	start            uint64 // in the input
	headerSize       uint64
	packed, unpacked uint64 // as declared, or zero
	produced         uint64
	dictSize         int
	dictStart        int // in out
	filter           func(code []byte, position uint32)
	filterStart      uint32
	needDict         bool
	needProperties   bool
}

func newXZ(in io.Reader) *xzDecoder {
	return &xzDecoder{in: in, lzma: lzmaPool.Get().(*lzma), step: (*xzDecoder).firstStream, limit: maxFiltered + 2*maxWindow}
}

func (d *xzDecoder) Close() error {
	if d.lzma != nil {
		lzmaPool.Put(d.lzma)
	}
	d.lzma, d.out, d.given, d.ready, d.err = nil, nil, 0, 0, errClosed
	return nil
}

// all decodes everything into buf.
func (d *xzDecoder) all(buf []byte, limit int64) ([]byte, error) {
	d.out, d.limit = buf, limit
	for d.err == nil {
		d.err = d.step(d)
	}
	if !errors.Is(d.err, io.EOF) {
		return nil, d.err
	}
	return d.out, nil
}

func (d *xzDecoder) Read(p []byte) (int, error) {
	for d.given == d.ready {
		if d.err != nil {
			return 0, d.err
		}
		d.slide()
		d.err = d.step(d)
	}
	n := copy(p, d.out[d.given:d.ready])
	d.given += n
	return n, nil
}

// slide drops what has been read and is too far back for a match to reach.
func (d *xzDecoder) slide() {
	b := &d.block
	drop := b.dictStart + max(d.ready-b.dictStart-b.dictSize, 0)&^15
	if drop = min(drop, d.ready); drop < max(len(d.out)-drop, 1<<20) {
		return
	}
	d.out = d.out[:copy(d.out, d.out[drop:])]
	d.ready, d.given, b.dictStart = d.ready-drop, d.given-drop, max(b.dictStart-drop, 0)
}

func (d *xzDecoder) fill(p []byte) error {
	n, err := io.ReadFull(d.in, p)
	if d.read += uint64(n); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// next returns bytes that last until the next call.
func (d *xzDecoder) next(n int) ([]byte, error) { return d.scratch[:n], d.fill(d.scratch[:n]) }

// expect reads bytes whose value follows from what came before.
func (d *xzDecoder) expect(want []byte, otherwise error) error {
	for part := range slices.Chunk(want, len(d.scratch)) {
		got, err := d.next(len(part))
		if err != nil {
			return err
		}
		if !bytes.Equal(got, part) {
			return otherwise
		}
	}
	return nil
}

func withCRC(b []byte) []byte { return binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b)) }

func hasCRC(b []byte) bool {
	return crc32.ChecksumIEEE(b[:len(b)-4]) == binary.LittleEndian.Uint32(b[len(b)-4:])
}

func (d *xzDecoder) firstStream() error {
	if err := d.expect([]byte(xzMagic[:4]), errFraming); err != nil {
		return err
	}
	return d.streamHeader()
}

// nextStream passes over the padding after a stream.
func (d *xzDecoder) nextStream() error {
	if d.firstOnly {
		return io.EOF
	}
	word := d.scratch[:4]
	if _, err := io.ReadFull(d.in, word); err != nil || string(word) == "\x00\x00\x00\x00" {
		return err
	}
	if string(word) != xzMagic[:4] {
		return errors.New("other data follows it")
	}
	return d.streamHeader()
}

// streamHeader reads all of it but the first four bytes.
func (d *xzDecoder) streamHeader() error {
	h, err := d.next(8)
	if err != nil {
		return err
	}
	if string(h[:2]) != xzMagic[4:] || !hasCRC(h[2:]) || h[2] != 0 {
		return errFraming
	}
	d.flags, d.index, d.step = [2]byte(h[2:]), nil, (*xzDecoder).blockHeader
	switch h[3] {
	case 0:
		d.check = nil
	case 1:
		d.check = crc32.NewIEEE()
	case 4:
		d.check = crc64.New(crc64.MakeTable(crc64.ECMA))
	case 10:
		d.check = sha256.New()
	default:
		return fmt.Errorf("unknown kind of checksum %d", h[3])
	}
	return nil
}

func (d *xzDecoder) blockHeader() error {
	d.block = xzBlock{start: d.read, dictStart: len(d.out), needDict: true, needProperties: true}
	first, err := d.next(1)
	if err != nil {
		return err
	}
	if first[0] == 0 {
		return d.indexAndFooter()
	}
	header := d.scratch[:(int(first[0])+1)*4]
	if err := d.fill(header[1:]); err != nil {
		return err
	}
	if !hasCRC(header) {
		return errFraming
	}
	d.step = (*xzDecoder).chunk
	return d.block.parse(header)
}

func (b *xzBlock) parse(header []byte) error {
	const lzma2, hasPacked, hasUnpacked, reserved = 0x21, 0x40, 0x80, 0x3c
	b.headerSize = uint64(len(header))
	flags, rest := header[1], bytes.NewBuffer(header[2:len(header)-4])
	number := func() uint64 {
		n, _ := binary.ReadUvarint(rest) // a bad one fails a later check
		return n
	}
	if flags&hasPacked != 0 {
		b.packed = number()
	}
	if flags&hasUnpacked != 0 {
		b.unpacked = number()
	}
	if flags&3 == 1 {
		id := number()
		if b.filter = codeFilters[id]; b.filter == nil {
			return fmt.Errorf("filter %#x is not supported", id)
		}
		if number() == 4 && rest.Len() >= 4 {
			b.filterStart = binary.LittleEndian.Uint32(rest.Next(4))
		}
	}
	if flags&reserved != 0 || flags&3 > 1 || number() != lzma2 || number() != 1 {
		return errors.New("its chain of filters is not supported")
	}
	bits := min(number(), 40)
	size := (2 | bits&1) << (bits/2 + 11)
	if size > maxWindow {
		return errWindow
	}
	b.dictSize = int(size)
	return nil
}

// chunk reads one chunk of LZMA2. Its first byte says what it resets.
func (d *xzDecoder) chunk() error {
	const end, storedWithReset, stored, packed, resetState, resetProperties, resetAll = 0, 1, 2, 0x80, 0xa0, 0xc0, 0xe0
	h, err := d.next(1)
	if err != nil {
		return err
	}
	control, b := h[0], &d.block
	switch {
	case control == end:
		return d.endBlock()
	case control == storedWithReset, control >= resetAll:
		b.dictStart, b.needDict, b.needProperties = len(d.out), false, true
	case b.needDict, control > stored && control < packed:
		return errCorrupt
	}
	if h, err = d.next(2); err != nil {
		return err
	}
	size, at := int(binary.BigEndian.Uint16(h))+1, len(d.out)
	if control >= packed {
		size += int(control&0x1f) << 16
	}
	if int64(at+size) > d.limit {
		return tooLarge(d.limit)
	}
	d.out = grow(d.out, size, d.limit)[:at+size]
	if control < packed {
		err = d.fill(d.out[at:])
	} else {
		err = d.unpack(at, control >= resetState, control >= resetProperties)
	}
	if b.produced += uint64(size); err == nil && b.filter == nil {
		d.release()
	}
	return err
}

func (d *xzDecoder) unpack(at int, resetState, resetProperties bool) error {
	h, err := d.next(2)
	if err != nil {
		return err
	}
	size := uint32(binary.BigEndian.Uint16(h)) + 1
	if resetProperties {
		if h, err = d.next(1); err != nil {
			return err
		}
		d.block.needProperties = d.lzma.setProperties(h[0]) != nil
	}
	if d.block.needProperties {
		return errCorrupt
	}
	if resetState {
		d.lzma.resetState()
	}
	if err := d.fill(d.lzma.in[:size]); err != nil {
		return err
	}
	return d.lzma.decode(d.out[d.block.dictStart:], at-d.block.dictStart, size)
}

func (d *xzDecoder) release() {
	if d.check != nil {
		d.check.Write(d.out[d.ready:])
	}
	d.ready = len(d.out)
}

func (d *xzDecoder) endBlock() error {
	b := &d.block
	if b.filter != nil {
		b.filter(d.out[d.ready:], b.filterStart)
		d.release()
	}
	size := d.read - b.start
	if b.packed != 0 && b.packed != size-b.headerSize || b.unpacked != 0 && b.unpacked != b.produced {
		return errFraming
	}
	var sum []byte
	if d.check != nil {
		if sum = d.check.Sum(nil); len(sum) < sha256.Size {
			slices.Reverse(sum) // a CRC is stored lowest byte first
		}
		d.check.Reset()
	}
	if len(d.index) > maxWindow {
		return errors.New("it has too many blocks")
	}
	d.index = binary.AppendUvarint(binary.AppendUvarint(d.index, size+uint64(len(sum))), b.produced)
	d.step = (*xzDecoder).blockHeader
	return d.expect(append(make([]byte, -size&3), sum...), errChecksum)
}

// indexAndFooter makes them from the blocks that were read, and compares.
func (d *xzDecoder) indexAndFooter() error {
	numbers := 0
	for _, b := range d.index {
		numbers += int(^b >> 7) // the last byte of a number has its top bit clear
	}
	index := append(binary.AppendUvarint([]byte{0}, uint64(numbers/2)), d.index...)
	index = withCRC(append(index, make([]byte, -len(index)&3)...))
	footer := append(binary.LittleEndian.AppendUint32(nil, uint32(len(index)/4-1)), d.flags[:]...)
	want := binary.LittleEndian.AppendUint32(index[1:], crc32.ChecksumIEEE(footer))
	d.step = (*xzDecoder).nextStream
	return d.expect(append(append(want, footer...), "YZ"...), errFraming)
}
