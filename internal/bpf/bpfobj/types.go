package bpfobj

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cilium/ebpf/btf"

	"github.com/depcheck/depcheck/btfscan"
)

// types is an object's own BTF. Its lookups find nothing on a nil receiver.
type types struct {
	spec    *btf.Spec
	table   *btfscan.Table
	strings []byte
	// sections holds the types of variables by section, then by name.
	sections map[string]map[string]btf.Type
	built    map[conversion]*btfscan.Type
}

// reach is how a type is arrived at: a named type behind a pointer counts by name alone.
type reach bool

const (
	byValue   reach = false
	byPointer reach = true
)

type conversion struct {
	t   btf.Type
	how reach
}

const pointerSize = 8

func (r *reader) readTypes() error {
	section := r.file.Section(".BTF")
	if section == nil {
		return nil
	}
	data := r.contents(section)
	// btfscan checks every record, where cilium/ebpf stops quietly at a bad one.
	table, err := btfscan.ReadBTF(data)
	if errors.Is(err, btfscan.ErrSplit) {
		err = errors.New("BTF is damaged: it refers to strings or types that it does not have")
	}
	if err != nil {
		return fmt.Errorf("section .BTF: %w", err)
	}
	if table.ByteOrder() != r.Order {
		return errors.New("section .BTF is damaged: its byte order is not the object's")
	}
	spec, err := btf.LoadSpecFromReader(bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("section .BTF: %w", err)
	}
	start := uint64(r.Order.Uint32(data[4:])) + uint64(r.Order.Uint32(data[16:]))
	r.HasBTF = true
	r.types = &types{
		spec: spec, table: table, strings: data[start:][:r.Order.Uint32(data[20:])],
		sections: map[string]map[string]btf.Type{}, built: map[conversion]*btfscan.Type{},
	}
	return r.types.readSections(r.sectionNames())
}

func (r *reader) sectionNames() []string {
	names := []string{".kconfig", ".ksyms"} // these exist in BTF alone
	for _, s := range r.file.Sections {
		if s.Name == ".maps" || isOpsSection(s.Name) ||
			inFamily(s.Name, ".rodata") || inFamily(s.Name, ".data") || inFamily(s.Name, ".bss") {
			names = append(names, s.Name)
		}
	}
	return names
}

func (t *types) readSections(names []string) error {
	for _, name := range names {
		found, err := t.spec.AnyTypesByName(name)
		if err != nil && !errors.Is(err, btf.ErrNotFound) {
			return fmt.Errorf("section .BTF: %w", err)
		}
		vars := map[string]btf.Type{}
		for _, candidate := range found {
			section, ok := candidate.(*btf.Datasec)
			if !ok || section.Name != name {
				continue
			}
			for _, entry := range section.Vars {
				if v, ok := entry.Type.(*btf.Var); ok {
					vars[v.Name] = v.Type
				}
			}
		}
		t.sections[name] = vars
	}
	return nil
}

func (t *types) variable(section, name string) btf.Type {
	if t == nil {
		return nil
	}
	return t.sections[section][name]
}

func (t *types) externFunc(name string) *btf.Func {
	if t == nil {
		return nil
	}
	found, _ := t.spec.AnyTypesByName(name) // an error leaves it undeclared
	for _, candidate := range found {
		if f, ok := candidate.(*btf.Func); ok && f.Name == name && f.Linkage == btf.ExternFunc {
			return f
		}
	}
	return nil
}

func (t *types) string(offset uint32) (string, error) {
	if uint64(offset) >= uint64(len(t.strings)) {
		return "", fmt.Errorf("there is no string at %d", offset)
	}
	s, _, _ := bytes.Cut(t.strings[offset:], []byte{0})
	return string(s), nil
}

// convert gives a type the form that kernels' types have. It ends because
// btfscan has found every cycle to pass through a pointer.
func (t *types) convert(from btf.Type, how reach) *btfscan.Type {
	key := conversion{from, how}
	if t.built[key] == nil {
		if tag, ok := from.(*btf.TypeTag); ok {
			return t.convert(tag.Type, how)
		}
		t.built[key] = btfscan.New(t.describe(from, how))
	}
	return t.built[key]
}

