package check

import (
	"fmt"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/internal/core"
	"github.com/depcheck/depcheck/internal/reach"
)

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
	if hook != hookTracepoint && hook != hookRaw && !hook.typed() || hook == hookTypedMulti {
		return
	}
	for _, a := range w.Accesses {
		offset, ok := w.contextOffset(a)
		if !ok || !a.Direct {
			continue
		}
		if a.Site == a.At && w.patch(a.Site) == core.Resized {
			a.Size = int64(core.AccessSize(w.resultAt(a.Site).Field))
		}
		for _, t := range w.trial.targets() {
			if message, next := t.refuses(hook, offset, a.Size); message != "" {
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
	return fmt.Sprintf("the program reads argument %d of %s, which has %d: %s", slot+1, t.subject.Name, slots, t.declaration()),
		"choose the argument by LINUX_KERNEL_VERSION or by a CO-RE test, or keep a program for each prototype"
}

func (t target) declaration() string { return t.prototype.Declare(t.subject.Name) }
