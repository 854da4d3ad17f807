package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/core"
)

// withoutModule drops the "module:" that may come before a function's name.
func withoutModule(name string) string { return name[strings.IndexByte(name, ':')+1:] }

func (h *host) attachKprobe(spec string) (Finding, target) {
	name, offset, _ := strings.Cut(withoutModule(spec), "+")
	t := target{subject: corpus.Symbol{Kind: corpus.Func, Name: name}}
	f := h.probe(t.subject)
	if call, ok := strings.CutPrefix(name, "sys_"); ok && f.Rule == ruleTargetMissing {
		if prefix, wrapped, _ := h.syscallPrefix(); wrapped && h.symbol(prefix+call).Status == corpus.Present {
			f.Next = fmt.Sprintf("use ksyscall/%s; cilium/ebpf finds it as %s, so with that loader list that name under attach in depcheck.yaml", call, prefix+call)
		}
	}
	// Past the first instruction the registers no longer hold the arguments.
	if f.Verdict <= Warn && strings.Trim(offset, "0x") == "" {
		if defs := h.find(corpus.Func, name).Definitions; len(defs) == 1 {
			t.prototype = defs[0].Type
		}
	}
	return f, t
}

// probe judges whether a kprobe can be put on a function.
func (h *host) probe(subject corpus.Symbol) Finding {
	name := subject.Name
	if !h.Has(corpus.KnowsSymbols) {
		return h.probeByType(subject)
	}
	a := h.symbol(name)
	if a.Status != corpus.Present {
		return h.lostFunction(subject, a)
	}
	d := a.Definitions[0]
	refused := func(why string) Finding {
		return about(ruleTargetUntraceable, Fail, subject, name+" "+why, "probe a caller or a tracepoint instead")
	}
	switch {
	case d.Flags&corpus.Code == 0:
		return refused("is data, not a function")
	case h.Has(corpus.KnowsBlacklist) && d.Flags&corpus.Blacklisted != 0:
		return refused("is on the kernel's kprobe blacklist, or is freed after boot")
	case h.untraceable(d) && !h.without("DYNAMIC_FTRACE") && !h.with("KPROBE_EVENTS_ON_NOTRACE") && !h.before(4, 19):
		if !h.Has(corpus.KnowsConfig) {
			return about(ruleTargetUnverified, Unknown, subject,
				name+" has no ftrace hook, so a kprobe takes CONFIG_KPROBE_EVENTS_ON_NOTRACE, and "+corpus.NeedsConfig.String(), nextWholeKernel)
		}
		return refused("has no ftrace hook (it is notrace, __init or inline in its source), and the kernel refuses kprobes there")
	case copies(a.Definitions) > 1:
		f := about(ruleTargetDuplicate, Warn, subject, "several functions are named "+name+", and the probe lands on the first",
			"attach by address, or to a caller")
		// The refusal came in 6.6 and was backported, with this function.
		if !h.before(6, 6) || len(h.inVmlinux(corpus.Ksym, "count_symbols")) > 0 {
			f.Verdict, f.Message = Fail, "several functions are named "+name+", and the kernel refuses to choose"
		}
		return f
	}
	return h.foundFunction(subject, a.Definitions)
}

// foundFunction is the finding for a function against which nothing is known.
func (h *host) foundFunction(subject corpus.Symbol, defs []*corpus.Definition) Finding {
	if f := found(subject, defs); f.Verdict != OK || h.Has(corpus.KnowsSymbols) {
		return f
	}
	return about(ruleTargetUnverified, Warn, subject,
		subject.Name+" is in the kernel's types, but only its symbols can tell that it was not inlined or renamed",
		"check against the kernel's image or package")
}

// unlisted is the finding for programs on functions, if the kernel's source has
// its symbols but does not say which of them can be traced.
func (h *host) unlisted(s section) Finding {
	onFunction := s.program == "KPROBE" || s.hook >= hookEntry && s.hook <= hookTypedMulti
	if !onFunction || !h.Has(corpus.KnowsSymbols) || h.Has(corpus.KnowsTraceable) || h.without("DYNAMIC_FTRACE") {
		return Finding{}
	}
	return Finding{
		Rule: ruleTargetUnverified, Verdict: Warn, Symbol: s.name,
		Message: "the kernel's files do not say which functions can be traced, so a target that exists may yet be refused",
		Next:    "check against the kernel's image or, for the running kernel, as root with tracefs mounted",
	}
}

// untraceable reports whether ftrace is known to have no hook in a function.
// The kernel lets a part that the compiler split off go by its whole.
func (h *host) untraceable(d *corpus.Definition) bool {
	return h.Has(corpus.KnowsTraceable) && d.Flags&(corpus.Traceable|corpus.TraceableAlias) == 0 && !strings.Contains(d.Text, ".")
}

// probeByType judges a function on a kernel whose symbols are not known.
func (h *host) probeByType(subject corpus.Symbol) Finding {
	a := h.find(corpus.Func, subject.Name)
	if a.Status != corpus.Present {
		return notFound(subject, "function "+subject.Name, a)
	}
	return h.foundFunction(subject, a.Definitions)
}

