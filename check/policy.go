package check

import (
	"cmp"
	"strings"
	"time"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/settings"
)

// Policy says which findings count against a run. The zero policy counts them
// all, and fails on [Unknown] or worse.
type Policy struct {
	// FailOn is the mildest verdict that fails the run. OK stands for Unknown.
	FailOn   Verdict
	Ignores  []settings.Ignore
	Groups   []settings.Group
	Baseline *baseline
	// Dir is where the relative paths of Ignores and Groups start.
	Dir string
	// Now is the moment against which ignores expire.
	Now time.Time
	// Partial says that the run covers only some of what the policy was written
	// for, so that an ignore or a group that is beside the point is no news.
	Partial bool
}

// Excuse says why a finding does not count in full.
type Excuse uint8

// The excuses.
const (
	NoExcuse Excuse = iota
	// Ignored findings match an ignore. They are no part of any verdict.
	Ignored
	// Replaced findings are in a program for which another of its group stands in.
	Replaced
	// Known findings are in the baseline.
	Known
	// Optional findings are in a program or a map that its object can do without.
	// They count as [Warn] at most.
	Optional
)

// String is the excuse as JSON has it, and "" for none.
func (e Excuse) String() string {
	return [...]string{"", "ignored", "group", "baseline", "optional"}[min(e, Optional)]
}

// Judged is a finding with what the policy made of it. It is comparable.
type Judged struct {
	Finding
	Excuse Excuse
	// Reason is the reason of the ignore, the optional feature, or the name of the group.
	// A finding without an excuse has one if no alternative of its group works.
	Reason string
	// Farther says of such a finding that another alternative comes nearer to working.
	Farther bool
	// WholeObject says that the group chooses between objects.
	WholeObject bool
}

// Counts is the verdict that the finding counts as.
func (j Judged) Counts() Verdict {
	switch j.Excuse {
	case NoExcuse:
		return j.Verdict
	case Optional:
		return min(j.Verdict, Warn)
	default:
		return OK
	}
}

// Ruling is a [Result] with what the policy made of it.
type Ruling struct {
	Object, Program, Section string
	Kernel                   *corpus.Kernel
	// Verdict is what happens on the kernel: the worst finding that is not ignored.
	Verdict Verdict
	// Counts is what that weighs in the run: the worst that a finding counts as.
	Counts   Verdict
	Findings []Judged
	// Optional is as in [Result].
	Optional bool
}

// ForObject is what the ruling adds to its object's verdict, which is the worst
// of the programs that load with it. A baseline does not change that.
func (r *Ruling) ForObject() Verdict {
	worst := OK
	for _, f := range r.Findings {
		if f.Feature != "" && f.Excuse != Ignored && f.Excuse != Replaced {
			worst = max(worst, Warn)
		} else if f.Excuse != Ignored && f.Excuse != Replaced {
			worst = max(worst, f.Verdict)
		}
	}
	if r.Optional {
		return min(worst, Warn)
	}
	return worst
}

// excuse offers an excuse to each finding that has none yet and that applies accepts.
func (r *Ruling) excuse(excuse Excuse, reason string, applies func(Finding) bool) {
	for i := range r.Findings {
		if f := &r.Findings[i]; f.Excuse == NoExcuse && applies(f.Finding) {
			f.Excuse, f.Reason = excuse, reason
		}
	}
}

func (r *Ruling) settle() {
	r.Verdict, r.Counts = OK, OK
	for _, f := range r.Findings {
		if f.Excuse != Ignored {
			r.Verdict = max(r.Verdict, f.Verdict)
		}
		r.Counts = max(r.Counts, f.Counts())
	}
}

// Outcome is a whole run, judged.
type Outcome struct {
	Kernels []*corpus.Kernel
	// Rulings are in the order of the results that they came from.
	Rulings []Ruling
	// Verdict is the worst that any ruling counts as.
	Verdict Verdict
	FailOn  Verdict
	// Notes tell of ignores, groups and baseline entries that are stale.
	Notes []string

	// LeftOut and Remarks are the LeftOut and Notes of a [Report].
	LeftOut []LeftOut
	Remarks []Note
	// Layouts are those of the mirrors that differ from a kernel's struct.
	Layouts []*Layout
	// HasObjects says that eBPF objects were checked.
	HasObjects bool
	// Inputs are the paths and selectors that the run was read from.
	Inputs []string

	set *corpus.Set
}

// Passed reports whether nothing counts as FailOn or worse.
func (o *Outcome) Passed() bool { return o.Verdict < o.FailOn }

// Judge applies the policy to the results of a run on these kernels: ignores
// first, then groups, then the baseline. It does not change the results.
func (p *Policy) Judge(kernels []*corpus.Kernel, results []Result) *Outcome {
	o := &Outcome{Kernels: kernels, Rulings: rulingsOf(results), FailOn: cmp.Or(p.FailOn, Unknown)}
	var deadEnds []deadEnd
	if len(p.Ignores)+len(p.Groups) > 0 {
		index := newSubjectIndex(p.Dir, o.Rulings)
		for i := range p.Ignores {
			o.note(p.applyIgnore(&p.Ignores[i], index))
		}
		deadEnds = p.applyGroups(o, index)
	}
	if p.Baseline != nil {
		o.note(p.Baseline.apply(o))
	}
	for i := range o.Rulings {
		r := &o.Rulings[i]
		for j := range r.Findings {
			if f := &r.Findings[j]; f.Excuse == NoExcuse && (f.Feature != "" || r.Optional && f.Verdict > Warn) {
				f.Excuse, f.Reason = Optional, f.Feature
			}
		}
	}
	markDeadEnds(deadEnds)
	o.settle()
	return o
}

func rulingsOf(results []Result) []Ruling {
	rulings := make([]Ruling, len(results))
	for i, r := range results {
		findings := make([]Judged, len(r.Findings))
		for j, f := range r.Findings {
			findings[j].Finding = f
		}
		rulings[i] = Ruling{
			Object: r.Object, Program: r.Program, Section: r.Section,
			Kernel: r.Kernel, Findings: findings, Optional: r.Optional,
		}
	}
	return rulings
}

func (o *Outcome) settle() {
	o.Verdict = OK
	for i := range o.Rulings {
		o.Rulings[i].settle()
		o.Verdict = max(o.Verdict, o.Rulings[i].Counts)
	}
}

func (o *Outcome) note(text string) {
	if text != "" {
		o.Notes = append(o.Notes, text)
	}
}

// subject is what is checked on each kernel: a program, a requirement or a mirror.
type subject struct{ object, program string }

func (r *Ruling) subject() subject { return subject{r.Object, r.Program} }

// isProgram tells a program from a requirement, which has no object, and from a mirror, whose text has a colon.
func (s subject) isProgram() bool { return s.object != "" && !strings.Contains(s.program, ":") }
