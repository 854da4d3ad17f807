package check

import (
	"fmt"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
)

const nextOtherTarget = "attach to something that this kernel has"

// attachment is how a program attaches on one kernel.
type attachment struct {
	findings []Finding
	// targets are those of the program's plan, in order.
	targets []target
}

// target is what a program is handed where it attaches. A type is nil if it is not known.
type target struct {
	subject   corpus.Symbol
	prototype *btfscan.Type
	record    *btfscan.Type
}

func (p *plan) attach(h *host, program *programPlan) attachment {
	var a attachment
	noteAt := func(at int, f Finding) {
		if f.Verdict != OK {
			a.findings = append(a.findings, p.locate(f, at))
		}
	}
	note := func(f Finding) { noteAt(program.Start, f) }
	s := program.section
	// Without the program type, nothing more is worth saying of its target.
	if noteAt(program.firstOfKind, h.supports(s)); len(a.findings) > 0 || s.hook == hookNone {
		return a
	}
	noteAt(program.firstOfKind, h.prepared(s))
	noteAt(program.firstOfKind, h.unlisted(s))
	if s.hook == hookOps {
		for _, op := range p.Ops {
			if op.Program == program.Func {
				f, t := h.attachOp(op)
				a.targets = append(a.targets, t)
				note(f)
			}
		}
		return a
	}
	if len(program.targets) == 0 && (s.hook.typed() || !program.configured && !program.TailCalled) {
		note(unsetTarget(program, "the section names no target"))
	}
	for _, name := range program.targets {
		f, t := h.attachTo(s, strings.TrimPrefix(strings.TrimSpace(name), s.head+"/"))
		if f.Verdict > Warn && (name == "dummy" || strings.HasPrefix(name, "dummy_")) && !program.configured {
			f = unsetTarget(program, name+" is a placeholder")
		}
		if f.Next == nextOtherTarget && !program.configured {
			f.Next += "; if user space picks the target, list it under attach in depcheck.yaml"
			if program.TailCalled && !s.hook.typed() {
				f.Verdict, f.Message = Warn, f.Message+", which matters only if this tail-called program is also attached"
			}
		}
		a.targets = append(a.targets, t)
		note(f)
	}
	return a
}

func unsetTarget(program *programPlan, why string) Finding {
	return Finding{
		Rule: ruleTargetUnset, Verdict: Warn, Symbol: program.Name,
		Message: why + ", so whether the program attaches was not checked",
		Next:    "list its targets under attach in depcheck.yaml",
	}
}

// supports judges whether the kernel has the kind of program at all.
func (h *host) supports(s section) Finding {
	if s.name == "" {
		return Finding{
			Rule: ruleProgramType, Verdict: Warn, Symbol: s.head,
			Message: "the section's name gives no program type, so neither that nor a target was checked",
			Next:    "name the section as libbpf does, unless user space sets the type",
		}
	}
	for _, name := range []string{"BPF_PROG_TYPE_" + s.program, "BPF_" + s.attach} {
		if name != "BPF_" && h.helpers != nil && !h.shows(name) {
			return Finding{
				Rule: ruleProgramType, Verdict: Fail, Symbol: name, Subject: corpus.Symbol{Kind: corpus.Enumerator, Name: name},
				Message: fmt.Sprintf("the kernel has no %s programs: it lacks %s", s.name, name),
				Next:    "fall back on an older kind of program, and put both in a group in depcheck.yaml",
			}
		}
	}
	switch {
	case s.hook.typed() && h.Origin != corpus.OwnBTF:
		return needsOwnBTF(s.name, "fall back on a kprobe or raw_tp, and put both in a group in depcheck.yaml")
	case s.config != "" && h.without(s.config):
		return missingOption(s.config, "it has no "+s.name+" programs")
	case s.sleepable && h.lacks[featureSleepable]:
		return featureSleepable.finding(ruleProgramType)
	case s.sleepable && s.program == "KPROBE" && h.lacks[featureSleepableUprobes]:
		return featureSleepableUprobes.finding(ruleProgramType)
	// Before 6.3, the flag slipped through on tp_btf.
	case s.sleepable && (s.hook == hookTracepoint || s.hook == hookRaw || s.hook == hookTypedRaw && !h.before(6, 3)) && h.before(7, 1):
		return Finding{
			Rule: ruleProgramType, Verdict: Fail, Symbol: s.head,
			Message: "the kernel has no support for sleepable programs on tracepoints", Next: "drop .s from the section",
		}
	case strings.HasSuffix(s.head, ".frags") && h.lacks[featureFragments]:
		return featureFragments.finding(ruleProgramType)
	}
	return Finding{}
}

