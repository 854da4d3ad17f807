package check

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/core"
	reach "github.com/depcheck/depcheck/internal/bpf/walk"
)

const kernelVersion = "LINUX_KERNEL_VERSION"

// boundExtern is what a loader makes of an undefined symbol. Each finding is
// zero if there is nothing to say.
type boundExtern struct {
	// address is that of a ksym or kfunc.
	address reach.Answer
	// value is that of a kconfig variable, or nil if it cannot be known.
	value []byte
	// module names the modules that must be loaded for it to resolve.
	module string

	// always holds for the whole object, linked for each program whose code
	// refers to it, addressed for each that takes its address, and followed
	// where a call to it or a read of it is reached.
	always, linked, addressed, followed Finding
}

func (h *host) bindExtern(e *bpfobj.Extern, order binary.ByteOrder) boundExtern {
	switch {
	case e.Kind == bpfobj.Kconfig:
		return h.bindKconfig(e, order)
	case e.Kind == bpfobj.Patched:
		return boundExtern{linked: Finding{
			Rule: ruleKsym, Verdict: Warn, Symbol: e.Name,
			Message: e.Name + " is defined nowhere, so only a loader that fills it in can load the program",
			Next:    "link the object that defines it, or declare it __ksym or __kconfig",
		}}
	case e.Type == nil:
		return h.bindAddress(e)
	case h.Origin != corpus.OwnBTF:
		// libbpf wants the kernel's BTF even for one that is weak.
		return boundExtern{address: null, always: needsOwnBTF(e.Name, "keep kfuncs and typed ksyms in an object of their own")}
	case e.Kind == bpfobj.Kfunc:
		return h.bindKfunc(e)
	}
	return h.bindVariable(e)
}

var null = reach.Answer{Certainty: reach.Known}

// unresolved binds an extern that the kernel lacks, or may lack.
func unresolved(e *bpfobj.Extern, f Finding) boundExtern {
	f.Symbol = core.Essential(e.Name)
	b := boundExtern{address: null}
	if f.Verdict == Unknown {
		b.address.Certainty = reach.Open
	}
	switch {
	case !e.Weak:
		f.Message += "; it is not weak, so it stops the whole object"
		f.Next = "declare it __weak, and test it with bpf_ksym_exists"
		b.always = f
	case e.Type != nil: // without a type it is a plain number, and zero will do
		f.Next = "test it with bpf_ksym_exists first"
		b.followed = f
	}
	return b
}

// resolved binds an extern that the kernel has.
func resolved(e *bpfobj.Extern, rule RuleID, subject corpus.Symbol, defs []*corpus.Definition) boundExtern {
	b := boundExtern{address: reach.Answer{Certainty: reach.NonZero}}
	if defs[0].InVmlinux() {
		return b
	}
	b.module = modulesOf(defs)
	if !e.Weak {
		b.always = externInModule(rule, subject, b.module)
	}
	return b
}

func externInModule(rule RuleID, subject corpus.Symbol, module string) Finding {
	return Finding{
		Rule: rule, Verdict: Warn, Symbol: subject.Name, Subject: subject,
		Message: fmt.Sprintf("%s is in %s", subject.Name, module), Next: "load the module first",
	}
}

// missing words a symbol that an answer does not have.
func missing(rule RuleID, subject corpus.Symbol, what string, a corpus.Answer) Finding {
	f := Finding{Rule: rule, Verdict: Fail, Symbol: subject.Name, Subject: subject, Message: "the kernel has no " + what}
	if a.Status == corpus.Unknown {
		f.Verdict, f.Message = Unknown, fmt.Sprintf("found no %s: %s", what, a.Reason)
		f.Next = "check against the kernel's packages"
	}
	return f
}

// findTyped looks for a function as a loader does: in BTF, whatever the symbols say.
func (h *host) findTyped(name string) corpus.Answer {
	a := h.find(corpus.Func, name)
	if len(a.Definitions) > 0 {
		return a
	}
	if h.seesModules() && h.Modules().Types != corpus.Complete {
		maybe, err := h.set.InModulesAlone(corpus.Symbol{Kind: corpus.Func, Name: name})
		if h.keep(err); maybe {
			return corpus.Answer{Reason: corpus.MaybeInModule}
		}
	}
	return corpus.Answer{Status: corpus.Absent}
}

