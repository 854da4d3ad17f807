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
		p.inBase = map[ID]bool{}
	}
	return slices.Clone(slices.DeleteFunc(types, func(t *Type) bool {
		declared, known := p.inBase[t.id]
		if !known {
			declared = base.declares(t)
			p.inBase[t.id] = declared
		}
		return declared
	}))
}

// declares reports whether t already has all that typ would declare.
func (t *Table) declares(typ *Type) bool {
	list := typeList{typ}
	for p := range list.places() {
		id := list.build(p).id
		if !slices.ContainsFunc(t.Lookup(list.name(p)), func(d Decl) bool { return d.Type().id == id }) {
			return false
		}
	}
	return true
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
