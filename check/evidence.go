package check

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	reach "github.com/depcheck/depcheck/internal/bpf/walk"
)

// related reports whether a pointer to one struct may be cast to another:
// they start with the same struct, as sock and tcp_sock do.
func (w walk) related(a, b string) bool {
	registers := func(name string) bool { return bpfobj.IsRegisters(&btfscan.Type{Name: name}) }
	if a == b || registers(a) && registers(b) || w.variants(a, b) {
		return true
	}
	first := w.leading(a)
	return b != "" && slices.ContainsFunc(w.leading(b), func(name string) bool { return slices.Contains(first, name) })
}

// structs opens the modules only if the kernel proper has no struct of the name.
func (w walk) structs(name string) []*corpus.Definition {
	symbol := corpus.Symbol{Kind: corpus.Struct, Name: name}
	defs, err := w.LookupVmlinux(symbol)
	if len(defs) == 0 && err == nil {
		defs, err = w.Lookup(symbol)
	}
	w.trial.failure = cmp.Or(w.trial.failure, err)
	return defs
}

// variants reports whether one struct is named after the other and starts with
// the same member, as sockaddr_unsized does after sockaddr.
func (w walk) variants(a, b string) bool {
	if !strings.HasPrefix(a, b+"_") && !strings.HasPrefix(b, a+"_") {
		return false
	}
	first := func(name string) (btfscan.Member, bool) {
		defs := w.structs(name)
		if len(defs) == 0 || len(defs[0].Type.Members) == 0 {
			return btfscan.Member{}, false
		}
		return defs[0].Type.Members[0], true
	}
	x, okX := first(a)
	y, okY := first(b)
	return okX && okY && x.Name != "" && x.Name == y.Name && x.Width() == y.Width()
}

// leading lists a struct and those that lie at its start.
func (w walk) leading(name string) []string {
	names := []string{name}
	var visit func(*btfscan.Type)
	visit = func(t *btfscan.Type) {
		for _, m := range t.Members {
			if m.Offset != 0 {
				break
			}
			if inner := m.Type.Underlying(); inner.Kind.Composite() {
				names = append(names, inner.Name)
				visit(inner)
			}
		}
	}
	for _, d := range w.structs(name) {
		visit(d.Type)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "list_head" })
}

type referenceKey struct {
	access reach.Access
	target int
	// surplus tells apart the search for a kernel that has the argument at all.
	surplus bool
}

// reference picks the kernel whose meaning of an access counts as the intended
// one, among those that use it: the first that affirms accepts, else the oldest
// of those whose prototype is most like the program's declaration.
func (s *series) reference(key referenceKey, affirms func(walk) bool) *trial {
	access, which := key.access, key.target
	best, ok := s.references[key]
	if ok {
		return best
	}
	likest := math.MinInt
	for i := range s.trials {
		peer := &s.trials[i]
		if targets := peer.targets(); which >= len(targets) || targets[which].prototype == nil && targets[which].record == nil ||
			!peer.uses(access) {
			continue
		}
		if affirms(peer.walk(plain)) {
			best = peer
			break
		}
		if n := likeness(s.program.declared, peer.targets()[which].parameters(s.program.section.hook)); n > likest {
			best, likest = peer, n
		}
	}
	s.references[key] = best
	return best
}

// uses reports whether the program makes an access, and uses what it reads.
func (t *trial) uses(access reach.Access) bool {
	run := t.runs[plain]
	i := slices.Index(run.Accesses, access)
	return i >= 0 && (access.Size > slotSize || slices.ContainsFunc(run.Uses, func(u reach.Use) bool { return u.Access == i }))
}
