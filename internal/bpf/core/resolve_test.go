package core

import (
	"testing"

	"github.com/depcheck/depcheck/btfscan"
)

func integer(name string, size btfscan.Bytes, signed bool) *btfscan.Type {
	return btfscan.New(btfscan.Type{Kind: btfscan.Int, Name: name, Size: size, Signed: signed})
}

func structure(name string, size btfscan.Bytes, members ...Field) *btfscan.Type {
	return btfscan.New(btfscan.Type{Kind: btfscan.Struct, Name: name, Size: size, Members: members})
}

func array(elem *btfscan.Type, n uint64) *btfscan.Type {
	return btfscan.New(btfscan.Type{Kind: btfscan.Array, Elem: elem, Len: n})
}

func enum(name string, values ...btfscan.Value) *btfscan.Type {
	return btfscan.New(btfscan.Type{Kind: btfscan.Enum, Name: name, Size: 4, Values: values})
}

func at(offset btfscan.Bytes, name string, t *btfscan.Type) Field {
	return Field{Name: name, Type: t, Offset: offset.Bits()}
}

var (
	u8  = integer("unsigned char", 1, false)
	u32 = integer("unsigned int", 4, false)
	s32 = integer("int", 4, true)
	s64 = integer("long", 8, true)
)

func parse(t *testing.T, kind Kind, root *btfscan.Type, access string) *Relo {
	t.Helper()
	r, err := Parse(kind, 7, root, access)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestEssential(t *testing.T) {
	for name, want := range map[string]string{
		"a___b": "a", "a___b___c": "a___b", "a____b": "a____b", "___a": "___a", "a___": "a___", "a__b": "a__b", "": "",
	} {
		if got := Essential(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestResolve(t *testing.T) {
	local := structure("s___old", 24, at(0, "n", u32), at(4, "list", array(u32, 4)), at(20, "e", enum("e")))
	bits := structure("s", 8, Field{Name: "n", Type: u8, Offset: 22, BitSize: 5})
	colours := enum("e", btfscan.Value{Name: "RED___x"})
	for name, c := range map[string]struct {
		kind        Kind
		root        *btfscan.Type
		access      string
		kernel      *btfscan.Type
		big         bool
		miss        Miss
		value       uint64
		poisoned    bool
		unsatisfied bool
	}{
		"inside an unnamed member":  {FieldOffset, local, "0:0", structure("s", 16, at(8, "", structure("", 8, at(4, "n", u8)))), false, Matched, 12, false, false},
		"not inside a named member": {FieldOffset, local, "0:0", structure("s", 4, at(0, "in", structure("", 4, at(0, "n", u32)))), false, NoMember, 0, true, false},
		"second struct":             {FieldOffset, local, "1:0", structure("s", 40, at(8, "n", u32)), false, Matched, 48, false, false},
		"element":                   {FieldOffset, local, "0:1:3", structure("s", 40, at(8, "list", array(s64, 4))), false, Matched, 32, false, false},
		"flexible array":            {FieldOffset, local, "0:1:3", structure("s", 4, at(4, "list", array(u8, 0))), false, Matched, 7, false, false},
		"empty array in the middle": {FieldExists, local, "0:1:3", structure("s", 4, at(0, "list", array(u8, 0)), at(0, "n", u32)), false, NoMember, 0, false, false},
		"enum of another name":      {FieldSize, local, "0:2", structure("s", 4, at(0, "e", enum("f"))), false, OtherType, 0, true, false},
		"enum of no name":           {FieldSize, local, "0:2", structure("s", 4, at(0, "e", enum(""))), false, Matched, 4, false, false},
		"sign":                      {FieldSigned, local, "0:0", structure("s", 4, at(0, "n", s32)), false, Matched, 1, false, false},
		"sign of an element":        {FieldSigned, local, "0:1:0", local, false, Matched, 0, false, true},
		"bits across two bytes":     {FieldOffset, local, "0:0", bits, false, Matched, 2, false, false},
		"their load":                {FieldSize, local, "0:0", bits, false, Matched, 2, false, false},
		"their left shift":          {FieldLShift, local, "0:0", bits, false, Matched, 53, false, false},
		"the same, big-endian":      {FieldLShift, local, "0:0", bits, true, Matched, 54, false, false},
		"their right shift":         {FieldRShift, local, "0:0", bits, false, Matched, 59, false, false},
		"local id":                  {LocalID, local, "0", bits, false, Matched, 7, false, false},
		"size":                      {TypeSize, local, "0", bits, false, Matched, 8, false, false},
		"match":                     {TypeMatches, structure("s", 4, at(0, "n", u32)), "0", local, false, Matched, 1, false, false},
		"no match in sign":          {TypeMatches, structure("s", 4, at(0, "n", s32)), "0", local, false, NoType, 0, false, false},
		"flavoured enumerator":      {Value, colours, "0", enum("e", btfscan.Value{Name: "RED", Value: 1 << 31}), false, Matched, 0xffffffff80000000, false, false},
		"lost enumerator":           {Value, colours, "0", enum("e", btfscan.Value{Name: "BLUE"}), false, NoMember, 0, true, false},
		"unnamed root":              {TypeExists, structure("", 0), "0", local, false, Matched, 0, false, true},
	} {
		r := parse(t, c.kind, c.root, c.access)
		got := (Rules{}).Resolve([]*Relo{r}, []*btfscan.Type{c.kernel}, c.big)[0]
		if got.Miss != c.miss || got.Value != c.value || r.Poisoned(&got) != c.poisoned || (got.Refusal != "") != c.unsatisfied {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnEarlierRelocationDropsANamesake(t *testing.T) {
	local := structure("s", 8, at(0, "shared", u32), at(4, "own", u32))
	candidates := []*btfscan.Type{structure("s", 4, at(0, "shared", u32)), structure("s", 8, at(0, "own", u32), at(4, "shared", u32))}
	shared, own := parse(t, FieldOffset, local, "0:0"), parse(t, FieldOffset, local, "0:1")
	if got := (Rules{}).Resolve([]*Relo{shared, own}, candidates, false)[0]; !got.Ambiguous {
		t.Errorf("asked first: %+v", got)
	}
	if got := (Rules{}).Resolve([]*Relo{own, shared}, candidates, false)[1]; got.Ambiguous || got.Value != 4 {
		t.Errorf("asked second: %+v", got)
	}
}

func TestPatchMemory(t *testing.T) {
	for name, c := range map[string]struct {
		local  *btfscan.Type
		kernel Field
		size   int
		want   Patch
	}{
		"same size":    {s32, at(0, "n", u32), 4, Kept},
		"unsigned":     {u8, at(0, "n", u32), 1, Resized},
		"signed":       {s32, at(0, "n", s64), 4, Unsafe},
		"bit-field":    {u8, Field{Name: "n", Type: u8, BitSize: 4}, 1, Unsafe},
		"part":         {u32, at(0, "n", u8), 2, Partial},
		"out of reach": {u32, at(1<<15, "n", u32), 4, TooFar},
	} {
		r := parse(t, FieldOffset, structure("s", 8, at(0, "n", c.local)), "0:0")
		result := (Rules{}).Resolve([]*Relo{r}, []*btfscan.Type{structure("s", 8, c.kernel)}, false)[0]
		if got := r.PatchMemory(&result, c.size); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	root := structure("s", 24, at(0, "", structure("", 4, at(0, "n", u32))), at(4, "list", array(u32, 4)))
	f.Add(uint32(FieldOffset), "0:0:0")
	f.Add(uint32(FieldSize), "2:1:3")
	f.Add(uint32(Value), "0")
	f.Fuzz(func(t *testing.T, kind uint32, access string) {
		r, err := Parse(Kind(kind), 1, root, access)
		if err != nil {
			return
		}
		got := (Rules{}).Resolve([]*Relo{r}, []*btfscan.Type{root}, false)[0]
		if r.Kind == FieldOffset && got.Miss == Matched && got.Field.Offset != r.Local.Offset {
			t.Errorf("%s is at bit %d of its own type, want %d", r, got.Field.Offset, r.Local.Offset)
		}
	})
}
