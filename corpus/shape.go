package corpus

import (
	"slices"

	"github.com/depcheck/depcheck/btfscan"
)

// A shape spells one type, and leaves out what the named types within it
// decide: it lists their names, and gives each offset as the gap after the
// member before. A struct whose source did not change thus keeps its shape
// when a lock in it grows, and only chooses another definition of that lock.

// storedApart reports whether a type is kept under its own name, not spelt out where it is used.
func storedApart(t *btfscan.Type) bool {
	return t.Name != "" && (t.Kind == btfscan.Typedef || t.Kind.Tagged() && !t.Opaque)
}

type shapeEncoder struct {
	encoder
	owner string // the name of the record
	refs  []*btfscan.Type
}

// encodeShape returns the shape of t in the record of owner, and the named types that it lists.
func encodeShape(owner string, t *btfscan.Type) (string, []*btfscan.Type) {
	body := shapeEncoder{owner: owner, encoder: make(encoder, 0, 256)}
	body.spell(t)
	e := make(encoder, 0, len(body.encoder)+16*len(body.refs)+1)
	e.count(len(body.refs))
	for _, ref := range body.refs {
		e.string(ref.Name)
	}
	return string(append(e, body.encoder...)), body.refs
}

func (e *shapeEncoder) node(t *btfscan.Type) {
	if !storedApart(t) {
		e.spell(t)
		return
	}
	// Searching only so far back keeps a struct of very many types linear.
	from := max(0, len(e.refs)-256)
	i := slices.IndexFunc(e.refs[from:], func(ref *btfscan.Type) bool { return ref.ID() == t.ID() })
	e.byte(tagRef)
	if i < 0 {
		e.refs = append(e.refs, t)
		e.count(0)
	} else {
		e.count(from + i + 1)
	}
}

func bitIf(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

func hasName(kind btfscan.Kind) bool {
	return kind != btfscan.Void && kind != btfscan.Pointer && kind != btfscan.Array && !kind.Qualifier()
}

func (e *shapeEncoder) spell(t *btfscan.Type) {
	own := t.Name == e.owner
	e.byte(byte(t.Kind) | bitIf(t.Opaque, tagOpaque) | bitIf(t.Signed, tagSigned) |
		bitIf(t.Bool || t.Variadic, tagSpecial) | bitIf(own, tagOwnName))
	if hasName(t.Kind) && !own {
		e.string(t.Name)
	}
	switch kind := t.Kind; {
	case t.Opaque:
	case kind.Composite():
		e.members(t)
	case kind == btfscan.Enum:
		e.values(t)
	case kind == btfscan.Func:
		e.count(len(t.Members))
		for _, p := range t.Members {
			e.string(p.Name)
			e.node(p.Type)
		}
	case kind == btfscan.Array:
		e.uint(t.Len)
	case kind == btfscan.Int || kind == btfscan.Float || kind == btfscan.Pointer:
		e.uint(uint64(t.Size))
	}
	if t.Elem != nil {
		e.node(t.Elem)
	}
}

func (e *shapeEncoder) members(t *btfscan.Type) {
	e.count(len(t.Members))
	var end, extent btfscan.Bits
	for _, m := range t.Members {
		e.string(m.Name)
		e.node(m.Type)
		e.uint(uint64(m.BitSize))
		e.int(int64(m.Offset - end))
		if extent = max(extent, m.Offset+m.Width()); t.Kind == btfscan.Struct {
			end = m.Offset + m.Width()
		}
	}
	e.int(int64(t.Size - extent.Bytes()))
}

func (e *shapeEncoder) values(t *btfscan.Type) {
	e.uint(uint64(t.Size))
	e.count(len(t.Values))
	last := int64(0)
	for _, v := range t.Values {
		if v.Name == e.owner {
			e.string("")
		} else {
			e.string(v.Name)
		}
		e.int(v.Value - last)
		last = v.Value
	}
}

// shapeNames splits a shape into the names that it lists and the rest.
func shapeNames(shape string) (names []string, body decoder) {
	body.rest = shape
	names = make([]string, body.count())
	for i := range names {
		names[i] = body.string()
	}
	return names, body
}

type shapeDecoder struct {
	decoder
	owner  string
	refs   []*btfscan.Type
	leaves *leafCache
	used   int // refs met so far
}

func (d *shapeDecoder) spelt(depth int) *btfscan.Type {
	tag := d.byte()
	if tag == tagRef {
		i := d.below(d.used+1) - 1
		if i < 0 {
			i, d.used = d.used, d.used+1
		}
		if i < len(d.refs) {
			return d.refs[i]
		}
	}
	t := btfscan.Type{Kind: btfscan.Kind(tag & tagKind), Opaque: tag&tagOpaque != 0, Signed: tag&tagSigned != 0}
	if t.Kind > btfscan.Var || depth > btfscan.MaxDepth || d.bad {
		d.fail()
		return btfscan.New(btfscan.Type{})
	}
	t.Bool, t.Variadic = tag&tagSpecial != 0 && t.Kind != btfscan.Func, tag&tagSpecial != 0 && t.Kind == btfscan.Func
	if tag&tagOwnName != 0 {
		t.Name = d.owner
	} else if hasName(t.Kind) {
		t.Name = d.string()
	}
	d.content(&t, depth+1)
	return btfscan.New(t)
}

func (d *shapeDecoder) content(t *btfscan.Type, depth int) {
	switch kind := t.Kind; {
	case t.Opaque || kind == btfscan.Void:
	case kind.Composite():
		d.members(t, depth)
	case kind == btfscan.Enum:
		d.values(t)
	case kind == btfscan.Int || kind == btfscan.Float:
		t.Size = btfscan.Bytes(d.uint())
	default:
		switch kind {
		case btfscan.Func:
			t.Members = make([]btfscan.Member, d.count())
			for i := range t.Members {
				t.Members[i] = btfscan.Member{Name: d.string(), Type: d.node(depth)}
			}
		case btfscan.Array:
			t.Len = d.uint()
		case btfscan.Pointer:
			t.Size = btfscan.Bytes(d.uint())
		default:
		}
		t.Elem = d.node(depth)
	}
}

func (d *shapeDecoder) members(t *btfscan.Type, depth int) {
	t.Members = make([]btfscan.Member, d.count())
	var end, extent btfscan.Bits
	for i := range t.Members {
		m := btfscan.Member{Name: d.string(), Type: d.node(depth), BitSize: btfscan.Bits(d.uint()), Offset: end + btfscan.Bits(d.int())}
		if extent = max(extent, m.Offset+m.Width()); t.Kind == btfscan.Struct {
			end = m.Offset + m.Width()
		}
		t.Members[i] = m
	}
	t.Size = extent.Bytes() + btfscan.Bytes(d.int())
}

func (d *shapeDecoder) values(t *btfscan.Type) {
	t.Size = btfscan.Bytes(d.uint())
	t.Values = make([]btfscan.Value, d.count())
	last := int64(0)
	for i := range t.Values {
		name := d.string()
		if name == "" {
			name = d.owner
		}
		last += d.int()
		t.Values[i] = btfscan.Value{Name: name, Value: last}
	}
}
