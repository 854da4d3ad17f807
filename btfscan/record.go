package btfscan

import (
	"encoding/binary"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
)

// btfKind is a BTF_KIND_* of include/uapi/linux/btf.h.
type btfKind uint8

const (
	kindVoid btfKind = iota
	kindInt
	kindPointer
	kindArray
	kindStruct
	kindUnion
	kindEnum
	kindForward
	kindTypedef
	kindVolatile
	kindConst
	kindRestrict
	kindFunc
	kindProto
	kindVar
	kindDatasec
	kindFloat
	kindDeclTag
	kindTypeTag
	kindEnum64
	knownKinds
)

// kindLayout says what follows the 12 bytes that all records begin with.
type kindLayout struct {
	once, each uint32 // bytes of fixed data, and of each of the vlen items
	model      Kind
}

var kindLayouts = [knownKinds]kindLayout{
	kindInt: {4, 0, Int}, kindPointer: {0, 0, Pointer}, kindArray: {12, 0, Array},
	kindStruct: {0, 12, Struct}, kindUnion: {0, 12, Union}, kindEnum: {0, 8, Enum},
	kindTypedef: {0, 0, Typedef}, kindVolatile: {0, 0, Volatile}, kindConst: {0, 0, Const},
	kindRestrict: {0, 0, Restrict}, kindFunc: {0, 0, Func}, kindProto: {0, 8, Func},
	kindVar: {4, 0, Var}, kindDatasec: {0, 12, Void}, kindFloat: {0, 0, Float},
	kindDeclTag: {4, 0, Void}, kindEnum64: {0, 12, Enum},
}

func (k btfKind) model() Kind {
	if k >= knownKinds {
		return Void
	}
	return kindLayouts[k].model
}

const recordSize = 12

// blob is one piece of raw BTF. The first group of fields is fixed once it has
// been validated; memo fills as types are built, from any goroutine.
type blob struct {
	order       binary.ByteOrder
	bigEndian   bool
	pointer     *Bytes // the table's
	types       []byte
	strings     string
	base        *blob
	first       uint32   // id of the first record
	firstString uint32   // offset of the first string
	offsets     []uint32 // of each record in types
	extents     []extent // per record and route; kept for a base's modules
	kfuncs      map[uint32]bool

	memoOnce sync.Once
	memo     []atomic.Pointer[Type] // per record and route
}

// end is the id after the last record's.
func (b *blob) end() uint32 { return b.first + uint32(len(b.offsets)) }

// findRecords fills offsets. Records of a kind newer than this reader can be
// stepped over only if the blob's layout section gives their size.
func (b *blob) findRecords(layout []byte) error {
	b.offsets = make([]uint32, 0, len(b.types)/24)
	for at := uint64(0); at < uint64(len(b.types)); {
		if at+recordSize > uint64(len(b.types)) {
			return fmt.Errorf("BTF is cut short inside type %d", b.end())
		}
		r := record{b, uint32(at)}
		var shape kindLayout
		switch k := r.kind(); {
		case k > kindVoid && k < knownKinds:
			shape = kindLayouts[k]
		case k != kindVoid && 4*int(k)+4 <= len(layout):
			shape = kindLayout{once: uint32(layout[4*int(k)]), each: uint32(layout[4*int(k)+1])}
		default:
			return fmt.Errorf("BTF type %d has the unknown kind %d: the file is damaged, or needs a newer depcheck", b.end(), k)
		}
		at += recordSize + uint64(shape.once) + uint64(shape.each)*uint64(r.vlen())
		if at > uint64(len(b.types)) {
			return fmt.Errorf("BTF is cut short inside type %d", b.end())
		}
		b.offsets = append(b.offsets, r.at)
	}
	return nil
}

// record returns the record of a valid id other than 0, which is void.
func (b *blob) record(id uint32) record {
	if id < b.first {
		b = b.base
	}
	return record{b, b.offsets[id-b.first]}
}

// str returns the string at a valid offset.
func (b *blob) str(offset uint32) string {
	if offset < b.firstString {
		b = b.base
	}
	s := b.strings[offset-b.firstString:]
	return s[:strings.IndexByte(s, 0)]
}

// record is a struct btf_type in place.
type record struct {
	*blob
	at uint32
}

// word reads the i-th 32-bit word of the record.
func (r record) word(i uint32) uint32 {
	if r.bigEndian {
		return binary.BigEndian.Uint32(r.types[r.at+4*i:])
	}
	return binary.LittleEndian.Uint32(r.types[r.at+4*i:])
}

func (r record) name() string  { return r.str(r.word(0)) }
func (r record) kind() btfKind { return btfKind(r.word(1) >> 24 & 0x7f) }
func (r record) vlen() uint32  { return r.word(1) & 0xffffff }
func (r record) flag() bool    { return r.word(1)>>31 != 0 }
func (r record) size() uint32  { return r.word(2) }

// target is the id that a pointer, array, typedef, qualifier, tag, function or
// variable refers to, or the result of a prototype.
func (r record) target() uint32 {
	if r.kind() == kindArray {
		return r.word(3)
	}
	return r.word(2)
}

// item reads a word of the i-th member, parameter or enumerator. Word 0 is its
// name, and word 1 its type or value.
func (r record) item(i, word uint32) uint32 {
	return r.word(3 + i*(kindLayouts[r.kind()].each/4) + word)
}

// refers reports whether target applies to the kind.
func (k btfKind) refers() bool {
	switch k {
	case kindPointer, kindArray, kindTypedef, kindVolatile, kindConst, kindRestrict,
		kindFunc, kindProto, kindVar, kindDeclTag, kindTypeTag:
		return true
	default:
		return false
	}
}

// typedItems reports whether the kind's items are members or parameters.
func (k btfKind) typedItems() bool { return k == kindStruct || k == kindUnion || k == kindProto }

func (k btfKind) enum() bool { return k == kindEnum || k == kindEnum64 }