func (h *host) bindKfunc(e *bpfobj.Extern) boundExtern {
	subject := corpus.Symbol{Kind: corpus.Kfunc, Name: core.Essential(e.Name)}
	a := h.findTyped(subject.Name)
	if a.Status != corpus.Present {
		return unresolved(e, missing(ruleKfunc, subject, "kfunc "+subject.Name, a))
	}
	if t := a.Definitions[0].Type; !core.Compatible(e.Type, t) {
		return unresolved(e, Finding{
			Rule: ruleKfunc, Verdict: Fail, Subject: subject,
			Message: fmt.Sprintf("the program declares %s, but the kernel has %s", e.Type.Declare(subject.Name), t.Declare(subject.Name)),
		})
	}
	b := resolved(e, ruleKfunc, subject, a.Definitions)
	if h.lacks[featureKfuncAddresses] {
		b.addressed = featureKfuncAddresses.finding(ruleKfunc)
		b.addressed.Symbol, b.addressed.Subject = subject.Name, subject
		if b.module != "" {
			b.addressed.Verdict = Warn // without the module, the address is a plain zero
		}
	}
	f := Finding{Rule: ruleKfunc, Verdict: Fail, Symbol: subject.Name, Subject: subject}
	switch listed := h.find(corpus.Kfunc, subject.Name); {
	case h.lacks[featureKfuncs]:
		b.followed = featureKfuncs.finding(ruleKfunc)
	case listed.Status == corpus.Absent:
		f.Message, f.Next = "the kernel has a function "+subject.Name+", but does not offer it as a kfunc", "call it only on newer kernels"
		b.followed = f
	case listed.Status == corpus.Unknown:
		f.Verdict, f.Message = Warn, "the kernel has a function "+subject.Name+", but its files do not say whether that is a kfunc"
		f.Next = "check against the kernel's image or package"
		b.followed = f
	}
	return b
}

func (h *host) bindVariable(e *bpfobj.Extern) boundExtern {
	subject := corpus.Symbol{Kind: corpus.Var, Name: e.Name}
	a := h.find(corpus.Var, e.Name)
	if a.Status != corpus.Present {
		return unresolved(e, missing(ruleKsym, subject, "variable "+e.Name+" in its BTF", a))
	}
	f := Finding{Rule: ruleKsym, Verdict: Fail, Symbol: e.Name, Subject: subject}
	t := a.Definitions[0].Type
	if t.Kind == btfscan.Var {
		t = t.Elem
	}
	if !core.Compatible(e.Type, t) {
		f.Message = fmt.Sprintf("the program declares %s, but the kernel has %s", e.Type.Declare(e.Name), t.Declare(e.Name))
		f.Next = "declare it with the kernel's type"
		return boundExtern{address: null, always: f}
	}
	b := resolved(e, ruleKsym, subject, a.Definitions)
	b.address.Certainty = reach.Varies // the verifier does not rule out null for such a pointer
	if h.without("KALLSYMS_ALL") {
		b.linked = missingOption("KALLSYMS_ALL", "the verifier cannot find the address of "+e.Name)
	}
	return b
}

// bindAddress binds a ksym without a type, which loaders look up in /proc/kallsyms.
func (h *host) bindAddress(e *bpfobj.Extern) boundExtern {
	subject := corpus.Symbol{Kind: corpus.Ksym, Name: e.Name}
	a := h.symbol(e.Name)
	if a.Status == corpus.Absent && !h.Has(corpus.KnowsData) && !h.without("KALLSYMS_ALL") {
		a = corpus.Answer{Reason: corpus.NeedsSymbols}
	}
	if a.Status != corpus.Present {
		return unresolved(e, missing(ruleKsym, subject, "symbol "+e.Name+" in kallsyms", a))
	}
	b := resolved(e, ruleKsym, subject, a.Definitions)
	if copies(a.Definitions) > 1 && b.module == "" {
		b.always = Finding{
			Rule: ruleKsym, Verdict: Fail, Symbol: e.Name, Subject: subject,
			Message: "several symbols are named " + e.Name + ", and loaders refuse to choose",
			Next:    "have user space find the address, and pass it in .rodata",
		}
	}
	return b
}

