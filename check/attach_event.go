package check

import (
	"fmt"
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

// lostEvent words an event that was not found. Those of system calls leave no
// trace in a kernel's types, but the calls themselves do.
func (h *host) lostEvent(subject corpus.Symbol, spec string, a corpus.Answer) Finding {
	call := strings.TrimPrefix(strings.TrimPrefix(subject.Name, "sys_enter_"), "sys_exit_")
	if call == subject.Name {
		return notFound(subject, "tracepoint "+spec, a)
	}
	if h.without("FTRACE_SYSCALLS") {
		return missingOption("FTRACE_SYSCALLS", "it has no tracepoints for single system calls")
	}
	prefix, _, _ := h.syscallPrefix()
	exists := func(name string) bool { return h.find(corpus.Func, name).Status == corpus.Present }
	if a.Status == corpus.Unknown && (exists(prefix+call) || exists("sys_"+call)) {
		return about(ruleTargetUnverified, Warn, subject,
			"the kernel has the system call "+call+", but its source does not list the event, so the record was not checked",
			"check against the kernel's image or package")
	}
	return notFound(subject, "tracepoint "+spec, a)
}

func (h *host) attachRaw(name string) (Finding, target) {
	t := target{subject: corpus.Symbol{Kind: corpus.Tracepoint, Name: name}}
	a := h.find(corpus.Tracepoint, name)
	switch {
	case a.Status != corpus.Present:
		return notFound(t.subject, "tracepoint "+name, a), t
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
	case f.Verdict <= Warn && (typedef.Status == corpus.Absent || !h.seesModules()):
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
