package check

import (
	"fmt"
	"slices"

	"github.com/depcheck/depcheck/corpus"
)

// Group lists alternatives of which any one is enough, such as an fentry
// program and the kprobe that a loader falls back on.
//
// On each kernel, an alternative is as good as its worst member, and the best
// one stands in for those that are worse. It does not stand in for a misread
// in an alternative that may load, since no loader can see that and fall back.
type Group struct {
	Name string
	// Object limits the group to the programs of some objects, as in [Ignore].
	Object string
	// Any holds the alternatives, each a list of members that are needed
	// together. A member is a glob of programs, requirements or objects.
	Any [][]string
	// Place says where the group was written.
	Place string
}

// applyGroups excuses a ruling if every group that it belongs to can do without it.
func (p *Policy) applyGroups(o *Outcome, paths *pathMatcher) {
	type vote struct {
		group  string
		needed bool
		// mayLoad says that the ruling's alternative is not sure to fail.
		mayLoad bool
	}
	votes := map[*Ruling]vote{}
	for _, g := range p.Groups {
		alternatives := p.resolve(g, o, paths)
		for _, k := range o.Kernels {
			best := Fail
			for _, a := range alternatives {
				best = min(best, a.verdictOn(k))
			}
			for _, a := range alternatives {
				own := a.verdictOn(k)
				for _, r := range a.rulings[k] {
					v := votes[r]
					votes[r] = vote{g.Name, v.needed || own == best, v.mayLoad || own < Fail || a.incomplete(k)}
				}
			}
		}
	}
	for r, v := range votes {
		if !v.needed {
			r.excuse(Replaced, v.group, func(f Finding) bool { return f.Verdict != Misread || !v.mayLoad })
		}
	}
}

// alternative is one entry of [Group.Any], as found in a run.
type alternative struct {
	members int
	found   map[*corpus.Kernel]int // how many of the members were checked on a kernel
	rulings map[*corpus.Kernel][]*Ruling
}

func (a alternative) incomplete(k *corpus.Kernel) bool { return a.found[k] < a.members }

// verdictOn is Fail for an alternative that was not checked in full: that proves nothing.
func (a alternative) verdictOn(k *corpus.Kernel) Verdict {
	if a.incomplete(k) {
		return Fail
	}
	worst := OK
	for _, r := range a.rulings[k] {
		worst = max(worst, r.Verdict)
	}
	return worst
}

func (p *Policy) resolve(g Group, o *Outcome, paths *pathMatcher) []alternative {
	var alternatives []alternative
	for _, members := range g.Any {
		a := alternative{len(members), map[*corpus.Kernel]int{}, map[*corpus.Kernel][]*Ruling{}}
		for _, member := range members {
			if !a.add(g, member, o.Rulings, paths) && !p.Partial {
				o.note(fmt.Sprintf("%s: group %s names %s, which matches nothing that was checked", g.Place, g.Name, member))
			}
		}
		alternatives = append(alternatives, a)
	}
	return slices.DeleteFunc(alternatives, func(a alternative) bool { return len(a.rulings) == 0 })
}

// add takes in the rulings that a member stands for, and reports whether there are any.
func (a alternative) add(g Group, member string, rulings []Ruling, paths *pathMatcher) bool {
	checked := map[*corpus.Kernel]bool{}
	matches := map[subject]bool{}
	for i := range rulings {
		r := &rulings[i]
		match, ok := matches[r.subject()]
		if !ok {
			match = paths.match(g.Object, r.Object) && (matchName(member, r.Program) || paths.match(member, r.Object))
			matches[r.subject()] = match
		}
		if match {
			a.rulings[r.Kernel] = append(a.rulings[r.Kernel], r)
			checked[r.Kernel] = true
		}
	}
	for k := range checked {
		a.found[k]++
	}
	return len(checked) > 0
}
