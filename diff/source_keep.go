package diff

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/csource"
)

// The roles in which a word of the source may stand for something of the kernel's.
const (
	asTag    = csource.Tag
	asGlobal = csource.Unbound | csource.Declared
	asField  = csource.Accessed | csource.Member | csource.Unbound
)

// term is a name in the roles that count for it.
type term struct {
	name  string
	roles csource.Roles
}

// Usage is the lines of source that the changes of a comparison bear on.
type Usage struct {
	// Uses are all of them, by name, path and line.
	Uses []Use

	terms map[corpus.Target][]term
	lines map[term][]Use
}

// Of lists the lines that bear on one result, a list for each name. A line
// that has several of the names comes under the first.
func (u *Usage) Of(target corpus.Target) (lists [][]Use) {
	given := map[Use]bool{}
	for _, t := range u.terms[target] {
		lines := slices.DeleteFunc(slices.Clone(u.lines[t]), func(line Use) bool {
			place := Use{Path: line.Path, Line: line.Line}
			again := given[place]
			given[place] = true
			return again
		})
		if len(lines) > 0 {
			lists = append(lists, lines)
		}
	}
	return lists
}

// KeepUsed drops the changes whose names the source does not use and, from a
// whole comparison, the results that are then left without any.
//
// A change to a field is kept if the source uses the field's name and its
// struct is in reach. A struct is in reach if the source names it, if a field
// or function that the source uses leads to it, or if it was asked for. If
// nothing in reach has a member that the source accesses, every struct's counts.
func (c *Comparison) KeepUsed(ctx context.Context, set *corpus.Set, source Source) (*Usage, error) {
	vocabulary, err := csource.Source(source).Vocabulary(ctx, csource.Query{Sections: true, Match: func([]byte) bool { return true }})
	if err != nil {
		return nil, err
	}
	r := reach{kernels: [2]*corpus.Kernel{c.Old, c.New}, words: map[string]csource.Roles{},
		symbols: map[corpus.Symbol]bool{}, fields: map[string]bool{}, walked: map[btfscan.ID]bool{}}
	for word, roles := range vocabulary {
		r.words[withoutFlavour(word)] |= roles
	}
	if err := r.explore(ctx, set); err != nil {
		return nil, err
	}
	usage := &Usage{terms: map[corpus.Target][]term{}, lines: map[term][]Use{}}
	for i := range c.Results {
		result := &c.Results[i]
		all := len(result.Changes)
		result.Changes, usage.terms[result.Target] = r.keep(result, !c.Whole)
		result.Hidden += all - len(result.Changes)
	}
	if c.Whole {
		c.Results = slices.DeleteFunc(c.Results, func(r Result) bool { return len(r.Changes) == 0 })
	}
	return usage, usage.collect(ctx, source.Paths)
}

// withoutFlavour drops the suffix that libbpf ignores, as in task_struct___old.
func withoutFlavour(name string) string {
	for i := len(name) - 5; i >= 0; i-- {
		if name[i] != '_' && name[i+1:i+4] == "___" && name[i+4] != '_' {
			return name[:i+1]
		}
	}
	return name
}