// symbol looks in kallsyms for exactly this name. Where it is missing, the
// answer's Symbols are those that differ from it by a compiler's suffix.
func (h *host) symbol(name string) corpus.Answer {
	base, _, _ := strings.Cut(name, ".")
	other := func(d *corpus.Definition) bool { return d.Text != name }
	a := h.find(corpus.Ksym, base)
	if !slices.ContainsFunc(a.Definitions, other) {
		return a
	}
	exact := slices.DeleteFunc(slices.Clone(a.Definitions), other)
	if len(exact) == 0 && !inModule(a) {
		all, err := h.Lookup(corpus.Symbol{Kind: corpus.Ksym, Name: base})
		h.keep(err)
		exact = slices.DeleteFunc(slices.Clone(all), other)
	}
	if len(exact) == 0 {
		return corpus.Answer{Status: corpus.Absent, Symbols: a.Definitions}
	}
	return corpus.Answer{Status: corpus.Present, Definitions: exact}
}

// copies counts the symbols of one name that are there together.
func copies(defs []*corpus.Definition) int {
	n := max(defs[0].Copies, 1)
	for _, d := range defs[1:] {
		if d.InVmlinux() {
			n += max(d.Copies, 1)
		}
	}
	return n
}

func (h *host) bindKconfig(e *bpfobj.Extern, order binary.ByteOrder) boundExtern {
	const longest = 1 << 16
	f := Finding{Rule: ruleKconfig, Verdict: Fail, Symbol: e.Name, Subject: corpus.Symbol{Kind: corpus.Config, Name: e.Name}}
	text, known := h.kconfig(e.Name)
	switch {
	case e.Type.Size > longest:
		return boundExtern{}
	case text == "" && e.Weak && known:
		return boundExtern{value: make([]byte, e.Type.Size)}
	case text == "" && known:
		f.Message, f.Next = e.Name+" is not set; it is not weak, so it stops the whole object", "declare it __weak: it is then 0"
		return boundExtern{always: f}
	case !known && (e.Weak || e.Name == "CONFIG_HZ" || !strings.HasPrefix(e.Name, "CONFIG_")):
		return boundExtern{} // it resolves, to something
	case !known:
		f.Verdict, f.Message = Unknown, e.Name+" must be set for the object to load, and "+corpus.NeedsConfig.String()
		f.Next = "declare it __weak, or check against the kernel's package"
		return boundExtern{always: f}
	}
	value, ok := encodeKconfig(text, e.Type.Underlying(), order)
	if !ok {
		f.Message = fmt.Sprintf("%s is %s, which does not fit its declaration as %s", e.Name, text, e.Type)
		f.Next = "declare a tristate as enum libbpf_tristate, text as a char array, and a number as a wide enough integer"
		return boundExtern{always: f}
	}
	return boundExtern{value: value}
}

// kconfig gives an option, or one of the variables that loaders make up, as .config would have it.
func (h *host) kconfig(name string) (text string, known bool) {
	const getAttachCookie = 174
	digit := map[bool]string{false: "0", true: "1"}
	switch name {
	case kernelVersion:
		v := h.Version
		return strconv.Itoa(v.Major<<16 | v.Minor<<8 | min(v.Patch, 255)), v != corpus.Version{}
	case "LINUX_HAS_BPF_COOKIE":
		return digit[!h.helpers.lacks(getAttachCookie)], h.helpers != nil
	case "LINUX_HAS_SYSCALL_WRAPPER":
		_, wrapped, known := h.syscallPrefix()
		return digit[wrapped], known
	}
	if option, ok := strings.CutPrefix(name, "CONFIG_"); ok {
		return h.config(option)
	}
	return "", true
}

// encodeKconfig gives a value the bytes that libbpf would, or reports that it would refuse.
func encodeKconfig(text string, t *btfscan.Type, order binary.ByteOrder) ([]byte, bool) {
	state := slices.Index([]string{"n", "y", "m"}, text) // as in enum libbpf_tristate
	switch {
	case text[0] == '"':
		if !isText(t) || t.Len == 0 {
			return nil, false
		}
		text = strings.TrimSuffix(text[1:], `"`)
		text = text[:min(len(text), int(t.Len)-1)]
	case state >= 0 && (t.Kind == btfscan.Enum || t.Bool):
		text = strconv.Itoa(state)
	case state >= 0 && t.Kind == btfscan.Int && t.Size == 1:
		text = strconv.Itoa(int(text[0]))
	case t.Kind != btfscan.Int:
		return nil, false
	}
	value, err := encode(text, t, order)
	return value, err == nil
}
