package corpus

import (
	"maps"
	"slices"

	"github.com/depcheck/depcheck/internal/support/spell"
)

// Suggest is [Resolver.Suggest] for one text.
func (s *Set) Suggest(text string, sets NamedSets) []string { return s.Resolver(sets).Suggest(text) }

// maxSuggestions is how many texts one resolver looks up; each is held against all names.
const maxSuggestions = 20

// Suggest returns up to five symbols or named sets that are spelt nearly like text, from
// the set's kernels or else the built-in ones. After the first 20 texts it returns none.
func (r *Resolver) Suggest(text string) []string {
	q, err := parseCategorised(text)
	if r.suggested++; err != nil || q.IsGlob() || r.suggested > maxSuggestions {
		return nil
	}
	if near := r.nearest(q, &r.own); len(near) > 0 || !r.set.hasKernels() {
		return near
	}
	others, err := r.builtin()
	if err != nil {
		return nil // a suggestion is a courtesy; any question will report the damage
	}
	return r.nearest(q, others)
}

func (r *Resolver) nearest(q categorised, c *catalogue) []string {
	for _, kinds := range []Kinds{q.Kinds, UserKinds, KindsOf(Var)} {
		found, _ := c.named(glob(q.Name), kinds) // an error finds nothing
		switch {
		case len(found) == 0:
		case q.category != "" && kinds == q.Kinds:
			return c.withCategory(found[0])
		case kinds != q.Kinds:
			return []string{found[0].String()}
		}
	}
	symbols, _ := c.all() // likewise
	names := make([]string, 0, len(symbols))
	if q.Kinds == UserKinds {
		names = slices.AppendSeq(names, maps.Keys(r.sets))
		slices.Sort(names)
	}
	for _, sym := range symbols {
		if q.Kinds.Has(sym.Kind) || sym.Kind == Ksym && (q.Kinds == UserKinds || q.Kinds.Has(Var)) {
			names = append(names, sym.Name)
		}
	}
	return spell.Nearest(q.Name, slices.Compact(names))
}

// withCategory spells a tracepoint with the category that it has.
func (s *Set) withCategory(sym Symbol) []string {
	for _, k := range s.Kernels {
		if defs, _ := k.Lookup(sym); len(defs) > 0 && defs[0].Text != "" { // an error finds nothing
			return []string{"tracepoint:" + defs[0].Text + "/" + sym.Name}
		}
	}
	return nil
}
