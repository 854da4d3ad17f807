package corpus

import (
	"maps"
	"slices"

	"github.com/depcheck/depcheck/internal/support/spell"
)

// Suggest returns up to five symbols or named sets that are spelt nearly like text.
func (s *Set) Suggest(text string, sets NamedSets) []string {
	q, err := ParseQuery(text)
	if err != nil || q.IsGlob() {
		return nil
	}
	symbols, err := scan(s.Kernels, filter{kinds: UserKinds, name: "*"})
	if err != nil {
		return nil // a suggestion is a courtesy; any question will report the damage
	}
	names := slices.Sorted(maps.Keys(sets.WithBuiltin()))
	for _, sym := range symbols {
		if sym.Name == q.Name && !q.Kinds.Has(sym.Kind) {
			return []string{sym.String()}
		}
		if q.Kinds.Has(sym.Kind) {
			names = append(names, sym.Name)
		}
	}
	return spell.Nearest(q.Name, slices.Compact(names))
}
