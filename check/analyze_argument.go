package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/internal/bpf/core"
	"github.com/depcheck/depcheck/internal/bpf/loader"
	"github.com/depcheck/depcheck/internal/bpf/walk"
)

const nextChooseArgument = "choose the argument by a CO-RE test or by LINUX_KERNEL_VERSION, or keep a program for each prototype"

var ruleArgument = rule{"argument-moved", Misread, "an argument is another parameter on this kernel"}

// arguments judges each argument, and each result, that reached code uses.
var arguments = &analyzer{rules: []rule{ruleArgument}, reached: judgeArguments}

// argumentRegisters gives the offsets in pt_regs of the registers that pass arguments.
func argumentRegisters(arch string) []int64 {
	switch arch {
	case "x86_64":
		return []int64{112, 104, 96, 88, 72, 64} // di, si, dx, cx, r8, r9
	case "arm64":
		return []int64{0, 8, 16, 24, 32, 40, 48, 56}
	case "s390x":
		return []int64{40, 48, 56, 64, 72}
	case "ppc64", "ppc64le":
		return []int64{24, 32, 40, 48, 56, 64, 72, 80}
	case "riscv64":
		return []int64{80, 88, 96, 104, 112, 120, 128, 136}
	case "loongarch64":
		return []int64{32, 40, 48, 56, 64, 72, 80, 88}
	}
	return nil
}

// slotOf says which argument, from 0, an access to the context reads.
func slotOf(p *pass, a walk.Access) (int, bool) {
	offset, ok := p.load.contextOffset(a)
	switch s := p.program.section; {
	case !ok || a.Store || a.Size > slotSize || offset < 0:
		return 0, false
	case s.Hook == loader.Kprobe || s.Hook == loader.Multi && s.Name == "kprobe.multi":
		slot := slices.Index(argumentRegisters(p.kernel.Arch), offset/slotSize*slotSize)
		return slot, slot >= 0
	default:
		return int(offset / slotSize), s.Hook == loader.Raw || s.Hook.Typed()
	}
}

// argument is the use of one slot of one target.
type argument struct {
	*pass
	access walk.Access
	slot   int
	which  int // of the targets
	params []btfscan.Member
	// taken is the struct that the program takes it to point to, or "".
	taken string
	// followed says that it reads a member of that struct.
	followed bool
	// declared is the parameter as the program's source declares it, as far as that is known.
	declared declaredParam
}

func judgeArguments(p *pass) {
	program := p.program
	if len(p.targets) == 0 || program.section.Hook == loader.Tracepoint {
		return
	}
	if program.section.Returns() {
		judgeResults(p)
		return
	}
	for i, access := range p.run.Accesses {
		slot, ok := slotOf(p, access)
		if !ok {
			continue
		}
		a := argument{pass: p, access: access, slot: slot}
		if slot < len(program.declared) {
			a.declared = program.declared[slot]
		}
		at := a.gather(i)
		for j, t := range p.targets {
			if a.which, a.params = j, t.parameters(program.section.Hook); at < 0 || t.prototype == nil {
				continue
			}
			p.claim(claim{Finding: a.finding(t), at: at, line: access.At})
		}
	}
}

// judgeResults judges a return probe's use of the result of a function that has none.
func judgeResults(p *pass) {
	registers := argumentRegisters(p.kernel.Arch)
	if p.kernel.Arch == "x86_64" {
		registers = []int64{80} // ax; elsewhere the first argument's register takes the result
	}
	for _, u := range p.run.Uses {
		access := p.run.Accesses[u.Access]
		if offset, ok := p.load.contextOffset(access); !ok || registers == nil || offset != registers[0] || p.program.configured {
			continue
		}
		for _, t := range p.targets {
			if t.prototype != nil && t.prototype.Elem.Underlying().Kind == btfscan.Void {
				p.claim(claim{at: u.At, line: access.At, Finding: ruleArgument.about(t.subject, "the program uses the result of "+t.subject.Name+", which returns none",
					"learn the outcome from its arguments, or from a caller")})
			}
		}
	}
}

