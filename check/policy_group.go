package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/settings"
)

// applyGroups excuses a ruling if every group that it belongs to can do without it.
//
// On each kernel, an alternative is as good as its worst member, and the best
// one stands in for those that are worse. It does not stand in for a misread
// in an alternative that may load, since no loader can see that and fall back.
func (p *Policy) applyGroups(o *Outcome, x *subjectIndex) {
	type vote struct {
		group  string
		needed bool
		// mayLoad says that the ruling's alternative is not sure to fail.
		mayLoad bool
	}
	votes := map[*Ruling]vote{}
	for _, g := range p.Groups {
		for _, alternatives := range p.resolve(g, o, x) {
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
	}
	for r, v := range votes {
		if !v.needed {
			r.excuse(Replaced, v.group, func(f Finding) bool { return f.Verdict != Misread || !v.mayLoad })
		}
	}
}

// alternative is one entry of a group's list, as found in a run.
type alternative struct {
	members int
	found   map[*corpus.Kernel]int // how many of the members were checked on a kernel
	rulings map[*corpus.Kernel][]*Ruling
}

func newAlternative(members []member, object string) alternative {
	a := alternative{len(members), map[*corpus.Kernel]int{}, map[*corpus.Kernel][]*Ruling{}}
	for _, m := range members {
		checked := kernelSet{}
		for _, r := range slices.Concat(m.whole, m.programs[object]) {
			a.rulings[r.Kernel], checked[r.Kernel] = append(a.rulings[r.Kernel], r), true
		}
		for k := range checked {
			a.found[k]++
		}
	}
	return a
}

func (a alternative) incomplete(k *corpus.Kernel) bool { return a.found[k] < a.members }

// verdictOn is Fail for an alternative that was not checked in full, as that
// proves nothing. One whose failure is ignored fails too: it still does not load.
func (a alternative) verdictOn(k *corpus.Kernel) Verdict {
	worst := OK
	for _, r := range a.rulings[k] {
		if worst = max(worst, r.Verdict); slices.ContainsFunc(r.Findings, func(f Judged) bool { return f.Verdict == Fail || f.Rule == notCheckedRule.ID }) {
			return Fail
		}
	}
	if a.incomplete(k) {
		return Fail
	}
	return worst
}

// member holds the rulings that one name of a group stands for.
type member struct {
	// whole are those of requirements, mirrors, and objects that were named.
	whole []*Ruling
	// programs are those of programs that were named, by object.
	programs map[string][]*Ruling
}

// resolve finds a group's alternatives once for each object of which it names
// programs, since a program stands in only for those of its own object.
func (p *Policy) resolve(g settings.Group, o *Outcome, x *subjectIndex) [][]alternative {
	members, objects := make([][]member, len(g.Any)), map[string]bool{}
	for i, names := range g.Any {
		for _, name := range names {
			m := findMember(x, x.objectPattern(g.Object), name)
			if len(m.whole)+len(m.programs) == 0 && !p.Partial {
				o.note(fmt.Sprintf("%s: group %s names %s, which matches nothing that was checked", g.Place, g.Name, name))
			}
			for object := range m.programs {
				objects[object] = true
			}
			members[i] = append(members[i], m)
		}
	}
	if len(objects) == 0 {
		objects[""] = true
	}
	var each [][]alternative
	for _, object := range slices.Sorted(maps.Keys(objects)) {
		var alternatives []alternative
		for _, together := range members {
			alternatives = append(alternatives, newAlternative(together, object))
		}
		each = append(each, alternatives)
	}
	return each
}

func findMember(x *subjectIndex, within objectPattern, name string) member {
	m := member{programs: map[string][]*Ruling{}}
	object, matchProgram := x.objectPattern(name), programMatcher(name)
	for _, s := range fewest(x.objects(within), x.byProgram.narrow(name)) {
		switch {
		case !within.match(s) || !matchProgram(s.program):
		case s.isProgram():
			m.programs[s.object] = append(m.programs[s.object], s.rulings...)
		default:
			m.whole = append(m.whole, s.rulings...)
		}
	}
	for _, s := range fewest(x.objects(within), x.objects(object)) {
		if within.match(s) && object.match(s) && !matchProgram(s.program) {
			m.whole = append(m.whole, s.rulings...)
		}
	}
	return m
}
