package btfscan

import (
	"slices"
	"sync"
)

// typePool keeps one copy of each type that a kernel and its modules have in
// DWARF. The zero pool is empty, and it is safe for concurrent use.
type typePool struct {
	mu    sync.RWMutex
	types map[ID]*Type
	// inBase remembers whether the kernel's own table declares a type.
	inBase map[ID]bool
	// alikePairs remembers the answers of [typePool.alike].
	alikePairs map[[2]ID]bool
}

func (p *typePool) get(id ID) *Type {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.types[id]
}

// put returns t, or the equal type that came first.
func (p *typePool) put(t *Type) *Type {
	p.mu.Lock()
	defer p.mu.Unlock()
	if first := p.types[t.id]; first != nil {
		return first
	}
	if p.types == nil {
		p.types = map[ID]*Type{}
	}
	p.types[t.id] = t
	return t
}

// without drops the types that base, the pool's kernel, declares.
func (p *typePool) without(base *Table, types []*Type) []*Type {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inBase == nil {
		p.inBase, p.alikePairs = map[ID]bool{}, map[[2]ID]bool{}
	}
	return slices.Clone(slices.DeleteFunc(types, func(t *Type) bool {
		declared, known := p.inBase[t.id]
		if !known {
			declared = p.declares(base, t)
			p.inBase[t.id] = declared
		}
		return declared
	}))
}

// declares reports whether base already has all that t would declare.
func (p *typePool) declares(base *Table, t *Type) bool {
	_, fromBTF := base.source.(*blob)
	list := typeList{t}
	for at := range list.places() {
		want := list.build(at)
		same := func(d Decl) bool { return d.Type().id == want.id || fromBTF && p.alike(d.Type(), want) }
		if !slices.ContainsFunc(base.Lookup(list.name(at)), same) {
			return false
		}
	}
	return true
}

// alike reports whether a type from BTF equals one from DWARF but for what pahole
// lost before version 1.24: the sign of chars and enums, and the upper half of an
// enumerator. Else each module of 5.10 would seem to have its own task_struct.
func (p *typePool) alike(a, b *Type) bool {
	if a == nil || b == nil || a.id == b.id {
		return (a == nil) == (b == nil)
	}
	pair := [2]ID{a.id, b.id}
	alike, known := p.alikePairs[pair]
	if !known {
		signLost := !a.Signed && (a.Kind == Enum || a.Size == 1)
		alike = a.Kind == b.Kind && a.Name == b.Name && a.Size == b.Size && a.Len == b.Len && a.Opaque == b.Opaque &&
			a.Variadic == b.Variadic && a.Bool == b.Bool && (a.Signed == b.Signed || signLost) && p.alike(a.Elem, b.Elem) &&
			slices.EqualFunc(a.Values, b.Values, func(x, y Value) bool {
				return x.Name == y.Name && (x.Value == y.Value || x.Value == int64(uint32(y.Value)))
			}) &&
			slices.EqualFunc(a.Members, b.Members, func(x, y Member) bool {
				return x.Name == y.Name && x.Offset == y.Offset && x.BitSize == y.BitSize && p.alike(x.Type, y.Type)
			})
		p.alikePairs[pair] = alike
	}
	return alike
}

// completeTypedefs mends each typedef of a struct, union or enum that its unit
// only declared, as deduplicating BTF does: it takes the file's definition of
// that name, else the base's, if there is just one. base may be nil.
func (p *typePool) completeTypedefs(types []*Type, base *Table) []*Type {
	own := NewTable(nil, 0, types)
	done := make([]*Type, 0, len(types))
	listed := make(map[ID]bool, len(types))
	for _, t := range types {
		if end := t.Underlying(); end.Opaque && end.Name != "" {
			found := own.definitions(end)
			if len(found) == 0 && base != nil {
				found = base.definitions(end)
			}
			if len(found) == 1 {
				t = p.retarget(t, found[0])
			}
		}
		if !listed[t.id] {
			listed[t.id] = true
			done = append(done, t)
		}
	}
	return done
}

// definitions returns up to two distinct definitions of an opaque type.
func (t *Table) definitions(opaque *Type) []*Type {
	var found []*Type
	for _, d := range t.Lookup(opaque.Name) {
		if d.Kind == opaque.Kind && !d.Enumerator && (found == nil || found[0].id != d.Type().id) {
			if found = append(found, d.Type()); len(found) == 2 {
				break
			}
		}
	}
	return found
}

// retarget rebuilds a chain of typedefs and qualifiers on another end.
func (p *typePool) retarget(t, end *Type) *Type {
	if t.Opaque {
		return end
	}
	link := *t
	link.Elem = p.retarget(t.Elem, end)
	return p.put(New(link))
}