func (t *types) describe(from btf.Type, how reach) btfscan.Type {
	switch from := from.(type) {
	case *btf.Int:
		return btfscan.Type{
			Kind: btfscan.Int, Name: from.Name, Size: btfscan.Bytes(from.Size),
			Signed: from.Encoding&btf.Signed != 0, Bool: from.Encoding&btf.Bool != 0,
		}
	case *btf.Float:
		return btfscan.Type{Kind: btfscan.Float, Name: from.Name, Size: btfscan.Bytes(from.Size)}
	case *btf.Pointer:
		return btfscan.Type{Kind: btfscan.Pointer, Size: pointerSize, Elem: t.convert(from.Target, byPointer)}
	case *btf.Array:
		return btfscan.Type{Kind: btfscan.Array, Len: uint64(from.Nelems), Elem: t.convert(from.Type, how)}
	case *btf.Struct:
		return t.composite(btfscan.Struct, from.Name, from.Size, from.Members, how)
	case *btf.Union:
		return t.composite(btfscan.Union, from.Name, from.Size, from.Members, how)
	case *btf.Fwd:
		if from.Kind == btf.FwdUnion {
			return btfscan.Type{Kind: btfscan.Union, Name: from.Name, Opaque: true}
		}
		return btfscan.Type{Kind: btfscan.Struct, Name: from.Name, Opaque: true}
	case *btf.Enum:
		return enum(from, how)
	case *btf.Typedef:
		return btfscan.Type{Kind: btfscan.Typedef, Name: from.Name, Elem: t.convert(from.Type, how)}
	case *btf.Const:
		return btfscan.Type{Kind: btfscan.Const, Elem: t.convert(from.Type, how)}
	case *btf.Volatile:
		return btfscan.Type{Kind: btfscan.Volatile, Elem: t.convert(from.Type, how)}
	case *btf.Restrict:
		return btfscan.Type{Kind: btfscan.Restrict, Elem: t.convert(from.Type, how)}
	case *btf.Func:
		return t.describe(from.Type, how)
	case *btf.FuncProto:
		return t.prototype(from, how)
	}
	return btfscan.Type{Kind: btfscan.Void}
}

func (t *types) composite(kind btfscan.Kind, name string, size uint32, members []btf.Member, how reach) btfscan.Type {
	if how == byPointer {
		return btfscan.Type{Kind: kind, Name: name, Opaque: true}
	}
	to := btfscan.Type{Kind: kind, Name: name, Size: btfscan.Bytes(size), Members: make([]btfscan.Member, len(members))}
	for i, m := range members {
		to.Members[i] = btfscan.Member{
			Name: m.Name, Type: t.convert(m.Type, byValue),
			Offset: btfscan.Bits(m.Offset), BitSize: btfscan.Bits(m.BitfieldSize),
		}
	}
	return to
}

func enum(from *btf.Enum, how reach) btfscan.Type {
	if how == byPointer {
		return btfscan.Type{Kind: btfscan.Enum, Name: from.Name, Opaque: true}
	}
	to := btfscan.Type{Kind: btfscan.Enum, Name: from.Name, Size: btfscan.Bytes(from.Size), Signed: from.Signed}
	for _, v := range from.Values {
		to.Values = append(to.Values, btfscan.Value{Name: v.Name, Value: int64(v.Value)})
	}
	return to
}

func (t *types) prototype(from *btf.FuncProto, how reach) btfscan.Type {
	to := btfscan.Type{Kind: btfscan.Func, Elem: t.convert(from.Return, how)}
	for i, p := range from.Params {
		if _, void := p.Type.(*btf.Void); void && i == len(from.Params)-1 {
			to.Variadic = true
			break
		}
		to.Members = append(to.Members, btfscan.Member{Name: p.Name, Type: t.convert(p.Type, how)})
	}
	return to
}

// context returns the struct that a function's first parameter points to, or nil.
func (t *types) context(f *btf.Func) *btfscan.Type {
	proto, ok := f.Type.(*btf.FuncProto)
	if !ok || len(proto.Params) == 0 {
		return nil
	}
	if pointer, ok := btf.As[*btf.Pointer](proto.Params[0].Type); ok {
		if s, ok := btf.As[*btf.Struct](pointer.Target); ok {
			return t.convert(s, byValue)
		}
	}
	return nil
}
