package corpus

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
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
	return Nearest(q.Name, slices.Compact(names))
}

// Nearest returns up to five of the names that are spelt nearly like name, best first.
func Nearest(name string, names []string) []string {
	type candidate struct {
		name     string
		distance int
	}
	var near []candidate
	want, limit := strings.ToLower(name), min(3, 1+len(name)/5)
	letters := letterSet(want)
	for _, other := range names {
		extra := len(other) - len(want)
		switch {
		case other == name:
		case extra > limit && len(want) >= 4 && strings.Contains(other, want):
			near = append(near, candidate{other, limit + extra})
		case max(extra, -extra) <= limit && letters.distance(letterSet(other)) <= limit:
			if d := levenshtein.ComputeDistance(want, strings.ToLower(other)); d <= limit {
				near = append(near, candidate{other, d})
			}
		}
	}
	slices.SortStableFunc(near, func(a, b candidate) int { return cmp.Compare(a.distance, b.distance) })
	best := make([]string, min(len(near), 5))
	for i := range best {
		best[i] = near[i].name
	}
	return best
}

// letters is the set of letters in a name, whatever their case. Its distance
// is a lower bound of the edit distance, and spares computing nearly all of those.
type letters uint32

func letterSet(name string) letters {
	var set letters
	for i := range len(name) {
		set |= 1 << (name[i] % 32)
	}
	return set
}

func (l letters) distance(other letters) int {
	return max(bits.OnesCount32(uint32(l&^other)), bits.OnesCount32(uint32(other&^l)))
}
