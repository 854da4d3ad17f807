package corpus

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/depcheck/depcheck/btfscan"
)

// file is an open corpus file. It reads a block when a question first needs
// it, checks it, and keeps it. It is safe for concurrent use.
type file struct {
	name   string
	source io.ReaderAt

	kernels     []*Kernel // by slot
	coverage    []Modules // by slot
	moduleNames []string
	blocks      []block
	leaves      leafCache
	// recent finds the records that are asked for again and again. An entry may be overwritten at any time.
	recent [1 << 13]atomic.Pointer[record]
	// parts counts the members of the types that were built since the records were last let go of.
	parts atomic.Int64
}

func openFile(path string) (*file, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := source.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s: is a directory, not a corpus file", path)
	}
	var f *file
	if err == nil {
		f, err = readFile(path, source, info.Size())
	}
	if err != nil {
		source.Close()
	}
	return f, err
}

func (f *file) close() {
	if c, ok := f.source.(io.Closer); ok {
		c.Close()
	}
}

func isCorpus(head []byte) bool { return strings.HasPrefix(string(head), fileMagic[:8]) }

func readFile(name string, source io.ReaderAt, size int64) (*file, error) {
	f := &file{name: name, source: source}
	var header [headerSize]byte
	var trailer [trailerSize]byte
	n, _ := source.ReadAt(header[:], 0) // a short read fails the checks below
	version := binary.LittleEndian.Uint32(header[len(fileMagic):])
	switch {
	case !isCorpus(header[:n]):
		return nil, fmt.Errorf("%s: not a corpus file, or damaged at its start (%s)", name, describeContent(header[:n]))
	case size < int64(headerSize+trailerSize) || string(header[:len(fileMagic)]) != fileMagic || version == 0 || version > 255:
		return nil, f.damaged()
	case version > formatVersion:
		return nil, fmt.Errorf("%s: corpus format %d is newer than format %d, which this depcheck reads; upgrade depcheck", name, version, formatVersion)
	}
	if _, err := source.ReadAt(trailer[:], size-trailerSize); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(trailer[4*i:]) }
	directory := frame{offset: size - trailerSize - int64(word(0)), size: word(0), plain: word(1), sum: word(2)}
	text, err := f.read(directory)
	if err != nil {
		return nil, err
	}
	d := decoder{rest: text}
	f.readKernels(&d)
	if end := f.readIndex(&d); d.bad || d.rest != "" || end != directory.offset {
		return nil, f.damaged()
	}
	return f, nil
}

func (f *file) damaged() error { return fmt.Errorf("%s: %w", f.name, errDamaged) }

var unzstd = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true)) // the options are valid
	return d
})

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// read returns a frame's content as a string, so that the names within it cost nothing.
func (f *file) read(at frame) (string, error) { return f.readInto(new([]byte), at) }

// readInto is read with a buffer of the caller's. The string holds until that is used again.
func (f *file) readInto(room *[]byte, at frame) (string, error) {
	if at.offset < int64(headerSize) || at.size > maxFrameSize || at.plain > maxFrameSize {
		return "", f.damaged()
	}
	buffer := readBuffers.Get().(*[]byte)
	defer readBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], int(at.size))
	stored := (*buffer)[:at.size]
	if _, err := f.source.ReadAt(stored, at.offset); err != nil {
		return "", fmt.Errorf("%s: %w", f.name, err)
	}
	if checksum(stored) != at.sum {
		return "", f.damaged()
	}
	const slack = 32 // lets the decoder copy in whole words
	*room = slices.Grow((*room)[:0], int(at.plain+slack))
	plain, err := unzstd().DecodeAll(stored, (*room)[:0:at.plain+slack])
	if err != nil || len(plain) != int(at.plain) {
		return "", f.damaged()
	}
	return owned(plain), nil
}