// lostFunction words a function for which there is no symbol of that very name.
func (h *host) lostFunction(subject corpus.Symbol, a corpus.Answer) Finding {
	var suffixed []string
	for _, d := range a.Symbols {
		if d.Flags&corpus.Code != 0 && !strings.Contains(d.Text, ".cold") {
			suffixed = append(suffixed, d.Text)
		}
	}
	if len(suffixed) == 0 {
		return notFound(subject, "function "+subject.Name, a)
	}
	slices.Sort(suffixed)
	return about(ruleTargetSuffixed, Fail, subject,
		fmt.Sprintf("the compiler left %s only as %s", subject.Name, strings.Join(slices.Compact(suffixed), " and ")),
		"have user space look the name up in kallsyms, and mind that the arguments may differ")
}

func (h *host) attachSyscall(name string) Finding {
	subject := corpus.Symbol{Kind: corpus.Syscall, Name: name}
	prefix, _, known := h.syscallPrefix()
	if !known {
		return notFound(subject, "entry for the system call "+name, corpus.Answer{Reason: corpus.NeedsSymbols})
	}
	f := h.probe(corpus.Symbol{Kind: corpus.Func, Name: prefix + name})
	f.Symbol, f.Subject = name, subject
	return f
}

func (h *host) attachMulti(pattern string) (Finding, target) {
	pattern = withoutModule(pattern)
	t := target{subject: corpus.Symbol{Kind: corpus.Func, Name: pattern}}
	names := []corpus.Symbol{t.subject}
	if strings.ContainsAny(pattern, "*?") {
		var err error
		names, err = h.patterns.expand(h.set, pattern)
		h.keep(err)
	} else if defs := h.find(corpus.Func, pattern).Definitions; len(defs) == 1 {
		t.prototype = defs[0].Type
	}
	lacking := corpus.Answer{Status: corpus.Absent}
	if !h.Has(corpus.KnowsSymbols) {
		lacking = corpus.Answer{Reason: corpus.NeedsSymbols}
	}
	best := notFound(t.subject, "traceable function that matches "+pattern, lacking)
	for _, symbol := range names {
		if f := h.hookable(symbol, pattern); f.Verdict < best.Verdict {
			if best = f; f.Verdict == OK || f.Rule == ruleTargetUnverified && f.Verdict == Warn {
				break
			}
		}
	}
	return best, t
}

// hookable judges one function that a pattern may stand for.
func (h *host) hookable(subject corpus.Symbol, pattern string) Finding {
	if !h.Has(corpus.KnowsSymbols) {
		return h.probeByType(subject)
	}
	for _, d := range h.find(corpus.Ksym, subject.Name).Definitions {
		named := d.Text == subject.Name || strings.HasSuffix(pattern, "*")
		if named && d.Flags&corpus.Code != 0 && (d.Flags&corpus.Traceable != 0 || !h.Has(corpus.KnowsTraceable)) {
			return h.foundFunction(subject, []*corpus.Definition{d})
		}
	}
	return Finding{Verdict: Fail}
}

// attachStub judges a target that the kernel knows by a function made for the purpose.
func (h *host) attachStub(subject corpus.Symbol, function, what string) (Finding, target) {
	defs := h.inVmlinux(corpus.Func, function)
	if len(defs) == 0 {
		return notFound(subject, what, corpus.Answer{Status: corpus.Absent}), target{subject: subject}
	}
	return Finding{}, target{subject: subject, prototype: defs[0].Type}
}

// attachOp judges one member that a struct_ops map sets.
func (h *host) attachOp(op bpfobj.Op) (Finding, target) {
	name := core.Essential(op.Struct)
	subject := corpus.Symbol{Kind: corpus.Struct, Name: name}
	t := target{subject: corpus.Symbol{Kind: corpus.Struct, Name: name + "." + op.Member}}
	wrapper := h.find(corpus.Struct, "bpf_struct_ops_"+name)
	if wrapper.Status != corpus.Present {
		return notFound(subject, "struct_ops for "+name, wrapper), t
	}
	if op.Linked && h.lacks[featureOpsLinks] {
		return featureOpsLinks.finding(ruleProgramType), t
	}
	data, _ := wrapper.Definitions[0].Type.Field("data")
	var member btfscan.Member
	if data.Type != nil {
		member, _ = data.Type.Field(op.Member)
	}
	if member.Type == nil {
		f := about(ruleTargetMissing, Fail, subject, fmt.Sprintf("map %s sets %s, which the kernel's %s lacks", op.Map, op.Member, name),
			"have user space clear the member before loading")
		f.Symbol = t.subject.Name
		return f, t
	}
	if pointer := member.Type.Underlying(); pointer.Kind == btfscan.Pointer && pointer.Elem.Underlying().Kind == btfscan.Func {
		t.prototype = pointer.Elem.Underlying()
	}
	return found(subject, wrapper.Definitions), t
}
