package check

import (
	"fmt"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/core"
)

// binding is what one kernel offers one object: all that must be looked up.
type binding struct {
	*host
	roots    []boundRoot   // by position in the plan
	externs  []boundExtern // likewise
	programs []attachment  // likewise
	// unbuilt are the helpers that the kernel lists but was built without.
	unbuilt []int64
	// common are the findings that keep the whole object from loading.
	common []Finding
	// modular says that a root or an extern is in a module.
	modular bool
}

// boundRoot is the kernel's candidates for a root and, once resolved, their answers.
type boundRoot struct {
	corpus.Answer
	results []core.Result
}

func (p *plan) bind(h *host) *binding {
	b := &binding{host: h, roots: make([]boundRoot, len(p.roots))}
	for i, r := range p.roots {
		if symbol, ok := symbolOf(r.t); ok && r.asksKernel() {
			b.roots[i].Answer = h.find(symbol.Kind, symbol.Name)
			b.modular = b.modular || inModule(b.roots[i].Answer)
		} else {
			self := &corpus.Definition{Type: r.t, Modules: []string{corpus.Vmlinux}}
			b.roots[i].Answer = corpus.Answer{Status: corpus.Present, Definitions: []*corpus.Definition{self}}
		}
	}
	b.common = p.needsOfObject(h)
	for i, e := range p.Externs {
		bound := h.bindExtern(e, p.Order)
		if bound.always.Verdict != OK {
			b.common = append(b.common, p.locateUse(bound.always, bpfobj.RefExtern, i))
		}
		b.externs, b.modular = append(b.externs, bound), b.modular || bound.module != ""
	}
	for _, id := range p.helpers {
		// Before 5.8 bpf_probe_read was built everywhere.
		if option := helperOption(bpfobj.HelperName(id)); option != "" && h.without(option) &&
			(option == "BPF_KPROBE_OVERRIDE" || !h.before(5, 8)) {
			b.unbuilt = append(b.unbuilt, id)
		}
	}
	b.programs = make([]attachment, len(p.programs))
	for i, program := range p.programs {
		b.programs[i] = p.attach(h, program)
	}
	return b
}

func (r root) asksKernel() bool {
	for _, relo := range r.relos {
		if relo.Kind != core.LocalID {
			return true
		}
	}
	return false
}

// needsOfObject judges what is created before any program is loaded.
func (p *plan) needsOfObject(h *host) []Finding {
	var findings []Finding
	if h.without("BPF_SYSCALL") {
		findings = append(findings, missingOption("BPF_SYSCALL", "it loads no eBPF at all"))
	}
	if h.helpers == nil || h.mapTypes == nil {
		findings = append(findings, Finding{
			Rule: ruleProgramType, Verdict: Unknown, Symbol: "bpf_func_id",
			Message: "the kernel's types lack the enums that list its helpers, map types and program types",
			Next:    "check against the kernel's whole BTF",
		})
	}
	if !p.HasBTF {
		findings = append(findings, Finding{
			Rule: ruleLimit, Verdict: Warn, Symbol: ".BTF",
			Message: "the object has no BTF, so what it reads of kernel structs could not be checked",
			Next:    "compile with -g, and strip with llvm-strip -g at most",
		})
	}
	for i, m := range p.Maps {
		if f, ok := h.judgeMap(m); ok {
			findings = append(findings, p.locateUse(f, bpfobj.RefMap, i))
		}
	}
	for _, op := range p.Ops {
		if f, _ := h.attachOp(op); op.Program == nil && f.Verdict != OK {
			if op.Optional {
				f.Verdict = Warn
			}
			findings = append(findings, f)
		}
	}
	return findings
}

func (h *host) judgeMap(m bpfobj.Map) (Finding, bool) {
	if m.Undeclared {
		return Finding{
			Rule: ruleMapType, Verdict: Fail, Symbol: m.Name,
			Message: fmt.Sprintf("map %s is in .maps, but the object has no BTF to say what it is", m.Name),
			Next:    "compile with -g",
		}, true
	}
	for _, t := range []uint32{m.Type, m.Inner} {
		if t != 0 && h.mapTypes.lacks(int64(t)) {
			name := mapTypeName(t)
			return Finding{
				Rule: ruleMapType, Verdict: Fail, Symbol: m.Name, Subject: corpus.Symbol{Kind: corpus.Enumerator, Name: name},
				Message: fmt.Sprintf("map %s is a %s, which the kernel lacks; that stops the whole object", m.Name, name),
				Next:    "use another type, or have user space change the map or turn it off before loading",
			}, true
		}
	}
	return Finding{}, false
}

func missingOption(option, effect string) Finding {
	option = "CONFIG_" + option
	return Finding{
		Rule: ruleKernelConfig, Verdict: Fail, Symbol: option, Subject: corpus.Symbol{Kind: corpus.Config, Name: option},
		Message: fmt.Sprintf("the kernel is built without %s, so %s", option, effect),
		Next:    "do without it on this kernel",
	}
}

func needsOwnBTF(what, next string) Finding {
	return Finding{
		Rule: ruleKernelBTF, Verdict: Fail, Symbol: what, Next: next,
		Message: what + " needs BTF in the kernel itself, and this kernel's types come from elsewhere",
	}
}