func (a *argument) finding(t target) Finding {
	if a.slot >= len(a.params) {
		return a.surplus(t)
	}
	message := a.judge(t)
	if here := a.params[a.slot]; message == "" && a.followed && !a.fits() && !sameFamily(a.taken, pointee(here)) {
		// No kernel shows the argument to be what it is taken for, so the cast may be meant.
		return ruleArgument.about(t.subject, a.word(t, "a struct "+a.taken, -1), "make sure that the cast is meant").atMost(Warn)
	}
	if message == "" {
		return Finding{}
	}
	f := ruleArgument.about(t.subject, message, nextChooseArgument)
	if a.swept() {
		f.Verdict, f.Message = Warn, message+"; it saves every argument, so what reads them later decides"
	}
	return f
}

// swept reports whether the argument is just one of all those that the program
// saves, as tracers do to have them when the function returns.
func (a *argument) swept() bool {
	const all = 1<<5 - 1
	slots := 0
	for _, access := range a.run.Accesses {
		if slot, ok := slotOf(a.pass, access); ok && slot < 5 {
			slots |= 1 << slot
		}
	}
	return slots == all && a.taken == "" && a.declared.name == ""
}

// surplus judges an argument past the target's last.
func (a *argument) surplus(t target) Finding {
	hook := a.program.section.Hook
	// The kernel refuses such a load from any context but a kprobe's.
	refused := hook != loader.Kprobe && hook != loader.Multi && a.access.Direct
	generic := a.program.configured && a.taken == ""
	if refused || generic || t.prototype.Variadic || t.prototype.Elem.Size > 2*slotSize || a.swept() {
		return Finding{}
	}
	f := ruleArgument.about(t.subject,
		fmt.Sprintf("the program uses argument %d of %s, which has only %d", a.slot+1, t.subject.Name, len(a.params)), nextChooseArgument)
	hasIt := func(peer *pass) bool { return a.slot < len(peer.targets[a.which].parameters(hook)) }
	switch {
	case len(a.params) == 1 && pointee(a.params[0]) == "pt_regs" && strings.Contains(t.subject.Name, "_sys_"):
		f.Next = "declare the program with BPF_KSYSCALL: the call's arguments are in the pt_regs that argument 1 points to"
	case a.taken != "" || a.declared.name != "":
	default:
		if peer := findReference(a.pass, referenceKey{a.access, a.which, true}, hasIt); peer == nil || !hasIt(peer) {
			f.Verdict = Warn // nothing shows that it means anything by it
		}
	}
	return f
}

// gather learns from the uses of an access what it is taken for, and returns
// the instruction of the most telling use, or -1 if there is none.
func (a *argument) gather(index int) int {
	at := -1
	a.taken = a.declared.pointee
	for _, u := range a.run.Uses {
		switch {
		case u.Access != index:
		case u.Manner == walk.Typed && a.object.relo(u.Site).Root.Underlying().Name != "":
			a.taken, a.followed = core.Essential(a.object.relo(u.Site).Root.Underlying().Name), true
			return u.At
		case at < 0:
			at = u.At
		}
	}
	return at
}

// pointee is the name of the struct or union that a parameter points to, or "".
func pointee(p btfscan.Member) string {
	if t := p.Type.Underlying(); t.Kind == btfscan.Pointer && t.Elem.Underlying().Kind.Composite() {
		return t.Elem.Underlying().Name
	}
	return ""
}

// identity is what a parameter is recognised by on another kernel.
func identity(p btfscan.Member) string { return cmp.Or(p.Name, pointee(p)) }

func indexOf(params []btfscan.Member, key func(btfscan.Member) string, wanted string) int {
	if wanted == "" {
		return -1
	}
	return slices.IndexFunc(params, func(p btfscan.Member) bool { return key(p) == wanted })
}

