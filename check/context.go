package check

import (
	"fmt"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/core"
	reach "github.com/depcheck/depcheck/internal/bpf/walk"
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
			w.contextMember(a, offset)
			continue
		}
		if a.Site == a.At && w.patch(a.Site) == core.Resized {
			a.Size = int64(core.AccessSize(w.resultAt(a.Site).Field))
		}
		for _, t := range w.trial.targets() {
			if message, next := t.refuses(hook, offset, a.Size); message != "" {
				w.report(about(ruleContextAccess, Fail, t.subject, message, next), a.At)
			} else if f := w.untyped(t, hook, offset/slotSize); f.Verdict != OK {
				w.report(f, a.At)
			}
		}
	}
}

// contextStruct names the struct that programs of a type are handed, where it has grown over time.
func contextStruct(programType string) string {
	switch programType {
	case "SOCKET_FILTER", "SCHED_CLS", "SCHED_ACT", "CGROUP_SKB", "SK_SKB", "FLOW_DISSECTOR", "LWT_IN", "LWT_OUT", "LWT_XMIT", "LWT_SEG6LOCAL":
		return "__sk_buff"
	case "XDP":
		return "xdp_md"
	case "SK_MSG", "SK_REUSEPORT":
		return strings.ToLower(programType) + "_md"
	case "CGROUP_SOCK", "CGROUP_SOCK_ADDR", "CGROUP_SOCKOPT", "CGROUP_SYSCTL", "SOCK_OPS", "SK_LOOKUP":
		return "bpf_" + strings.ToLower(strings.TrimPrefix(programType, "CGROUP_"))
	}
	return ""
}

// contextMember judges an access to a struct such as __sk_buff. Programs take
// these from the headers that they are built with, without CO-RE.
func (w walk) contextMember(a reach.Access, offset int64) {
	own, name := w.trial.program.Context, contextStruct(w.trial.program.section.program)
	if name == "" || a.Site >= 0 || own != nil && core.Essential(own.Name) != name {
		return
	}
	subject := corpus.Symbol{Kind: corpus.Struct, Name: name}
	defs := w.structs(name)
	if len(defs) == 0 || fieldAt(defs[0].Type, offset).Type != nil {
		return
	}
	f := about(ruleContextAccess, Fail, subject,
		fmt.Sprintf("the program uses byte %d of %s, which has %d", offset, name, defs[0].Type.Size),
		"guard it with bpf_core_field_exists")
	var meant btfscan.Member
	if own != nil {
		meant = fieldAt(own, offset)
	}
	if _, has := defs[0].Type.Field(meant.Name); meant.Name != "" && !has {
		f.Symbol += "." + meant.Name
		f.Message = fmt.Sprintf("the kernel's %s has no member %s", name, meant.Name)
	} else if offset < int64(defs[0].Type.Size) {
		return // padding that was once part of a member
	}
	w.report(f, a.At)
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

// untyped judges the load of an argument for which the verifier may have no type.
func (h *host) untyped(t target, hook hook, slot int64) Finding {
	// A qdisc gets its list of packets to free as a struct of the verifier's own.
	if !hook.typed() || t.subject.Name == "Qdisc_ops.enqueue" {
		return Finding{}
	}
	params := t.parameters(hook)
	if slot < 0 || slot >= int64(len(params)) {
		return Finding{}
	}
	since, level := readableSince(params[slot].Type), h.level
	if level.Patch == 0 { // not known, and most likely a late one
		since = since.Series()
	}
	if h.Version == (corpus.Version{}) || level.Compare(since) >= 0 {
		return Finding{}
	}
	verdict := Fail
	if level != h.Version { // with backports, the level is only a lower bound
		verdict = Warn
	}
	return about(ruleContextAccess, verdict, t.subject,
		fmt.Sprintf("the program reads argument %d of %s, which is %s, and verifiers refuse such a pointer before Linux %s",
			slot+1, t.subject.Name, spellParam(params[slot]), since.Full()),
		"if it is the argument that you mean, read it with bpf_probe_read_kernel(&value, 8, &ctx[n]), or use a kprobe or raw_tp")
}

// readableSince is the release from which a program may load an argument of a type.
func readableSince(t *btfscan.Type) corpus.Version {
	if t = t.Underlying(); t.Kind != btfscan.Pointer {
		return corpus.Version{}
	}
	plain, to := t.Elem, t.Elem.Underlying()
	if plain.Kind == btfscan.Const {
		plain = plain.Elem
	}
	switch {
	case to.Kind.Composite(), t.Elem.Kind == btfscan.Void:
		return corpus.Version{}
	case plain.Kind == btfscan.Int && plain.Size == 1:
		return release(5, 6)
	case plain.Kind == btfscan.Int:
		return release(5, 17)
	case to.Kind == btfscan.Int: // behind a typedef
		return corpus.Version{Major: 6, Minor: 1, Patch: 28}
	case to.Kind == btfscan.Void: // const void
		return release(6, 16)
	}
	return release(7, 1)
}
