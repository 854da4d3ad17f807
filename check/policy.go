package check

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/csource/mirror"
	"github.com/depcheck/depcheck/internal/settings"
)

// policy says which findings count against a run. The zero policy counts them
// all, and fails on [Unknown] or worse.
type policy struct {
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

// Outcome is a whole run, after its ignores, groups and baseline.
type Outcome struct {
	// Report's notes also tell of ignores, groups and baseline entries that are stale.
	Report
	Kernels []*corpus.Kernel
	// Verdict is the worst that any result counts as.
	Verdict Verdict
	FailOn  Verdict
	// Layouts are those of the mirrors that differ from a kernel's struct.
	Layouts []*mirror.Layout
	// HasObjects says that eBPF objects were checked.
	HasObjects bool
	// Inputs are the paths and selectors that the run was read from.
	Inputs []string

	set *corpus.Set
}

// Passed reports whether nothing counts as FailOn or worse.
func (o *Outcome) Passed() bool { return o.Verdict < o.FailOn }

// judge applies the policy to the results of a run on these kernels: ignores
// first, then groups, then the baseline. It does not change the results.
func (p *policy) judge(kernels []*corpus.Kernel, results []Result) *Outcome {
	o := &Outcome{Kernels: kernels, Report: Report{Results: slices.Clone(results)}, FailOn: cmp.Or(p.FailOn, Unknown)}
	for i := range o.Results {
		o.Results[i].Findings = slices.Clone(o.Results[i].Findings)
	}
	var deadEnds []deadEnd
	if len(p.Ignores)+len(p.Groups) > 0 {
		index := newSubjectIndex(p.Dir, o.Results)
		for i := range p.Ignores {
			o.note(p.applyIgnore(&p.Ignores[i], index))
		}
		deadEnds = p.applyGroups(o, index)
	}
	if p.Baseline != nil {
		o.note(p.Baseline.apply(o))
	}
	for i := range o.Results {
		r := &o.Results[i]
		for j := range r.Findings {
			if f := &r.Findings[j]; f.Excuse == "" && (f.Feature != "" || r.Optional && f.Verdict > Warn) {
				f.Excuse, f.Reason = settings.Optional, f.Feature
			}
		}
	}
	markDeadEnds(deadEnds)
	o.settle()
	return o
}

func (o *Outcome) settle() {
	for i := range o.Results {
		r := &o.Results[i]
		r.Verdict, r.Counts = OK, OK
		for _, f := range r.Findings {
			if r.Counts = max(r.Counts, f.Counts()); f.Excuse != settings.Ignored {
				r.Verdict = max(r.Verdict, f.Verdict)
			}
		}
		o.Verdict = max(o.Verdict, r.Counts)
	}
}

func (o *Outcome) note(text string) {
	if text != "" {
		o.Notes = append(o.Notes, Note{Message: text})
	}
}

// subject is what is checked on each kernel: a program, a requirement or a mirror.
type subject struct{ object, program string }

func (r *Result) subject() subject { return subject{r.Object, r.Program} }

// isProgram tells a program from a requirement, which has no object, and from a mirror, whose text has a colon.
func (s subject) isProgram() bool { return s.object != "" && !strings.Contains(s.program, ":") }
