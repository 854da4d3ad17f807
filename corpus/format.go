package corpus

import (
	"encoding/binary"
	"errors"
	"strings"
)

// The corpus file is described in docs/corpus-format.md. In short:
//
//	header | blocks | directory | trailer
//
// Records are sorted by name, and one record holds what every kernel has under
// that name, so a question reads one block however many kernels there are.
const (
	fileMagic     = "DEPCHECK\r\n\x1a\n"
	formatVersion = 1
	headerSize    = len(fileMagic) + 4
	trailerSize   = 4 + 4 + 4 // a frame: the directory's

	// maxFrameSize bounds a decompressed block or directory.
	maxFrameSize = 256 << 20
	// maxKernels is the most that one corpus file holds.
	maxKernels = 1 << 16
)

var errDamaged = errors.New("the corpus file is damaged; restore it, or make it again from its sources")

// frame locates one zstd frame.
type frame struct {
	offset int64
	size   uint32
	plain  uint32 // size once decompressed
	sum    uint32 // CRC-32C of the stored bytes
}

// A shape is a type less the choice among the definitions of the named types
// that it holds. Each node starts with a tag: a kind, and these flags.
const (
	tagKind     = 0x0f
	tagRef      = 0x0f // in place of a kind: the n-th named type
	tagOpaque   = 0x10
	tagSigned   = 0x20
	tagSpecial  = 0x40 // Bool of an integer, Variadic of a function
	tagOwnName  = 0x80 // the name is the record's, and is left out
	entryKind   = 0x0f // an entry starts with a kind too, and these flags
	entryType   = 0x10
	entryRecord = 0x20
	entryFacts  = 0x40 // text, flags and copies follow
	entryNamed  = 0x80 // the text starts with the record's name, which is left out
)

// encoder appends the format's primitives.
type encoder []byte

func (e *encoder) byte(b byte)     { *e = append(*e, b) }
func (e *encoder) uint(n uint64)   { *e = binary.AppendUvarint(*e, n) }
func (e *encoder) count(n int)     { e.uint(uint64(n)) }
func (e *encoder) int(n int64)     { *e = binary.AppendVarint(*e, n) }
func (e *encoder) bytes(s string)  { e.count(len(s)); *e = append(*e, s...) }
func (e *encoder) string(s string) { *e = append(append(*e, strings.ReplaceAll(s, "\x00", "")...), 0) }

// decoder reads them. Past a fault it returns zeros, so callers check bad once.
type decoder struct {
	rest string
	bad  bool
}

func (d *decoder) fail() { d.rest, d.bad = "", true }

func (d *decoder) byte() byte {
	if d.rest == "" {
		d.bad = true
		return 0
	}
	b := d.rest[0]
	d.rest = d.rest[1:]
	return b
}

func (d *decoder) uint() (n uint64) {
	for i := range min(len(d.rest), binary.MaxVarintLen64) {
		b := d.rest[i]
		if n |= uint64(b&0x7f) << (7 * i); b < 0x80 {
			d.rest = d.rest[i+1:]
			return n
		}
	}
	d.fail()
	return 0
}

func (d *decoder) int() int64 {
	n := d.uint()
	return int64(n>>1) ^ -int64(n&1)
}

// below reads a number that must be less than limit.
func (d *decoder) below(limit int) int {
	n := d.uint()
	if n >= uint64(limit) {
		d.fail()
		return 0
	}
	return int(n)
}

// count reads how many things follow, each of at least a byte.
func (d *decoder) count() int { return d.below(len(d.rest)) }

func (d *decoder) take(n int) string {
	if n > len(d.rest) {
		d.fail()
		return ""
	}
	s := d.rest[:n]
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) bytes() string { return d.take(d.count()) }

func (d *decoder) string() string {
	end := strings.IndexByte(d.rest, 0)
	if end < 0 {
		d.fail()
		return ""
	}
	return d.take(end + 1)[:end]
}

// slotSet is a set of kernels as stored: pairs of how many to skip and how
// many to take. Kernels lie in order of release, so most sets are one pair.
type slotSet string

func (s slotSet) has(slot int) bool {
	d := decoder{rest: string(s)}
	for at := uint64(0); d.rest != ""; {
		if at += d.uint(); uint64(slot) < at {
			return false
		}
		if at += d.uint(); uint64(slot) < at {
			return true
		}
	}
	return false
}

// runs yields the set as half-open ranges, cut off at limit.
func (s slotSet) runs(limit int, visit func(from, to int)) {
	d := decoder{rest: string(s)}
	for at := 0; d.rest != ""; {
		from := at + d.below(limit-at+1)
		at = from + d.below(limit-from+1)
		visit(from, at)
	}
}

// newSlotSet encodes sorted slots.
func newSlotSet(slots []int) slotSet {
	var e encoder
	for at, i := 0, 0; i < len(slots); {
		n := 1
		for i+n < len(slots) && slots[i+n] == slots[i]+n {
			n++
		}
		e.count(slots[i] - at)
		e.count(n)
		at, i = slots[i]+n, i+n
	}
	return slotSet(e)
}
