package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/corpus"
)

const (
	ruleRequireMissing   RuleID = "require-missing"
	ruleRequireUnknown   RuleID = "require-unknown"
	ruleRequireType      RuleID = "require-type"
	ruleRequireSize      RuleID = "require-size"
	ruleRequireOffset    RuleID = "require-offset"
	ruleRequireValue     RuleID = "require-value"
	ruleRequireModule    RuleID = "require-module"
	ruleRequireSuffixed  RuleID = "require-suffixed"
	ruleRequireAmbiguous RuleID = "require-ambiguous"
)

var requirementRules = []Rule{
	{ruleRequireMissing, Fail, "the kernel lacks a required symbol, field, enumerator or parameter"},
	{ruleRequireUnknown, Unknown, "the kernel came without what would confirm a requirement"},
	{ruleRequireType, Fail, "a required symbol has another type"},
	{ruleRequireSize, Misread, "a required symbol has another size"},
	{ruleRequireOffset, Misread, "a required field or parameter is in another place"},
	{ruleRequireValue, Fail, "a required enumerator or config option has another value"},
	{ruleRequireModule, Warn, "a required function or tracepoint is there only while a module is loaded"},
	{ruleRequireSuffixed, Warn, "a required function has no symbol of exactly its name"},
	{ruleRequireAmbiguous, Warn, "a requirement holds for only some of the kernel's symbols of that name"},
}

const (
	nextWholeKernel = "check against the kernel's package, with its modules, symbols and config"
	nextNamesake    = "make sure that this is the one that you use"
	nextDoWithout   = "stop relying on it there, or leave these kernels out"
	nextAdapt       = "adapt the code that relies on it, then the requirement"
)

// Requirements judges each requirement on each kernel of the set. A named set
// or a glob requires all that it stands for. A name of several kinds, such as a
// struct and a function, is satisfied by any of them.
func Requirements(requirements []Requirement, set *corpus.Set, sets corpus.NamedSets) (*Report, error) {
	report := &Report{}
	for _, r := range requirements {
		j := requirementJudge{Requirement: r, set: set, sets: sets.WithBuiltin(), expanded: map[string]bool{}}
		if err := j.expand(r.symbol, r.query); err != nil {
			return nil, fmt.Errorf("requirement %q: %w", r.text, err)
		}
		for _, k := range set.Kernels {
			findings, err := j.judge(k)
			if err != nil {
				return nil, err
			}
			report.Results = append(report.Results, Result{Program: r.text, Kernel: k, Verdict: worstOf(findings), Findings: findings})
		}
	}
	return report, nil
}

type requirementJudge struct {
	Requirement
	set      *corpus.Set
	sets     corpus.NamedSets
	expanded map[string]bool // named sets
	needs    []need
}

// need is one name that must be there, as any one of its symbols.
type need struct {
	name, path string
	symbols    []corpus.Symbol
	// hint is set if no kernel is known to have the name.
	hint string
}

func (n need) String() string { return strings.TrimSuffix(n.name+"."+n.path, ".") }

// expand opens named sets itself, since a member that no kernel has must not drop out.
func (j *requirementJudge) expand(text string, q corpus.Query) error {
	members, isSet := j.sets[strings.TrimSpace(text)]
	if !isSet {
		return j.addNeeds(text, q)
	}
	if j.expanded[text] {
		return nil
	}
	j.expanded[text] = true
	for _, member := range members {
		q, err := corpus.ParseQuery(member)
		if err == nil {
			err = j.expand(member, q)
		}
		if err != nil {
			return fmt.Errorf("set %s: %w", text, err)
		}
	}
	if len(j.needs) == 0 {
		return fmt.Errorf("set %s names no symbol", text)
	}
	return nil
}

func (j *requirementJudge) addNeeds(text string, q corpus.Query) error {
	if q.Kinds == corpus.KindsOf(corpus.Config) {
		text = corpus.Symbol{Kind: corpus.Config, Name: q.Name}.String()
	}
	targets, _, err := j.set.Expand([]string{text}, nil)
	for i, t := range targets {
		if i == 0 || t.Name != targets[i-1].Name {
			j.needs = append(j.needs, need{name: t.Name, path: t.Path})
		}
		last := &j.needs[len(j.needs)-1]
		last.symbols = append(last.symbols, t.Symbol)
	}
	if len(targets) > 0 || err != nil {
		return err
	}
	n := need{name: q.Name, path: q.Path, hint: spellingHint(j.set, text, j.sets)}
	for _, kind := range []corpus.Kind{corpus.Struct, corpus.Func} {
		if q.Kinds.Has(kind) && !q.IsGlob() && (kind == corpus.Struct || q.Path == "") {
			n.symbols = append(n.symbols, corpus.Symbol{Kind: kind, Name: q.Name})
		}
	}
	j.needs = append(j.needs, n)
	return nil
}

