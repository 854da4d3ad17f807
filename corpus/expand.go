package corpus

import (
	_ "embed" // for the named sets
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// NamedSets gives names to lists of symbols, which are written as for [ParseQuery].
type NamedSets map[string][]string

//go:embed sets.yaml
var builtinSetsYAML []byte

var builtinSets = sync.OnceValue(func() NamedSets {
	var sets NamedSets
	if err := yaml.Unmarshal(builtinSetsYAML, &sets); err != nil {
		panic(err) // the text is compiled in
	}
	return sets
})

// WithBuiltin adds the built-in sets, rdma_vt and ib_pma, unless s redefines them.
func (s NamedSets) WithBuiltin() NamedSets {
	all := maps.Clone(builtinSets())
	maps.Copy(all, s)
	return all
}

// Target is a symbol to report on, or one part of it.
type Target struct {
	Symbol
	// Path is the query's path. It has not been checked against the symbol.
	Path string
}

// Expand turns what a user typed into symbols, each once, in the order asked.
// It also returns the texts that stand for nothing.
//
// A plain name that no kernel of the set has still yields a target if its kind
// is known, from the built-in kernels or because it was given: the set's
// answers for it are then all absent or unknown.
func (s *Set) Expand(texts []string, sets NamedSets) (targets []Target, unmatched []string, err error) {
	e := expansion{set: s, sets: sets.WithBuiltin(), seen: map[Target]bool{}, done: map[string]bool{}}
	for _, text := range texts {
		matched, err := e.add(text, false)
		if err != nil {
			return nil, nil, err
		}
		if !matched {
			unmatched = append(unmatched, text)
		}
	}
	return e.targets, unmatched, nil
}

type expansion struct {
	set     *Set
	sets    NamedSets
	targets []Target
	seen    map[Target]bool
	done    map[string]bool // named sets, and whether they matched
}

func (e *expansion) add(text string, inSet bool) (matched bool, err error) {
	name := strings.TrimSpace(text)
	if members, ok := e.sets[name]; ok {
		if matched, ok := e.done[name]; ok {
			return matched, nil
		}
		e.done[name] = false
		for _, member := range members {
			found, err := e.add(member, true)
			if err != nil {
				return false, fmt.Errorf("set %s: %w", name, err)
			}
			matched = matched || found
		}
		e.done[name] = matched
		return matched, nil
	}
	q, err := ParseQuery(text)
	if err != nil {
		return false, err
	}
	symbols, err := e.set.match(q, inSet)
	for _, sym := range symbols {
		if t := (Target{sym, q.Path}); !e.seen[t] {
			e.seen[t] = true
			e.targets = append(e.targets, t)
		}
	}
	return len(symbols) > 0, err
}

func (s *Set) match(q Query, inSet bool) ([]Symbol, error) {
	found, err := s.Symbols(q.Name, q.Kinds)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 && s.hasKernels() {
		return s.matchElsewhere(q, inSet)
	}
	if q.IsGlob() {
		return s.withoutCoveredEnumerators(found, glob(q.Name))
	}
	return found, nil
}

// hasKernels reports whether the set holds more than user-space programs.
func (s *Set) hasKernels() bool {
	return slices.ContainsFunc(s.Kernels, func(k *Kernel) bool { return k.Origin != Program })
}

// matchElsewhere finds what a query means when no kernel of the set has it.
func (s *Set) matchElsewhere(q Query, inSet bool) ([]Symbol, error) {
	f, err := builtin()
	if err != nil {
		return nil, err
	}
	found, err := scan(f.kernels, filter{kinds: q.Kinds, name: glob(q.Name)})
	if err != nil {
		return nil, err
	}
	if !q.IsGlob() && !inSet {
		if len(found) > 0 {
			return found, nil
		}
		for kind := range Var {
			if q.Kinds&^(1<<Enumerator) == 1<<kind {
				return []Symbol{{kind, q.Name}}, nil
			}
		}
	}
	// Of many, keep those that some kernel of the set may yet have.
	var maybe []Symbol
	for _, sym := range found {
		for _, k := range s.Kernels {
			a, err := s.Answer(k, sym)
			if err != nil {
				return nil, err
			}
			if a.Status == Unknown {
				maybe = append(maybe, sym)
				break
			}
		}
	}
	return maybe, nil
}

// withoutCoveredEnumerators drops each enumerator whose enum always has a name that matches too.
func (s *Set) withoutCoveredEnumerators(symbols []Symbol, pattern glob) ([]Symbol, error) {
	kept := symbols[:0]
	for _, sym := range symbols {
		keep := sym.Kind != Enumerator
		for i := 0; i < len(s.Kernels) && !keep; i++ {
			defs, err := s.Kernels[i].Lookup(sym)
			if err != nil {
				return nil, err
			}
			keep = slices.ContainsFunc(defs, func(d *Definition) bool {
				return d.Type.Name == "" || !pattern.match(d.Type.Name)
			})
		}
		if keep {
			kept = append(kept, sym)
		}
	}
	return kept, nil
}
