package diff

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
)

// State is what one kernel has of a target.
type State struct {
	Kernel *corpus.Kernel
	Status corpus.Status
	Reason corpus.Reason
	// LacksPart says that the target is absent only in that the symbol has nothing at its path.
	LacksPart bool
	// Variants are the symbol's definitions, vmlinux's first. Copies with the
	// same layout are one; with a path, those that lack it are left out.
	Variants []Variant
	// Symbols are the text symbols of a function.
	Symbols []*corpus.Definition

	kind corpus.Kind
	all  []Variant // with those that lack the path
}

// Variant is one of a kernel's definitions of a symbol.
type Variant struct {
	*corpus.Definition
	// Shape is the position of its layout in [History.Shapes]. It is set only in a history.
	Shape int
}

// stateOf asks a kernel about a target.
func (t *tracker) stateOf(k *corpus.Kernel) (State, error) {
	a, err := t.set.Answer(k, t.target.Symbol)
	s := State{Kernel: k, Status: a.Status, Reason: a.Reason, Symbols: a.Symbols, kind: t.target.Kind, all: t.distinct(a.Definitions)}
	s.Variants = s.all
	if t.target.Path == "" || s.Status != corpus.Present {
		return s, err
	}
	s.Variants = slices.DeleteFunc(slices.Clone(s.all), func(v Variant) bool { return t.parts(v.Definition).Empty() })
	if len(s.Variants) > 0 {
		return s, err
	}
	if s.Untyped() != "" {
		s.Status = corpus.Unknown
	} else {
		s.Status, s.LacksPart = corpus.Absent, true
	}
	return s, err
}

// Why words the reason for an unknown status, or the limit of an absent one.
func (s *State) Why() string {
	if s.Status == corpus.Unknown && s.Reason == corpus.NoReason {
		return "the kernel has the symbol, but its files do not give the type"
	}
	return s.Reason.String()
}

// Untyped says which type of a symbol that is present the kernel's source does
// not give, so that changes to it cannot be seen. It is empty if there is none.
func (s *State) Untyped() string {
	switch {
	case s.Status != corpus.Present || s.kind == corpus.Config:
		return ""
	case s.kind == corpus.Tracepoint && len(s.all) > 0:
		if s.all[0].Record == nil && s.all[0].Flags&corpus.NoEvent == 0 {
			return "this kernel's files do not give the layout of the record"
		}
		return ""
	case len(s.all) == 0 || s.all[0].Type == nil:
		return "this kernel's files do not give the prototype"
	}
	return ""
}

// distinct merges the definitions that have the same layout.
func (t *tracker) distinct(defs []*corpus.Definition) []Variant {
	if len(defs) == 1 {
		return []Variant{{Definition: defs[0]}}
	}
	var variants []Variant
	type identity struct {
		layout uint64
		text   string
	}
	at := map[identity]int{}
	for _, def := range defs {
		key := identity{t.layoutKey(def), def.Text}
		i, seen := at[key]
		switch {
		case !seen:
			at[key] = len(variants)
			variants = append(variants, Variant{Definition: def})
		case !variants[i].InVmlinux():
			merged := *variants[i].Definition
			merged.Modules = slices.Compact(slices.Sorted(slices.Values(slices.Concat(merged.Modules, def.Modules))))
			variants[i].Definition = &merged
		}
	}
	return variants
}

// content identifies a definition, wherever it is held.
type content struct {
	typ, record btfscan.ID
	text        string
	flags       corpus.Flags
}

func contentOf(def *corpus.Definition) content {
	c := content{text: def.Text, flags: def.Flags}
	if def.Type != nil {
		c.typ = def.Type.ID()
	}
	if def.Record != nil {
		c.record = def.Record.ID()
	}
	return c
}

func (t *tracker) parts(def *corpus.Definition) Parts {
	key := contentOf(def)
	parts, ok := t.selected[key]
	if !ok {
		parts = PartsOf(def, t.target.Path)
		put(&t.selected, key, parts)
	}
	return parts
}

// layoutKey is equal for definitions that read the same as C, with offsets and
// sizes. Unlike a type's ID it ignores the toolchain's spelling, and the inside
// of named types.
func (t *tracker) layoutKey(def *corpus.Definition) uint64 {
	var b []byte
	if t.target.Kind == corpus.Config {
		b = []byte(def.Text)
	}
	for _, typ := range []*btfscan.Type{def.Type, def.Record} {
		if b = append(b, 0); typ != nil {
			b = binary.LittleEndian.AppendUint64(b, t.bodyKey(typ))
		}
	}
	return xxhash.Sum64(b)
}

// partsKey is layoutKey for what a path selects.
func (t *tracker) partsKey(parts Parts) uint64 {
	b := t.appendMembers(nil, parts.Fields)
	for _, v := range parts.Values {
		b = binary.AppendVarint(append(b, v.Name...), v.Value)
	}
	for _, p := range parts.Params {
		b = t.appendUse(binary.AppendVarint(append(b, p.Name...), int64(p.Position)), p.Type)
	}
	return xxhash.Sum64(b)
}

// bodyKey hashes a type as its own definition spells it.
func (t *tracker) bodyKey(typ *btfscan.Type) uint64 {
	key, ok := t.bodies[typ.ID()]
	if ok {
		return key
	}
	b := append(make([]byte, 0, 32*len(typ.Members)+32), byte(typ.Kind))
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(typ.Size)), typ.Len)
	if typ.Variadic {
		b = append(b, "..."...)
	}
	if typ.Kind == btfscan.Enum {
		b = append(b, typ.Name...)
	}
	if typ.Elem != nil {
		b = t.appendUse(b, typ.Elem)
	}
	if held := typ.Underlying(); typ.Kind == btfscan.Typedef && held.Kind.Tagged() {
		b = binary.LittleEndian.AppendUint64(b, t.bodyKey(held))
	}
	b = t.appendMembers(b, typ.Members)
	for _, v := range typ.Values {
		b = binary.AppendVarint(append(append(b, v.Name...), 0), within(v.Value, typ.Size, false))
	}
	key = xxhash.Sum64(b)
	put(&t.bodies, typ.ID(), key)
	return key
}

func (t *tracker) appendMembers(b []byte, members []btfscan.Member) []byte {
	for _, m := range members {
		b = append(append(b, m.Name...), 0)
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(m.Offset)), uint64(m.BitSize))
		b = t.appendUse(b, m.Type)
	}
	return b
}

// appendUse hashes a type as a declaration that uses it spells it.
func (t *tracker) appendUse(b []byte, typ *btfscan.Type) []byte {
	typ = unqualified(typ)
	if typ.Name == "" {
		return binary.LittleEndian.AppendUint64(b, t.bodyKey(typ))
	}
	b = append(append(b, plainInt(typ.Name)...), 0)
	if held := typ.Underlying(); held.Kind == btfscan.Int && held.Name != "char" && signed(held) {
		b = append(b, '-')
	}
	return binary.AppendUvarint(b, uint64(typ.Size))
}
