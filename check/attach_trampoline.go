package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
)

// attachTrampoline judges the target of fentry, fexit or fmod_ret.
func (h *host) attachTrampoline(s section, spec string) (Finding, target) {
	name := withoutModule(spec)
	t := target{subject: corpus.Symbol{Kind: corpus.Func, Name: name}}
	typed := h.findTyped(name)
	var symbol corpus.Answer
	if h.Has(corpus.KnowsSymbols) {
		symbol = h.symbol(name)
	}
	switch {
	case symbol.Status == corpus.Absent:
		return h.lostFunction(t.subject, symbol), t
	case typed.Status == corpus.Absent && symbol.Status == corpus.Present:
		return about(ruleTargetUntraceable, Fail, t.subject,
			fmt.Sprintf("%s has a symbol but no BTF, which %s needs", name, s.name), "use a kprobe"), t
	case typed.Status != corpus.Present:
		return notFound(t.subject, "function "+name+" in its BTF", typed), t
	}
	t.prototype = typed.Definitions[0].Type
	if symbol.Status == corpus.Present && !slices.ContainsFunc(symbol.Definitions, func(d *corpus.Definition) bool { return !h.untraceable(d) }) {
		return about(ruleTargetUntraceable, Fail, t.subject,
			name+" has no ftrace hook: it is notrace, __init or inline in its source", "attach to a caller or a tracepoint instead"), t
	}
	if why := h.unfitPrototype(t.prototype); why != "" {
		return about(ruleTargetUntraceable, Fail, t.subject, fmt.Sprintf("%s %s, which this kernel's trampolines cannot pass", name, why), "use a kprobe"), t
	}
	if why := h.denied(s, name); why != "" {
		return about(ruleTargetUntraceable, Fail, t.subject, fmt.Sprintf("%s %s, so this kernel refuses %s there", name, why, s.name), "use a tracepoint or a kprobe"), t
	}
	if s.hook == hookModify || s.sleepable {
		if f := h.injectable(s, t.subject); f.Verdict != OK {
			return f, t
		}
	}
	if symbol.Status == corpus.Present && copies(symbol.Definitions) > 1 {
		return about(ruleTargetDuplicate, Warn, t.subject, "several functions are named "+name+", and the program lands on the first", "attach to a caller"), t
	}
	return h.foundFunction(t.subject, typed.Definitions), t
}

// unfitPrototype says what keeps a trampoline from a function, or "".
func (h *host) unfitPrototype(t *btfscan.Type) string {
	most := 12
	if h.Arch == "x86_64" && h.before(6, 6) {
		most = 6
	}
	for _, p := range t.Members {
		if p.Type.Underlying().Kind.Composite() && (h.lacks[featureStructArguments] || p.Type.Size > 16) {
			return "takes a struct by value"
		}
	}
	switch {
	case t.Variadic && !h.before(5, 10):
		return "takes a variable number of arguments"
	case len(slotsOf(t)) > most:
		return fmt.Sprintf("takes more than %d arguments", most)
	case t.Elem.Underlying().Kind.Composite():
		return "returns a struct"
	}
	return ""
}

// injectable judges whether a program may change a function's result, or sleep in it.
func (h *host) injectable(s section, subject corpus.Symbol) Finding {
	name := subject.Name
	// A few functions are offered for it by name, in the way that kfuncs are.
	offered := !h.before(6, 2) && slices.ContainsFunc([]string{"hid_bpf_", "bpf_modify_return_test", "bpf_fentry_test1", "update_socket_protocol"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	if h.Version.Compare(release(7, 1)) >= 0 { // system calls no longer need error injection
		prefix, _, _ := h.syscallPrefix()
		offered = offered || strings.HasPrefix(name, strings.TrimPrefix(prefix, "__se_"))
	}
	switch {
	case offered, s.hook == hookModify && strings.HasPrefix(name, "security_"),
		h.Has(corpus.KnowsSymbols) && h.find(corpus.Ksym, "_eil_addr_"+name).Status == corpus.Present:
		return Finding{}
	case h.without("FUNCTION_ERROR_INJECTION"):
		return missingOption("FUNCTION_ERROR_INJECTION", s.head+" cannot attach to "+name)
	case strings.Contains(name, "_sys_") && h.with("FUNCTION_ERROR_INJECTION"): // every system call is marked
		return Finding{}
	case h.Has(corpus.KnowsData):
		return about(ruleTargetUntraceable, Fail, subject, name+" is not marked ALLOW_ERROR_INJECTION, as "+s.head+" needs", "use an LSM hook")
	}
	return about(ruleTargetUnverified, Unknown, subject,
		s.head+" needs "+name+" to be marked ALLOW_ERROR_INJECTION, and the kernel's files do not tell", "check against the kernel's package")
}

// denied says why the verifier refuses a program on a function that it lists by name, or "".
func (h *host) denied(s section, name string) string {
	// The lists were backported, so their symbols tell better than the version.
	has := func(list string, since corpus.Version) bool {
		if h.Has(corpus.KnowsData) {
			return len(h.inVmlinux(corpus.Ksym, list)) > 0
		}
		return h.Version.Compare(since) >= 0
	}
	switch name {
	case "migrate_disable", "migrate_enable", "rcu_read_unlock_strict", "__rcu_read_lock", "__rcu_read_unlock":
		if has("btf_id_deny", release(5, 13)) && (name[0] != '_' || !h.before(6, 4)) {
			return "runs inside every trampoline"
		}
	case "do_exit", "do_group_exit", "kthread_exit", "kthread_complete_and_exit", "__module_put_and_kthread_exit", "make_task_dead",
		"__x64_sys_exit", "__x64_sys_exit_group", "__ia32_sys_exit", "__ia32_sys_exit_group":
		if s.hook != hookEntry && has("noreturn_deny", release(6, 15)) {
			return "does not return"
		}
	}
	return ""
}
