package check

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/diff"
	"github.com/depcheck/depcheck/internal/bpf/core"
	reach "github.com/depcheck/depcheck/internal/bpf/walk"
)

// relocate resolves each root once for each distinct list of candidates.
func (q *inquiry) relocate() {
	var key []byte
	for i, root := range q.roots {
		resolved := map[string][]core.Result{}
		for _, b := range q.bindings {
			bound := &b.roots[i]
			key = key[:0]
			for _, d := range bound.Definitions {
				key = binary.LittleEndian.AppendUint64(key, uint64(d.Type.ID()))
			}
			if bound.results = resolved[string(key)]; bound.results != nil {
				continue
			}
			candidates := make([]*btfscan.Type, len(bound.Definitions))
			for j, d := range bound.Definitions {
				candidates[j] = d.Type
			}
			bound.results = core.Resolve(root.relos, candidates, b.BigEndian)
			resolved[string(key)] = bound.results
		}
	}
	for _, b := range q.bindings {
		b.common = append(b.common, loading{q.plan, b, plain}.refusals(q.shared)...)
	}
}

func relocationFinding(rule RuleID, relo *core.Relo, message, next string) Finding {
	subject, _ := symbolOf(relo.Root)
	return Finding{Rule: rule, Verdict: Fail, Symbol: relo.String(), Subject: subject, Message: message, Next: next}
}

