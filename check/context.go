package check

import (
	"fmt"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/internal/core"
	"github.com/depcheck/depcheck/internal/reach"
)

const nextChooseArgument = "choose the argument by a CO-RE test or by LINUX_KERNEL_VERSION, or keep a program for each prototype"

// slotSize is how much of the context an argument takes.
const slotSize = 8

// contextOffset is where in the context an access lands on this kernel.
func (l loading) contextOffset(a reach.Access) (int64, bool) {
	if !a.Context || a.Site < 0 {
		return a.Offset, a.Context
	}
	result := l.resultAt(a.Site)
	return a.Offset + int64(result.Value), result.Miss == core.Matched && result.Refusal == ""
}

// slotsOf gives, for each register or slot that arguments take, the position of its parameter.
func slotsOf(prototype *btfscan.Type) []int {
	var slots []int
	for i, p := range prototype.Members {
		if slots = append(slots, i); p.Type.Size > slotSize {
			slots = append(slots, i)
		}
	}
	return slots
}

// argumentSlots is like slotsOf for a hook. A tracepoint gives each argument one slot.
func (h hook) argumentSlots(prototype *btfscan.Type) int {
	if h == hookRaw || h == hookTypedRaw {
		return len(prototype.Members)
	}
	return len(slotsOf(prototype))
}

// seesResult reports whether the context has the function's result after its arguments.
func (h hook) seesResult(prototype *btfscan.Type) bool {
	return (h == hookExit || h == hookModify || h == hookLSM) && prototype.Elem.Underlying().Kind != btfscan.Void
}

// contextAccesses judges the loads from the context that the kernel checks against the target.
func (w walk) contextAccesses() {
	hook := w.trial.program.section.hook
	checked := hook == hookTracepoint || hook == hookRaw || hook.typed() && hook != hookTypedMulti
	for _, a := range w.Accesses {
		offset, ok := w.contextOffset(a)
		if !ok || !a.Direct {
			continue
		}
		// Linux 7.0 refuses this and 7.3 does not.
		if a.Displaced && offset != int64(a.Own) && w.before(7, 1) && (hook != hookNone || w.trial.program.section.program == "KPROBE") {
			w.report(Finding{
				Rule: ruleContextAccess, Verdict: Fail, Symbol: w.trial.program.Name,
				Message: "the compiler made the program add to its context pointer and then load through it, which this verifier refuses",
				Next:    "load each value in its own branch and pass it through barrier_var, or read it with bpf_probe_read_kernel",
			}, a.At)
			continue
		}
		if !checked {
			continue
		}
		if a.Site == a.At && w.patch(a.Site) == core.Resized {
			a.Size = int64(core.AccessSize(w.resultAt(a.Site).Field))
		}
		for _, t := range w.trial.targets() {
			message, next := t.refuses(hook, offset, a.Size)
			if message == "" && hook.typed() && w.before(7, 0) {
				message, next = t.untyped(hook, offset/slotSize), "read it with bpf_get_func_arg, if it is the argument that you mean"
			}
			if message != "" {
				w.report(about(ruleContextAccess, Fail, t.subject, message, next), a.At)
			}
		}
	}
}

// refuses says why the kernel does not let a program read part of its context, or "".
func (t target) refuses(h hook, offset, size int64) (message, next string) {
	const header = 8 // the kernel keeps a pointer of its own there
	switch {
	case h == hookTracepoint && offset < header:
		return "the program reads the common fields of " + t.subject.Name + ", which are closed to it", "use bpf_get_current_pid_tgid"
	case h == hookTracepoint && t.record != nil && offset+size > int64(t.record.Size):
		return fmt.Sprintf("the program reads up to byte %d of the record of %s, which has %d", offset+size, t.subject.Name, t.record.Size),
			"read the record through the kernel's trace_event_raw_ struct with CO-RE, or use tp_btf"
	case h == hookTracepoint || t.prototype == nil:
		return "", ""
	}
	slots, slot := int64(h.argumentSlots(t.prototype)), offset/slotSize
	if slot < slots || slot == slots && h.seesResult(t.prototype) {
		return "", ""
	}
	message = fmt.Sprintf("the program reads argument %d of %s, which has only %d", slot+1, t.subject.Name, slots)
	if h.seesResult(t.prototype) {
		message += " and then its result"
	}
	return message, nextChooseArgument
}

// untyped says why a verifier has no type to give an argument, or "".
func (t target) untyped(h hook, slot int64) string {
	params := t.parameters(h)
	if slot < 0 || slot >= int64(len(params)) {
		return ""
	}
	if p := params[slot].Type.Underlying(); p.Kind != btfscan.Pointer || p.Elem.Underlying().Kind != btfscan.Pointer {
		return ""
	}
	return fmt.Sprintf("the program reads argument %d of %s, which is %s, and this kernel refuses a pointer to a pointer",
		slot+1, t.subject.Name, spellParam(params[slot]))
}
