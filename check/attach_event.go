package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
)

// attachEvent judges a tracefs event, named as category/name.
func (h *host) attachEvent(spec string) (Finding, target) {
	category, name := "", spec
	if i := strings.IndexAny(spec, "/:"); i >= 0 {
		category, name = spec[:i], spec[i+1:]
	}
	t := target{subject: corpus.Symbol{Kind: corpus.Tracepoint, Name: name}}
	a := h.find(corpus.Tracepoint, name)
	if a.Status != corpus.Present {
		return h.lostEvent(t.subject, spec, a), t
	}
	d := a.Definitions[0]
	for _, other := range a.Definitions {
		if other.Text == category {
			d = other
			break
		}
	}
	switch {
	case d.Flags&corpus.NoEvent != 0:
		return about(ruleTargetUntraceable, Fail, t.subject, name+" is a bare tracepoint, which has no event to attach to", "use raw_tp or tp_btf"), t
	case category != "" && d.Text != "" && d.Text != category:
		f := about(ruleTargetMissing, Fail, t.subject, fmt.Sprintf("the tracepoint is %s/%s on this kernel, not %s", d.Text, name, spec),
			"use raw_tp or tp_btf, which name no category")
		return f, t
	}
	t.record = d.Record
	return found(t.subject, []*corpus.Definition{d}), t
}

// lostEvent words a tracepoint that was not found. Types alone list none
// before 5.5, and never those of system calls, but they may hold their traces.
func (h *host) lostEvent(subject corpus.Symbol, spec string, a corpus.Answer) Finding {
	name := subject.Name
	traces := []corpus.Symbol{{Kind: corpus.Struct, Name: "trace_event_raw_" + name}, {Kind: corpus.Func, Name: "trace_" + name}}
	if call := strings.TrimPrefix(strings.TrimPrefix(name, "sys_enter_"), "sys_exit_"); call != name {
		if h.without("FTRACE_SYSCALLS") {
			return missingOption("FTRACE_SYSCALLS", "it has no tracepoints for single system calls")
		}
		prefix, _, _ := h.syscallPrefix()
		traces = []corpus.Symbol{{Kind: corpus.Func, Name: prefix + call}, {Kind: corpus.Func, Name: "SyS_" + call}, {Kind: corpus.Func, Name: "sys_" + call}}
	}
	shown := func(s corpus.Symbol) bool { return h.find(s.Kind, s.Name).Status == corpus.Present }
	if a.Reason == corpus.NeedsTracepoints && slices.ContainsFunc(traces, shown) {
		return about(ruleTargetUnverified, Warn, subject,
			"the kernel shows signs of "+name+", but its files do not list it, so what the program reads of it was not checked",
			"check against the kernel's image or package")
	}
	return notFound(subject, "tracepoint "+spec, a)
}

func (h *host) attachRaw(name string) (Finding, target) {
	t := target{subject: corpus.Symbol{Kind: corpus.Tracepoint, Name: name}}
	a := h.find(corpus.Tracepoint, name)
	switch {
	case a.Status != corpus.Present:
		return h.lostEvent(t.subject, name, a), t
	case a.Definitions[0].Flags&corpus.NoRaw != 0:
		return about(ruleTargetUntraceable, Fail, t.subject, name+" is an event, but no raw tracepoint", "use a tracepoint program"), t
	}
	t.prototype = a.Definitions[0].Type
	return found(t.subject, a.Definitions), t
}

// attachTypedRaw judges the target of tp_btf, which the kernel knows by a typedef.
func (h *host) attachTypedRaw(name string) (Finding, target) {
	f, t := h.attachRaw(name)
	typedef := h.find(corpus.Typedef, "btf_trace_"+name)
	switch {
	case typedef.Status == corpus.Present && t.prototype == nil:
		t.prototype = rawArguments(typedef.Definitions[0].Type)
		return found(t.subject, typedef.Definitions), t
	case typedef.Status == corpus.Present || f.Verdict == Fail:
		return f, t
	case f.Verdict <= Warn && f.Rule != ruleTargetUnverified && (typedef.Status == corpus.Absent || !h.seesModules()):
		return about(ruleTargetUntraceable, Fail, t.subject, "the tracepoint "+name+" has no BTF, which tp_btf needs", "use raw_tp"), target{subject: t.subject}
	}
	return notFound(t.subject, "tracepoint "+name+" in its BTF", typedef), t
}

// rawArguments is a btf_trace_ typedef's prototype, without its leading void *.
func rawArguments(typedef *btfscan.Type) *btfscan.Type {
	pointer := typedef.Underlying()
	if pointer.Kind != btfscan.Pointer || len(pointer.Elem.Underlying().Members) == 0 {
		return nil
	}
	return btfscan.New(btfscan.Type{Kind: btfscan.Func, Members: pointer.Elem.Underlying().Members[1:]})
}