// refusals judges the relocations at which libbpf gives up, reached or not.
func (l loading) refusals(sites []int) []Finding {
	var findings []Finding
	for _, site := range sites {
		if f, ok := l.refusal(site); ok && len(findings) < maxFindings {
			if f = l.locate(f, l.lineOf(l.relo(site), site)); !slices.Contains(findings, f) {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

func (l loading) refusal(site int) (Finding, bool) {
	relo, result := l.relo(site), l.resultAt(site)
	if result.Ambiguous {
		f := relocationFinding(ruleAmbiguous, relo,
			fmt.Sprintf("the kernel has several types named %s, and %s", relo.Name(), strings.ReplaceAll(result.Refusal, "it is", relo.String()+" is")),
			"first use a field that only the intended type has: libbpf then drops the others")
		if root := l.rootAt(site); inModule(root.Answer) {
			f.Verdict, f.Message = Warn, f.Message+"; they are in "+modulesOf(root.Definitions)+", so it depends on which are loaded"
		}
		return f, true
	}
	why := result.Refusal
	switch l.patch(site) {
	case core.TooFar:
		why = "its offset does not fit in a load or store"
	case core.Partial:
		why = fmt.Sprintf("a %d-byte load or store of it cannot be resized for the kernel's %s", l.Code[site].Size(), result.Field.Type)
	default:
	}
	if why == "" {
		return Finding{}, false
	}
	return relocationFinding(ruleRelocation, relo, fmt.Sprintf("libbpf cannot relocate %s, even in dead code: %s", relo, why),
		"give the type a name, or read the field with bpf_core_read"), true
}

// patch says what libbpf makes of a load or store that has a relocation.
func (l loading) patch(site int) core.Patch {
	in, relo, result := l.Code[site], l.relo(site), l.resultAt(site)
	if !in.Memory() || relo.Kind != core.FieldOffset || result.Miss != core.Matched || result.Refusal != "" {
		return core.Kept
	}
	return relo.PatchMemory(result, in.Size())
}

// relocations judges the relocations that are reached.
func (w walk) relocations() {
	for _, site := range w.trial.program.sites {
		if !w.Reached(site) {
			continue
		}
		relo, result := w.relo(site), w.resultAt(site)
		switch {
		case relo.Poisoned(result):
			if f, ok := w.poisoned(site, relo, result); ok {
				w.reportAt(f, site, w.lineOf(relo, w.Applied(site)))
			}
		case w.patch(site) == core.Unsafe:
			w.reportAt(relocationFinding(ruleLoadSize, relo,
				fmt.Sprintf("%s is %s in the program but %s in the kernel, and libbpf resizes only unsigned integers and pointers",
					relo, spellField(relo.Local), spellField(result.Field)),
				"read it with BPF_CORE_READ_BITFIELD, which follows its size and sign"), site, w.lineOf(relo, site))
		}
	}
}

func spellField(f core.Field) string {
	if f.BitSize != 0 {
		return fmt.Sprintf("a %d-bit field", f.BitSize)
	}
	if f.Type.Kind == btfscan.Typedef && isScalar(f.Type) && f.Type.Size > 0 && !strings.ContainsAny(f.Type.Name, "8642") {
		return fmt.Sprintf("%s (%s)", f.Type, f.Type.Underlying())
	}
	return f.Type.String()
}

// poisoned words a relocation that has no answer.
func (w walk) poisoned(site int, relo *core.Relo, result *core.Result) (Finding, bool) {
	root := w.rootAt(site)
	guard := "guard it with bpf_core_field_exists"
	if relo.Kind.OfValue() {
		guard = "guard it with bpf_core_enum_value_exists"
	}
	f := relocationFinding(ruleFieldMissing, relo, "", guard)
	what := fmt.Sprintf("%s %s", relo.Root.Kind, relo.Name())
	switch {
	case w.variant == withoutModules && inModule(root.Answer):
		f.Rule, f.Verdict, f.Symbol = ruleTypeInModule, Warn, relo.Name()
		f.Message, f.Next = what+" is in "+modulesOf(root.Definitions), "load the module first, or "+guard
		return w.once(f)
	case root.Status == corpus.Unknown && w.guardedBy(site, func(in reach.Input) bool {
		return in.Kind == reach.Relo && w.Relos[in.Index].Name() == relo.Name()
	}):
		f.Rule, f.Verdict, f.Symbol = ruleTypeInModule, Warn, relo.Name()
		f.Message = "the use of " + what + " is guarded, but could not be checked: " + root.Reason.String()
		f.Next = "check against the kernel's packages"
		return w.once(f)
	case result.Miss == core.NoType:
		lack := missing(ruleTypeMissing, f.Subject, what, root.Answer)
		f.Rule, f.Verdict, f.Message = lack.Rule, lack.Verdict, lack.Message
		if lack.Next != "" {
			f.Next = lack.Next + ", or " + guard
		}
	case relo.Kind.OfValue():
		f.Rule, f.Message = ruleValueMissing, fmt.Sprintf("%s has no %s", what, relo)
	case result.Miss == core.OtherType:
		f.Rule, f.Symbol = ruleFieldType, relo.Spell(result.Step+1)
		f.Message = fmt.Sprintf("%s is %s in the program but %s in the kernel, which CO-RE does not match",
			f.Symbol, relo.Path[result.Step].Type, result.Field.Type)
		f.Next = fmt.Sprintf("declare a flavour such as %s___new with the kernel's type, and choose with bpf_core_field_exists", relo.Name())
	case relo.Path[result.Step].Name == "":
		f.Message = fmt.Sprintf("%s is %s, which has no element %d", relo.Spell(result.Step), result.Parent, relo.Path[result.Step].Index)
	default:
		f.Symbol = relo.Spell(result.Step + 1)
		f.Message = fmt.Sprintf("%s has no field %s", strings.Replace(what, relo.Name(), relo.Spell(result.Step), 1), relo.Path[result.Step].Name)
		if hint := w.trial.renamed(site, result); hint != "" {
			f.Next = hint + "; " + guard
		}
	}
	return f, true
}

// once passes a finding that the trial does not have yet for any line.
func (w walk) once(f Finding) (Finding, bool) {
	return f, !slices.ContainsFunc(w.trial.findings, func(g Finding) bool { return g.Rule == f.Rule && g.Symbol == f.Symbol })
}

// rename is what a field is called on the kernels that lack it, as far as the selected ones show.
type rename struct{ name, hint string }

// renamed says what became of a field that is missing, or "".
func (t *trial) renamed(site int, result *core.Result) string {
	index := t.Code[site].Relo - 1
	r, ok := t.renames[index]
	if !ok {
		r = t.findRename(site)
		t.renames[index] = r
	}
	if _, ok := result.Parent.Field(r.name); ok {
		return r.hint
	}
	// Kernels hide a field from casual use by giving it underscores.
	bare := strings.Trim(t.relo(site).Path[result.Step].Name, "_")
	for _, m := range result.Parent.Fields() {
		if strings.Trim(m.Name, "_") == bare {
			return "it is called " + m.Name + " here"
		}
	}
	return ""
}

// findRename compares the neighbours of which one has the field and the next lacks it.
func (s *series) findRename(site int) rename {
	relo := s.relo(site)
	for i := 1; i < len(s.trials); i++ {
		older, newer := s.trials[i-1].walk(plain), s.trials[i].walk(plain)
		has, lacks := older, newer
		if has.resultAt(site).Miss != core.Matched {
			has, lacks = newer, older
		}
		miss := lacks.resultAt(site)
		if has.resultAt(site).Miss != core.Matched || miss.Miss != core.NoMember {
			continue
		}
		parent := follow(has.rootAt(site).Definitions[0].Type, relo.Path[1:miss.Step])
		if parent == nil {
			continue
		}
		if m, ok := diff.Renamed(parent, miss.Parent, relo.Path[miss.Step].Name); ok {
			if has.binding == older.binding && older.Version.Series() != newer.Version.Series() {
				return rename{m.Name, fmt.Sprintf("renamed to %s from %s", m.Name, newer.Version)}
			}
			return rename{m.Name, "it is called " + m.Name + " here"}
		}
	}
	return rename{}
}

// follow returns the type at the end of a path, or nil.
func follow(t *btfscan.Type, path []core.Step) *btfscan.Type {
	for _, step := range path {
		if m, ok := t.Field(step.Name); ok {
			t = m.Type
		} else if t.Underlying().Kind == btfscan.Array {
			t = t.Underlying().Elem
		} else {
			return nil
		}
	}
	return t
}