// collect finds the lines of the terms.
func (u *Usage) collect(ctx context.Context, paths []string) error {
	wanted := map[string][]term{}
	for _, terms := range u.terms {
		for _, t := range terms {
			if !slices.Contains(wanted[t.name], t) {
				wanted[t.name] = append(wanted[t.name], t)
			}
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	found, err := csource.Source{Paths: paths}.Search(ctx, csource.Query{Sections: true, Match: func(word []byte) bool {
		return wanted[withoutFlavour(string(word))] != nil
	}})
	for _, line := range found {
		counts := false
		for _, t := range wanted[withoutFlavour(line.Name)] {
			if t.roles&line.Roles != 0 {
				u.lines[t], counts = append(u.lines[t], newUse(line)), true
			}
		}
		if counts {
			u.Uses = append(u.Uses, newUse(line))
		}
	}
	return err
}

// reach is what a source can get at in two kernels.
type reach struct {
	kernels [2]*corpus.Kernel
	words   map[string]csource.Roles
	// symbols are in reach, and fields are the used names of their members.
	symbols map[corpus.Symbol]bool
	fields  map[string]bool
	pending []corpus.Symbol
	walked  map[btfscan.ID]bool
}

func (r *reach) uses(t term) bool { return r.words[t.name]&t.roles != 0 }

func termOf(sym corpus.Symbol) term {
	if sym.Kind == corpus.Struct || sym.Kind == corpus.Union || sym.Kind == corpus.Enum {
		return term{sym.Name, asTag}
	}
	return term{sym.Name, asGlobal}
}

func (r *reach) add(sym corpus.Symbol) {
	if !r.symbols[sym] {
		r.symbols[sym] = true
		r.pending = append(r.pending, sym)
	}
}

// explore starts from the symbols that the source names, and follows the members that it uses.
func (r *reach) explore(ctx context.Context, set *corpus.Set) error {
	const fewWords = 20_000 // beyond which one listing is faster than asking for each
	patterns := []string{"*"}
	if len(r.words) <= fewWords {
		patterns = slices.Collect(maps.Keys(r.words))
	}
	kinds := corpus.KindsOf(corpus.Struct, corpus.Union, corpus.Typedef, corpus.Func, corpus.Tracepoint, corpus.LSM, corpus.Var)
	for _, pattern := range patterns {
		symbols, err := set.Symbols(pattern, kinds)
		if err != nil {
			return err
		}
		for _, sym := range symbols {
			if r.uses(termOf(sym)) {
				r.add(sym)
			}
		}
	}
	// These yield the running task, and are macros or built into the language.
	for _, word := range []string{"current", "curtask", "bpf_get_current_task", "bpf_get_current_task_btf"} {
		if r.uses(term{word, csource.Unbound}) {
			r.add(corpus.Symbol{Kind: corpus.Struct, Name: "task_struct"})
		}
	}
	for i := 0; i < len(r.pending) && ctx.Err() == nil; i++ {
		for _, k := range r.kernels {
			defs, err := k.Lookup(r.pending[i])
			if err != nil {
				return err
			}
			for _, def := range defs {
				r.walk(def.Type)
				r.walk(def.Record)
			}
		}
	}
	return ctx.Err()
}

func (r *reach) walk(t *btfscan.Type) {
	if t == nil || r.walked[t.ID()] {
		return
	}
	r.walked[t.ID()] = true
	switch {
	case t.Name == "":
	case t.Kind == btfscan.Struct:
		r.add(corpus.Symbol{Kind: corpus.Struct, Name: t.Name})
	case t.Kind == btfscan.Union:
		r.add(corpus.Symbol{Kind: corpus.Union, Name: t.Name})
	case t.Kind == btfscan.Typedef:
		r.add(corpus.Symbol{Kind: corpus.Typedef, Name: t.Name})
	}
	r.walk(t.Elem)
	for _, m := range t.Members {
		if m.Name == "" || r.uses(term{m.Name, asField}) {
			r.fields[m.Name] = true
			r.walk(m.Type)
		}
	}
}

// keep returns the changes of a result that the source bears on, and the terms by which it does.
func (r *reach) keep(result *Result, asked bool) (kept []Change, terms []term) {
	seen := map[term]bool{}
	for _, change := range result.Changes {
		used := slices.DeleteFunc(r.termsOf(result, change, asked), func(t term) bool { return !r.uses(t) })
		if len(used) > 0 {
			kept = append(kept, change)
		}
		for _, t := range used {
			if !seen[t] {
				seen[t], terms = true, append(terms, t)
			}
		}
	}
	return kept, terms
}

// termsOf lists the terms of which any one makes a change matter.
func (r *reach) termsOf(result *Result, change Change, asked bool) []term {
	sym := result.Target.Symbol
	inReach := asked || r.symbols[sym]
	path := strings.Split(change.Path, ".")
	outer, last := path[:len(path)-1], path[len(path)-1]
	switch change.Kind {
	case Removed:
		return r.termsWithin(sym, &result.Old, inReach)
	case ValueAdded, ValueRemoved, ValueChanged:
		if last != "" {
			return []term{{last, asGlobal}}
		}
	case Size, FieldAdded, FieldRemoved, FieldRenamed, FieldType, FieldOffset:
		if last == "" {
			break
		}
		if slices.ContainsFunc(outer, func(name string) bool { return !r.uses(term{name, asField}) }) {
			return nil
		}
		terms := []term{r.fieldTerm(last, inReach)}
		if change.Kind == FieldRenamed {
			terms = append(terms, r.fieldTerm(change.New[strings.LastIndexByte(change.New, '.')+1:], inReach))
		}
		return terms
	default:
	}
	return []term{termOf(sym)}
}

// termsWithin lists the terms of a symbol that is gone, whose fields and values went with it.
func (r *reach) termsWithin(sym corpus.Symbol, old *State, inReach bool) []term {
	terms := []term{termOf(sym)}
	for _, v := range old.Variants {
		parts := PartsOf(v.Definition, "")
		for _, f := range parts.Fields {
			terms = append(terms, r.fieldTerm(f.Name, inReach))
		}
		for _, value := range parts.Values {
			terms = append(terms, term{value.Name, asGlobal})
		}
	}
	return terms
}

func (r *reach) fieldTerm(name string, inReach bool) term {
	switch {
	case inReach:
		return term{name, asField}
	case !r.fields[name] && !r.uses(term{name, csource.Member}):
		return term{name, csource.Accessed} // of no struct that is known, so perhaps of this one
	}
	return term{}
}
