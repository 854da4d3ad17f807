package store

import (
	"strings"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/depcheck/depcheck/btfscan"
)

// Leaves shares the small types that most of any shape is made of, such as
// "int" and "const struct device *". An entry may be overwritten at any time.
type Leaves [1 << 14]atomic.Pointer[leaf]

// Forget empties the cache, whose names keep their blocks in memory.
func (l *Leaves) Forget() {
	for i := range l {
		l[i].Store(nil)
	}
}

type leaf struct {
	shape string
	typ   *btfscan.Type
}

// leafAt returns the node at the start of a shape if it is pointers and
// qualifiers around void, an integer or an opaque type, and else "".
func leafAt(shape string) string {
	for at := 0; at < min(len(shape), 16); at++ {
		tag, end := shape[at], at+1
		switch kind := btfscan.Kind(tag & tagKind); {
		case tag&tagOwnName != 0:
			return ""
		case tag == byte(btfscan.Pointer):
			at++ // its size
			continue
		case kind.Qualifier():
			continue
		case kind == btfscan.Int:
			end += strings.IndexByte(shape[end:], 0) + 2 // its name and size
		case kind.Tagged() && tag&tagOpaque != 0:
			end += strings.IndexByte(shape[end:], 0) + 1
		case kind != btfscan.Void:
			return ""
		}
		return shape[:min(end, len(shape))]
	}
	return ""
}

// node is [shapeDecoder.spelt] through the cache.
func (d *shapeDecoder) node(depth int) *btfscan.Type {
	shape := leafAt(d.Rest)
	if shape == "" {
		return d.spelt(depth)
	}
	slot := &d.leaves[xxhash.Sum64String(shape)%uint64(len(d.leaves))]
	if known := slot.Load(); known != nil && known.shape == shape {
		d.take(len(shape))
		return known.typ
	}
	left, t := len(d.Rest)-len(shape), d.spelt(depth)
	if !d.Bad && len(d.Rest) == left { // as it is unless a size takes more than a byte
		slot.Store(&leaf{shape, t})
	}
	return t
}
