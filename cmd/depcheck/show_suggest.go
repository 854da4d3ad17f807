package main

import (
	"slices"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/diff"
	"github.com/depcheck/depcheck/internal/support/spell"
)

// maxSuggested is how many names get a suggestion; each takes a search of all names.
const maxSuggested = 3

// suggest says what stands for nothing, and what may have been meant by that
// and by the targets that no kernel has.
func (a *app) suggest(set *corpus.Set, unmatched []string, missing []corpus.Target) {
	for i, text := range unmatched {
		var near []string
		if i < maxSuggested {
			near = set.Suggest(text, a.sets)
		}
		a.notef("depcheck: nothing matches %q in these kernels%s", text, didYouMean(near))
	}
	if len(missing) > maxSuggested { // they come from a named set or a glob
		return
	}
	for _, t := range missing {
		if defs := definitionsOf(set, t.Symbol); t.Path != "" && len(defs) > 0 {
			a.notef("depcheck: no kernel has %s in %s%s", t.Path, t.Symbol, pathHint(t, defs))
		} else if near := set.Suggest(t.String(), a.sets); len(near) > 0 {
			a.notef("depcheck: found %s in none of these kernels%s", t.Symbol, didYouMean(near))
		}
	}
}

func didYouMean(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "; did you mean " + strings.Join(names, ", ") + "?"
}

// pathHint looks at the first level of a path that none of the definitions has.
func pathHint(t corpus.Target, defs []*corpus.Definition) string {
	levels := strings.Split(t.Path, ".")
	for depth, level := range levels {
		above := strings.Join(levels[:depth], ".")
		names := partNames(defs, strings.TrimPrefix(above+".*", "."))
		whole := strings.TrimPrefix(above+"."+level, ".")
		if len(partNames(defs, whole)) > 0 {
			continue
		}
		if pointee := pointeeAt(defs, above); pointee != "" {
			return "; " + above + " is a pointer, so ask for " + pointee + "." + strings.Join(levels[depth:], ".")
		}
		near := spell.Nearest(whole, names)
		if len(near) == 0 {
			return "; for what it has, ask for '" + strings.TrimSuffix(t.Name+"."+above, ".") + ".*'"
		}
		for i := range near {
			near[i] = t.Name + "." + near[i]
		}
		return didYouMean(near)
	}
	return ""
}

// partNames lists, sorted, the paths of the parts that a path selects in any of the definitions.
func partNames(defs []*corpus.Definition, path string) []string {
	var names []string
	for _, def := range defs {
		parts := diff.PartsOf(def, path)
		for _, f := range parts.Fields {
			names = append(names, f.Name)
		}
		for _, v := range parts.Values {
			names = append(names, v.Name)
		}
		for _, p := range parts.Params {
			names = append(names, p.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// pointeeAt names the struct or union that the field at a path points to, if it does.
func pointeeAt(defs []*corpus.Definition, path string) string {
	for _, def := range defs {
		if fields := diff.PartsOf(def, path).Fields; path != "" && len(fields) > 0 {
			if t := fields[0].Type.Underlying(); t.Kind == btfscan.Pointer && t.Elem.Underlying().Kind.Composite() {
				return t.Elem.Underlying().Name
			}
		}
	}
	return ""
}