// judge says why the argument is not what the program takes it for, or "".
func (a *argument) judge(t target) string {
	if a.affirms(a.params) {
		return ""
	}
	if i := indexOf(a.params, identity, a.declared.name); i >= 0 && (a.taken == "" || a.taken == pointee(a.params[i])) {
		return a.word(t, a.declared.name, i)
	}
	fits := a.fits()
	if i := indexOf(a.params, pointee, a.taken); !fits && i >= 0 {
		return a.word(t, "a struct "+a.taken, i)
	}
	return a.compare(t, fits)
}

// fits reports whether the parameter's type allows for what the program takes it for.
func (a *argument) fits() bool {
	here := a.params[a.slot]
	opaque := pointee(here) == "" && here.Type.Size == a.kernel.PointerSize // such as void *, which may be anything
	return a.taken == "" || opaque || relatedStructs(a.pass, a.taken, pointee(here))
}

// sameFamily reports whether two names start alike, as those of structs that
// are cast to one another do: sockaddr and sockaddr_in.
func sameFamily(a, b string) bool {
	const stem = 4
	return len(a) >= stem && strings.HasPrefix(b, a[:stem])
}

// affirms reports whether the program's source or types single out this slot of a prototype.
func (a *argument) affirms(params []btfscan.Member) bool {
	if a.slot >= len(params) {
		return false
	}
	p := params[a.slot]
	if a.taken != "" && pointee(p) != "" && pointee(p) != a.taken {
		return false
	}
	alone := !slices.ContainsFunc(params, func(q btfscan.Member) bool { return q != p && pointee(q) == a.taken })
	named := p.Name != "" && p.Name == a.declared.name || p.Name == resultName && a.declared.namesResult()
	if a.declared.name == "" && a.taken == "" {
		line := a.object.LineAt(a.access.At)
		named = line != a.object.LineAt(a.program.Start) && (mentions(line.Text, p.Name) || mentions(line.Text, pointee(p)))
	}
	return named || a.taken != "" && pointee(p) == a.taken && alone
}

// compare judges by the kernel that the program was evidently written for.
func (a *argument) compare(t target, fits bool) string {
	reference := findReference(a.pass, referenceKey{access: a.access, target: a.which}, func(peer *pass) bool {
		return a.affirms(peer.targets[a.which].parameters(a.program.section.Hook))
	})
	if reference == nil || reference == a.plain {
		return ""
	}
	theirs := reference.targets[a.which].parameters(a.program.section.Hook)
	slot, ok := slotOf(reference, a.access)
	if !ok || slot != a.slot || slot >= len(theirs) {
		return ""
	}
	meant, here := theirs[slot], a.params[slot]
	if identity(meant) == identity(here) && (fits || pointee(meant) != a.taken) || a.taken != "" && pointee(meant) != a.taken {
		return ""
	}
	now := indexOf(a.params, identity, identity(meant))
	shifted := indexOf(theirs, identity, identity(here)) >= 0 && identity(here) != identity(meant)
	if now == slot {
		now = -1
	}
	if now < 0 && !shifted && fits {
		return "" // renamed in place
	}
	return a.word(t, fmt.Sprintf("%s (as on %s)", spellParam(meant), reference.kernel.ID), now)
}

func spellParam(p btfscan.Member) string {
	if p.Name == resultName {
		return resultName
	}
	return p.Type.Declare(p.Name)
}

func (a *argument) word(t target, meant string, now int) string {
	message := fmt.Sprintf("the program takes argument %d of %s for %s, but it is %s", a.slot+1, t.subject.Name, meant, spellParam(a.params[a.slot]))
	if now >= 0 {
		message += fmt.Sprintf("; %s is in place %d", cmp.Or(a.params[now].Name, "that"), now+1)
	}
	return message
}
