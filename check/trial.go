package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	reach "github.com/depcheck/depcheck/internal/bpf/walk"
)

// series is one program on all the kernels of its object. One goroutine judges it.
type series struct {
	*inquiry
	program *programPlan
	index   int // of the program
	first   int // of its results in the report
	walker  *reach.Walker
	trials  []trial
	failure error // of a lookup

	// These remember what is learnt by comparing kernels.
	renames    map[int32]rename
	references map[referenceKey]*trial
	fits       map[reach.Access]bool
}

func newSeries(q *inquiry, index, first int) *series {
	return &series{inquiry: q, program: q.programs[index], index: index, first: first}
}

// trial is one program on one kernel.
type trial struct {
	*series
	*binding
	// runs are nil for the variants that make no difference.
	runs     [variantCount]*reach.Run
	findings []Finding
}

// walk is a trial in one variant.
type walk struct {
	loading
	*reach.Run
	trial *trial
}

func (t *trial) walk(v variant) walk { return walk{loading{t.plan, t.binding, v}, t.runs[v], t} }

func (t *trial) targets() []target { return t.binding.programs[t.index].targets }

func (s *series) judge(ctx context.Context, results []Result) error {
	s.walker = s.graph.Walker(s.program.Func)
	s.renames, s.references, s.fits = map[int32]rename{}, map[referenceKey]*trial{}, map[reach.Access]bool{}
	s.trials = make([]trial, len(s.bindings))
	for i, b := range s.bindings {
		t := &s.trials[i]
		t.series, t.binding = s, b
		for v := range variantCount {
			if l := (loading{s.plan, b, v}); l.matters(t.runs[plain]) {
				t.runs[v] = s.walker.Walk(l, reach.Quick)
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	var distinct [][]Finding
	for i := range s.trials {
		findings := s.trials[i].judge()
		if j := slices.IndexFunc(distinct, func(other []Finding) bool { return slices.Equal(other, findings) }); j >= 0 {
			findings = distinct[j]
		} else {
			const remembered = 16
			distinct = append(distinct[max(len(distinct)-remembered, 0):], findings)
		}
		results[i] = Result{
			Object: s.name, Program: s.program.Name, Section: s.program.Section, Optional: s.program.section.optional,
			Kernel: s.bindings[i].Kernel, Verdict: worstOf(findings), Findings: findings,
		}
	}
	return s.failure
}

func (t *trial) judge() []Finding {
	t.findings = slices.Concat(t.common, t.binding.programs[t.index].findings, t.walk(plain).refusals(t.program.ownSites))
	t.linkedCode()
	fixed := len(t.findings)
	t.walk(plain).judge()
	if t.runs[lastPatch] != nil {
		t.judgeLastPatch(fixed)
	}
	for _, v := range []variant{otherSettings, withoutModules, blindToData} {
		if t.runs[v] != nil {
			t.walk(v).judge()
		}
	}
	if t.runs[plain].Limited {
		t.note(t.locate(Finding{
			Rule: ruleLimit, Verdict: Unknown, Symbol: t.program.Name,
			Message: "the program is too involved to follow in full: all its code counts as reached, and misreads may be missed",
			Next:    "split the program, or compile it with -fno-jump-tables if it has any",
		}, t.program.Start))
	}
	findings := t.findings
	t.findings = nil
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Verdict, a.Verdict), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return slices.Clip(findings)
}

// judge judges all that depends on what is reached.
func (w walk) judge() {
	w.relocations()
	w.calls()
	w.contextAccesses()
	if w.variant != withoutModules && w.variant != blindToData {
		w.fieldReads()
		w.arguments()
		w.recordReads()
	}
}

// judgeLastPatch leaves certain only the findings that hold at both ends of the
// kernel's series. The first few findings do not depend on what is reached.
func (t *trial) judgeLastPatch(fixed int) {
	first := slices.Clone(t.findings[fixed:])
	t.findings = t.findings[:fixed]
	t.walk(lastPatch).judge()
	last := slices.Clone(t.findings[fixed:])
	t.findings = t.findings[:fixed]
	for _, f := range slices.Concat(first, last) {
		if !slices.Contains(first, f) || !slices.Contains(last, f) {
			f.Verdict = min(f.Verdict, Unknown)
			f.Message += "; whether that is reached depends on the kernel's patch level, which its files do not tell"
		}
		t.note(f)
	}
}

func (t *trial) note(f Finding) {
	if !t.full(f) && !slices.Contains(t.findings, f) {
		t.findings = append(t.findings, f)
	}
}

// maxFindings is how many findings a program gets on one kernel before only a worse one is added.
const maxFindings = 200

func (t *trial) full(f Finding) bool {
	return len(t.findings) >= maxFindings && f.Verdict <= worstOf(t.findings)
}

// linkedCode judges what the kernel objects to before it follows any path.
func (t *trial) linkedCode() {
	if calls := t.program.indirect; len(calls) > 0 {
		t.note(t.locate(Finding{
			Rule: ruleInstruction, Verdict: Fail, Symbol: "indirect calls",
			Message: "the program calls through a register, as code that was not optimised does, and kernels refuse that",
			Next:    "compile with -O2",
		}, calls[0]))
	}
	for f, uses := range t.program.features {
		if len(uses) > 0 && t.lacks[f] && !features[f].whenReached {
			t.note(t.locate(feature(f).finding(ruleInstruction), uses[0]))
		}
	}
	for _, at := range t.program.externs {
		if f := t.externs[t.Code[at].Target].linked; f.Verdict != OK {
			t.note(t.locateUse(f, bpfobj.RefExtern, int(t.Code[at].Target)))
		}
		if f := t.externs[t.Code[at].Target].addressed; f.Verdict != OK && t.Code[at].Wide() {
			t.note(t.locate(f, at))
		}
	}
}

// calls judges the helpers, kfuncs, ksyms and instructions that are reached.
func (w walk) calls() {
	program := w.trial.program
	for _, at := range program.helpers {
		if !w.Reached(at) {
			continue
		}
		id := w.loadedHelper(w.Code[at].Imm)
		if lacks := w.host.helpers.lacks(id); lacks || slices.Contains(w.unbuilt, id) {
			w.report(helperFinding(id, lacks), at)
		} else if f := w.offersHelper(program.section, id); f.Verdict != OK {
			w.report(f, at)
		}
	}
	for _, at := range program.externs {
		if w.Code[at].Calls() && w.Reached(at) {
			w.followed(int(w.Code[at].Target), at)
		}
	}
	for _, null := range w.Nulls {
		w.followed(null.Extern, null.At)
	}
	for f, uses := range program.features {
		if !w.lacks[f] || !features[f].whenReached {
			continue
		}
		if i := slices.IndexFunc(uses, w.Reached); i >= 0 {
			w.report(feature(f).finding(ruleInstruction), uses[i])
		}
	}
}

// poison is the helper that loaders call in place of a relocation that fails.
// Programs call it too, to refuse a kernel that none of their branches fits.
const poison = 0xbad2310

func helperFinding(id int64, lacks bool) Finding {
	name := bpfobj.HelperName(id)
	if id == poison {
		return Finding{
			Rule: ruleHelper, Verdict: Fail, Symbol: name,
			Message: "the program comes to a call that its author made invalid, as bpf_core_unreachable is",
			Next:    "add a branch for this kernel to the tests that lead there",
		}
	}
	if !lacks {
		return missingOption(helperOption(name), "it has no "+name)
	}
	f := Finding{Rule: ruleHelper, Verdict: Fail, Symbol: name, Message: "the kernel has no " + name}
	if bpfobj.KnownHelper(id) {
		f.Subject = corpus.Symbol{Kind: corpus.Enumerator, Name: "BPF_FUNC_" + name[len("bpf_"):]}
		f.Next = "guard the call with bpf_core_enum_value_exists(enum bpf_func_id, " + f.Subject.Name + ")"
	}
	return f
}

// followed judges a call of a kfunc, or a read through a ksym.
func (w walk) followed(extern, at int) {
	e, bound := w.Externs[extern], &w.externs[extern]
	switch {
	case w.variant == withoutModules && bound.module != "" && e.Weak && e.Type != nil:
		rule, kind := ruleKsym, corpus.Var
		if e.Kind == bpfobj.Kfunc {
			rule, kind = ruleKfunc, corpus.Kfunc
		}
		w.report(externInModule(rule, corpus.Symbol{Kind: kind, Name: e.Name}, bound.module), at)
	case bound.followed.Verdict == Unknown && w.guardedBy(at, func(in reach.Input) bool {
		return in.Kind == reach.Address && int(in.Index) == extern
	}): // it is called only if it is there
	case bound.followed.Verdict != OK:
		w.report(bound.followed, at)
	}
}

func (w walk) guardedBy(at int, guard func(reach.Input) bool) bool {
	for a := w.Assumed(at); a != nil; a = a.Before {
		if guard(a.Input) {
			return true
		}
	}
	return false
}

// report notes a finding that holds if an instruction is reached, as the quick walk says it is.
func (w walk) report(f Finding, at int) { w.reportAt(f, at, at) }

// reportAt is like report, for a finding that stands at the line of another instruction.
func (w walk) reportAt(f Finding, at, line int) {
	t := w.trial
	f = w.locate(f, line)
	if w.variant != plain && w.variant != lastPatch && slices.ContainsFunc(t.findings, func(g Finding) bool {
		return g.Rule == f.Rule && g.Symbol == f.Symbol && (g.Line == f.Line || f.Rule == ruleInstruction)
	}) {
		return
	}
	if !t.walker.Walk(w.loading, reach.Thorough).Reached(at) {
		return
	}
	if worst, condition := w.condition(at); condition != "" && f.Rule != ruleTypeInModule {
		if w.variant == blindToData && f.Verdict != Fail {
			return
		}
		f.Verdict, f.Message = min(f.Verdict, worst), f.Message+"; "+condition
		if name := w.decidingSetting(at); name != "" {
			f.Next = fmt.Sprintf("have user space leave %s alone on this kernel, and say so with --set; or %s", name, f.Next)
		}
	}
	t.note(f)
}

// condition says what it takes, beyond the kernel, for an instruction to be
// reached, and the worst verdict that can then be given.
func (w walk) condition(at int) (Verdict, string) {
	switch {
	case w.variant == otherSettings:
		return Warn, "that is reached only if " + cmp.Or(w.decidingSetting(at), "a .rodata variable") + " is given another value"
	case w.variant == withoutModules && w.trial.runs[plain].Reached(at):
		return Warn, ""
	case w.variant == withoutModules:
		return Warn, "that is reached only while a module is not loaded"
	case w.variant == blindToData:
		return Unknown, "its guard is in .rodata or .kconfig, which verifiers before 5.5 do not take for constant unless that was backported"
	case w.Limited:
		return Unknown, "the program was too involved to tell whether that is reached"
	case w.Assumed(at) != nil:
		return Unknown, "whether that is reached depends on " + w.doubtAbout(w.Assumed(at).Input)
	}
	return Fail, ""
}

// decidingSetting names the first setting on the way to an instruction that
// sends a branch where the plain load does not go, or "".
func (w walk) decidingSetting(at int) string {
	var name string
	for a := w.Assumed(at); a != nil && w.variant == otherSettings; a = a.Before {
		if v, free := w.setting(a.Input); free && (name == "" || !w.trial.runs[plain].Reached(a.To)) {
			name = v.Name
		}
	}
	return name
}
