package check

import (
	"math"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/walk"
	"github.com/depcheck/depcheck/internal/symbol"
)

type referenceKey struct {
	access walk.Access
	target int
	// surplus tells apart the search for a kernel that has the argument at all.
	surplus bool
}

// findReference picks the kernel whose meaning of an access counts as the intended
// one, among those that use it: the first that affirms accepts, else the oldest
// of those whose prototype is most like the program's declaration. It may be nil.
func findReference(p *pass, key referenceKey, affirms func(peer *pass) bool) *pass {
	return remember(&p.program.memo, key, func() (best *pass) {
		likest := math.MinInt
		for _, peer := range p.peers {
			if key.target >= len(peer.targets) {
				continue
			}
			t := peer.targets[key.target]
			if t.prototype == nil && t.record == nil || !usesAccess(peer.run, key.access) {
				continue
			}
			if affirms(peer) {
				return peer
			}
			if n := likeness(p.program.declared, t.parameters(p.program.section.Hook)); n > likest {
				best, likest = peer, n
			}
		}
		return best
	})
}

// usesAccess reports whether a run makes an access, and uses what it reads.
func usesAccess(run *walk.Run, access walk.Access) bool {
	i := slices.Index(run.Accesses, access)
	return i >= 0 && (access.Size > slotSize || slices.ContainsFunc(run.Uses, func(u walk.Use) bool { return u.Access == i }))
}

// relatedStructs reports whether a pointer to one struct may be cast to another:
// they start with the same struct, as sock and tcp_sock do.
func relatedStructs(p *pass, a, b string) bool {
	registers := func(name string) bool { return bpfobj.IsRegisters(&btfscan.Type{Name: name}) }
	if a == b || registers(a) && registers(b) || namedAfter(p, a, b) {
		return true
	}
	first := leadingStructs(p, a)
	return b != "" && slices.ContainsFunc(leadingStructs(p, b), func(name string) bool { return slices.Contains(first, name) })
}

// namedAfter reports whether one struct is named after the other and starts with
// the same member, as sockaddr_unsized does after sockaddr.
func namedAfter(p *pass, a, b string) bool {
	if !strings.HasPrefix(a, b+"_") && !strings.HasPrefix(b, a+"_") {
		return false
	}
	first := func(name string) (btfscan.Member, bool) {
		defs := p.kernel.Find(symbol.Struct, name).Definitions
		if len(defs) == 0 || len(defs[0].Type.Members) == 0 {
			return btfscan.Member{}, false
		}
		return defs[0].Type.Members[0], true
	}
	x, okX := first(a)
	y, okY := first(b)
	return okX && okY && x.Name != "" && x.Name == y.Name && x.Width() == y.Width()
}

// leadingStructs lists a struct and those that lie at its start.
func leadingStructs(p *pass, name string) []string {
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
	for _, d := range p.kernel.Find(symbol.Struct, name).Definitions {
		visit(d.Type)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "list_head" })
}