func spellingHint(set *corpus.Set, text string, sets corpus.NamedSets) string {
	if near := set.Suggest(text, sets); len(near) > 0 {
		return "did you mean " + near[0] + "?"
	}
	return "check the spelling: no kernel at hand has it"
}

func (j *requirementJudge) judge(k *corpus.Kernel) ([]Finding, error) {
	var all []Finding
	for _, n := range j.needs {
		findings, err := j.judgeNeed(k, n)
		if err != nil {
			return nil, err
		}
		for _, f := range findings {
			f.Symbol, f.File, f.Line = n.String(), j.File, j.Line
			all = append(all, f)
		}
	}
	return all, nil
}

// judgeNeed takes the best of the kinds that the kernel has. A kind that it may
// have decides only if none is there, or none has the member in question.
func (j *requirementJudge) judgeNeed(k *corpus.Kernel, n need) ([]Finding, error) {
	var best []Finding
	present, missing := false, corpus.Answer{Status: corpus.Absent}
	var subject corpus.Symbol
	for _, sym := range n.symbols {
		a, err := j.set.Answer(k, sym)
		if err != nil {
			return nil, err
		}
		if a.Status != corpus.Present {
			if missing.Status != corpus.Unknown {
				missing, subject = a, sym
			}
			continue
		}
		findings, err := j.judgePresent(k, corpus.Target{Symbol: sym, Path: n.path}, a)
		if err != nil {
			return nil, err
		}
		if !present || compareFindings(findings, best) < 0 {
			best, present = findings, true
		}
	}
	lacksMember := len(best) > 0 && best[0].Rule == ruleRequireMissing
	switch {
	case present && (!lacksMember || missing.Status != corpus.Unknown):
		return best, nil
	case missing.Status == corpus.Unknown:
		return []Finding{{Rule: ruleRequireUnknown, Verdict: Unknown, Subject: subject, Message: uncertainty(n.name, missing), Next: cmp.Or(n.hint, nextWholeKernel)}}, nil
	case subject.Kind == corpus.Config && j.value != nil && strings.EqualFold(*j.value, "n"):
		return nil, nil
	}
	next := cmp.Or(n.hint, nextDoWithout)
	return []Finding{{Rule: ruleRequireMissing, Verdict: Fail, Subject: subject, Message: absence(n.name, missing), Next: next}}, nil
}

func (j *requirementJudge) judgePresent(k *corpus.Kernel, t corpus.Target, a corpus.Answer) ([]Finding, error) {
	defs := a.Definitions
	if len(defs) == 0 { // a function that has only a symbol
		defs = a.Symbols[:1]
	}
	each := make([][]Finding, len(defs))
	for i, d := range defs {
		p := probe{Requirement: &j.Requirement, kernel: k, target: t}
		if p.examine(d); p.err != nil {
			return nil, p.err
		}
		each[i] = p.findings
	}
	best, doubt := bestNamesake(defs, each)
	p := probe{kernel: k, target: t, findings: each[best]}
	if doubt != "" {
		p.add(ruleRequireAmbiguous, Warn, nextNamesake, "%s", doubt)
	}
	p.examineCode(defs[best], a)
	return p.findings, nil
}

// bestNamesake picks the definition with the mildest findings. If that passes
// and another does not, it also returns a message that says so.
func bestNamesake(defs []*corpus.Definition, each [][]Finding) (best int, doubt string) {
	for i := range each {
		if compareFindings(each[i], each[best]) < 0 {
			best = i
		}
	}
	worse := slices.IndexFunc(each, func(findings []Finding) bool { return worstOf(findings) > Warn })
	if worse < 0 || worstOf(each[best]) > Warn {
		return best, ""
	}
	return best, fmt.Sprintf("the kernel has several of this name: one in %s fits, and one in %s does not",
		holdersOf(defs[best]), holdersOf(defs[worse]))
}

func holdersOf(d *corpus.Definition) string {
	const most = 3
	if len(d.Modules) > most {
		return strings.Join(d.Modules[:most], ", ") + " and others"
	}
	return cmp.Or(strings.Join(d.Modules, ", "), corpus.Vmlinux)
}

func worstOf(findings []Finding) Verdict {
	worst := OK
	for _, f := range findings {
		worst = max(worst, f.Verdict)
	}
	return worst
}

func compareFindings(a, b []Finding) int {
	return cmp.Or(cmp.Compare(worstOf(a), worstOf(b)), cmp.Compare(len(a), len(b)))
}

func absence(name string, a corpus.Answer) string {
	if a.Reason != corpus.NoReason {
		return fmt.Sprintf("the kernel has no %s (%s)", name, a.Reason)
	}
	return "the kernel has no " + name
}

func uncertainty(name string, a corpus.Answer) string {
	return fmt.Sprintf("cannot tell whether the kernel has %s: %s", name, a.Reason)
}