// owned makes a string, without a copy, of bytes that nothing else refers to.
func owned(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (f *file) readKernels(d *decoder) {
	for slot := range d.below(min(len(d.rest), maxKernels+1)) {
		k := &Kernel{
			Release: d.string(), Arch: d.string(), Flavour: d.string(), label: d.string(),
			Version:   Version{int(d.uint()), int(d.uint()), int(d.uint())},
			BigEndian: d.below(2) == 1, PointerSize: btfscan.Bytes(d.below(17)),
			Origin: Origin(d.below(int(Program) + 1)), Knows: Knowledge(d.uint()), digest: digest(d.uint()),
			store: f, slot: slot,
		}
		k.ID = k.plainID()
		f.kernels = append(f.kernels, k)
		f.coverage = append(f.coverage, Modules{d.below(maxModules + 1), Coverage(d.below(3)), Coverage(d.below(3)), digest(d.uint())})
	}
	f.moduleNames = make([]string, d.count())
	for i := range f.moduleNames {
		f.moduleNames[i] = d.string()
	}
}

// readIndex returns the offset at which the blocks end.
func (f *file) readIndex(d *decoder) int64 {
	offset := int64(headerSize)
	next := func() frame {
		at := frame{offset, uint32(d.uint()), uint32(d.uint()), uint32(d.uint())}
		offset += int64(at.size)
		return at
	}
	f.blocks = make([]block, d.below(len(d.rest)/7+1))
	for i := range f.blocks {
		b := &f.blocks[i]
		b.file, b.first, b.keysAt, b.bodyAt = f, d.string(), next(), next()
	}
	return offset
}

func (f *file) modules(slot int) Modules { return f.coverage[slot] }

// blockOf returns the position of the block in which a name would be, or 0.
func (f *file) blockOf(name string) int {
	return max(0, sort.Search(len(f.blocks), func(i int) bool { return f.blocks[i].first > name })-1)
}

// find locates a name. The block is nil if the file does not have it.
func (f *file) find(name string) (*block, int, error) {
	if len(f.blocks) == 0 {
		return nil, 0, nil
	}
	b := &f.blocks[f.blockOf(name)]
	keys, err := b.keys()
	i := sort.Search(len(keys), func(i int) bool { return b.name(i) >= name })
	if i == len(keys) || b.name(i) != name {
		return nil, 0, err
	}
	return b, i, nil
}

// key says which kinds the file has under a name, without reading their definitions.
func (f *file) key(name string) (key, error) {
	b, i, err := f.find(name)
	if b == nil {
		return key{}, err
	}
	return b.table[i], nil
}

// recordOf returns nil if the file lacks the name, and may if it lacks one of these kinds of it.
func (f *file) recordOf(name string, kinds Kinds) (*record, error) {
	recent := &f.recent[xxhash.Sum64String(name)%uint64(len(f.recent))]
	if r := recent.Load(); r != nil && r.name == name {
		return r, nil
	}
	b, at, err := f.find(name)
	if b == nil || b.table[at].kinds&kinds != kinds {
		return nil, err
	}
	r, err := b.record(at)
	recent.Store(r)
	return r, err
}

// maxParts bounds the built types that a file keeps, to about 100 MB.
const maxParts = 1 << 20

// trim lets go of all records once their types pass the bound. They are read again as needed.
func (f *file) trim() {
	if f.parts.Load() < maxParts || f.parts.Swap(0) < maxParts {
		return
	}
	for i := range f.blocks {
		f.blocks[i].records.Store(nil)
	}
	for i := range f.recent {
		f.recent[i].Store(nil)
	}
}

func (f *file) lookup(slot int, s Symbol, where scope) ([]*Definition, error) {
	f.trim()
	r, err := f.recordOf(s.Name, KindsOf(s.Kind))
	if r == nil {
		return nil, err
	}
	var defs []*Definition
	for i := range r.entries {
		e := &r.entries[i]
		if e.kind != s.Kind || where == vmlinuxOnly && e.modules != "" || !e.slots.has(slot) {
			continue
		}
		d, err := r.definition(e)
		if err != nil {
			return nil, err
		}
		if defs == nil {
			defs = d.alone[:]
		} else {
			defs = append(defs, &d.Definition)
		}
	}
	if len(defs) > 1 {
		sortDefinitions(defs)
	}
	return defs, nil
}