// prepared judges what a kind of attachment needs of the kernel, whatever its target.
func (h *host) prepared(s section) Finding {
	switch s.hook {
	case hookKprobe, hookSyscall:
		if h.without("KPROBE_EVENTS") && h.without("KPROBE_EVENT") { // its name before 4.11
			return missingOption("KPROBE_EVENTS", "no program can attach to a kprobe")
		}
	case hookEntry, hookExit, hookModify, hookTypedMulti, hookLSM:
		if f := h.trampolines(s); f.Verdict != OK || s.hook != hookLSM {
			return f
		}
		if list, _ := h.config("LSM"); list != "" && !strings.Contains(","+strings.Trim(list, `"`)+",", ",bpf,") {
			return Finding{
				Rule: ruleLSMInactive, Verdict: Warn, Symbol: "CONFIG_LSM", Subject: corpus.Symbol{Kind: corpus.Config, Name: "CONFIG_LSM"},
				Message: "bpf is not in CONFIG_LSM, so the program attaches but never runs unless the boot parameters add it",
				Next:    "boot with bpf in lsm=, and have user space look for it in /sys/kernel/security/lsm",
			}
		}
	default:
	}
	return Finding{}
}

// trampolines judges whether ftrace can call a BPF trampoline.
func (h *host) trampolines(s section) Finding {
	const option = "DYNAMIC_FTRACE_WITH_DIRECT_CALLS"
	// Without ftrace, x86 patches the call in itself; no other architecture can.
	if h.without(option) && (h.Arch != "x86_64" || h.with("DYNAMIC_FTRACE")) {
		f := missingOption(option, "it has no BPF trampolines for "+s.name+" programs")
		f.Next = "fall back on a kprobe, and put both in a group in depcheck.yaml"
		return f
	}
	if !h.Has(corpus.KnowsConfig) && h.Arch != "x86_64" && h.Arch != "unknown" && !h.shows("ftrace_ops.direct_call") {
		return Finding{
			Rule: ruleKernelConfig, Verdict: Unknown, Symbol: "CONFIG_" + option,
			Message: "not every " + h.Arch + " kernel has BPF trampolines, and " + corpus.NeedsConfig.String(),
			Next:    "check against the kernel's package",
		}
	}
	return Finding{}
}

func (h *host) attachTo(s section, name string) (Finding, target) {
	switch s.hook {
	case hookKprobe:
		return h.attachKprobe(name)
	case hookSyscall:
		return h.attachSyscall(name), target{}
	case hookMulti, hookTypedMulti:
		return h.attachMulti(name)
	case hookTracepoint:
		return h.attachEvent(name)
	case hookRaw:
		return h.attachRaw(name)
	case hookTypedRaw:
		return h.attachTypedRaw(name)
	case hookLSM:
		f, t := h.attachStub(corpus.Symbol{Kind: corpus.LSM, Name: name}, "bpf_lsm_"+name, "LSM hook "+name)
		if f.Verdict == OK {
			f = h.offersHook(s, t.subject)
		}
		return f, t
	case hookIter:
		f, _ := h.attachStub(corpus.Symbol{Kind: corpus.Func, Name: "bpf_iter_" + name}, "bpf_iter_"+name, "iterator "+name)
		return f, target{}
	default:
		return h.attachTrampoline(s, name)
	}
}

func about(rule RuleID, verdict Verdict, subject corpus.Symbol, message, next string) Finding {
	return Finding{Rule: rule, Verdict: verdict, Symbol: subject.Name, Subject: subject, Message: message, Next: next}
}

// found is the finding for a target that is there: none, unless it is in a module.
func found(subject corpus.Symbol, defs []*corpus.Definition) Finding {
	if defs[0].InVmlinux() {
		return Finding{}
	}
	return about(ruleTargetInModule, Warn, subject, subject.Name+" is in "+modulesOf(defs), "load the module before attaching")
}

// notFound is the finding for a target that is absent, or not known to be there.
func notFound(subject corpus.Symbol, what string, a corpus.Answer) Finding {
	f := missing(ruleTargetMissing, subject, what, a)
	if f.Verdict == Unknown {
		f.Rule = ruleTargetUnverified
	} else {
		f.Next = nextOtherTarget
	}
	return f
}
