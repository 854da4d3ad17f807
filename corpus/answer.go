package corpus

import "strings"

// Status says whether a kernel has a symbol.
type Status uint8

// The three answers.
const (
	// Unknown means that the kernel's source cannot tell. It is never a pass,
	// an addition or a removal.
	Unknown Status = iota
	// Absent means not in what the kernel came with.
	Absent
	Present
)

func (s Status) String() string { return [...]string{"unknown", "absent", "present"}[min(s, Present)] }

// Reason says why an answer is [Unknown], or limits an [Absent].
type Reason uint8

// The reasons.
const (
	NoReason Reason = iota
	// VmlinuxOnly and SomeModules go with Absent: no kernel is known to keep
	// the symbol in a module, but not every module could be searched.
	VmlinuxOnly
	SomeModules
	// The rest go with Unknown.
	MaybeInModule
	NeedsSymbols
	NeedsTracepoints
	NeedsKfuncs
	NeedsConfig
	NeedsData
	NeedsSyscallTable
)

// String is a phrase that fits after "absent:" or "unknown:".
func (r Reason) String() string {
	return [...]string{
		"",
		"only vmlinux was searched, as no module of this kernel is known",
		"not all of this kernel's modules were searched",
		"other kernels have it in modules alone, and this kernel's modules are not all known",
		"types alone cannot prove it absent; that takes the kernel's image or package",
		"this kernel's files do not list all of the kernel's tracepoints",
		"this kernel's files do not say which functions are kfuncs",
		"the kernel came without its config",
		"this kernel's files do not list its variables",
		"types alone cannot tell a system call from an entry function that has no number",
	}[min(r, NeedsSyscallTable)]
}

// Answer is what one kernel says of one symbol.
type Answer struct {
	Status Status
	Reason Reason
	// Definitions are the distinct definitions, vmlinux's first. A function or
	// a variable that has a symbol but no type is present without any.
	Definitions []*Definition
	// Symbols are the text symbols of a [Func], suffixed ones included, or the data symbols
	// of a [Var]. Their lack means something only if the kernel has [KnowsSymbols] or [KnowsData].
	Symbols []*Definition
}

// Answer says whether kernel k of the set has a symbol. A missing symbol is
// unknown, not absent, if it takes facts that k's source lacked, or if k's
// modules are not all known and some kernel, of the set or built in, has it in
// modules alone.
func (s *Set) Answer(k *Kernel, sym Symbol) (Answer, error) {
	defs, err := k.Lookup(sym)
	if err != nil {
		return Answer{}, err
	}
	a := Answer{Status: Present, Definitions: defs}
	switch {
	case sym.Kind == Func || sym.Kind == Var:
		if a.Symbols, err = k.kallsyms(sym, len(defs) > 0); err != nil {
			return Answer{}, err
		}
	case sym.Kind == Syscall && len(defs) > 0 && !k.Has(KnowsEvents):
		if doubt, err := s.onlyCompiles(k.Arch, sym.Name, defs[0].Text); doubt || err != nil {
			return Answer{Reason: NeedsSyscallTable}, err
		}
	}
	if len(a.Definitions)+len(a.Symbols) > 0 {
		return a, nil
	}
	if lack := k.lacks(sym); lack != NoReason {
		if sym.Kind == Kfunc { // what is no function is no kfunc
			if f, err := s.Answer(k, Symbol{Func, sym.Name}); err != nil || f.Status == Absent {
				return f, err
			}
		}
		return Answer{Reason: lack}, nil
	}
	coverage := k.coverageOf(sym.Kind)
	if coverage == Complete {
		return Answer{Status: Absent}, nil
	}
	switch elsewhere, err := s.InModulesAlone(sym); {
	case err != nil || elsewhere:
		return Answer{Reason: MaybeInModule}, err
	case coverage == None:
		return Answer{Status: Absent, Reason: VmlinuxOnly}, nil
	}
	return Answer{Status: Absent, Reason: SomeModules}, nil
}

// onlyCompiles reports whether a kernel of the set has the entry function of a system call,
// yet not the call. The function then proves nothing in another kernel of that architecture.
func (s *Set) onlyCompiles(arch, call, entry string) (bool, error) {
	for _, k := range s.Kernels {
		if k.Arch != arch || !k.Has(KnowsEvents) {
			continue
		}
		if defs, err := k.LookupVmlinux(Symbol{Syscall, call}); err != nil {
			return false, err
		} else if len(defs) > 0 {
			continue
		}
		for _, sym := range []Symbol{{Ksym, entry}, {Func, entry}, {Func, syscallBodyPrefix + call}, {Func, "__ia32_sys_" + call}, {Func, "__se_sys_" + call}} {
			if defs, err := k.LookupVmlinux(sym); err != nil || len(defs) > 0 {
				return true, err
			}
		}
	}
	return false, nil
}

// lacks names the fact without which the kernel cannot prove a symbol absent.
func (k *Kernel) lacks(sym Symbol) Reason {
	need, reason := Knowledge(0), NoReason
	switch sym.Kind {
	case Func, Ksym, Syscall:
		need, reason = KnowsSymbols, NeedsSymbols
	case Tracepoint:
		need, reason = KnowsTracepoints, NeedsTracepoints
		if strings.HasPrefix(sym.Name, "sys_enter_") || strings.HasPrefix(sym.Name, "sys_exit_") {
			need = KnowsEvents
		}
	case Var:
		need, reason = KnowsData, NeedsData
	case Kfunc:
		need, reason = KnowsKfuncs, NeedsKfuncs
	case Config:
		need, reason = KnowsConfig, NeedsConfig
	default:
	}
	if k.Has(need) || k.Origin == Program {
		return NoReason
	}
	return reason
}

// coverageOf is how many of the modules that could hold a kind of symbol are known.
func (k *Kernel) coverageOf(kind Kind) Coverage {
	if kind == Config || kind == LSM || kind == Syscall || k.Origin == Program {
		return Complete
	}
	switch m := k.Modules(); kind {
	case Ksym, Var:
		return m.Symbols
	case Func, Tracepoint:
		return max(m.Symbols, m.Types)
	default:
		return m.Types
	}
}

// InModulesAlone reports whether some kernel, of the set or built in, has a
// symbol in modules but not in vmlinux. A kernel whose modules are not all
// known may then have it too.
func (s *Set) InModulesAlone(sym Symbol) (bool, error) {
	if known, ok := s.moduleOnly.Load(sym); ok {
		return known.(bool), nil
	}
	found, err := s.anyInModulesAlone(sym, func(k *Kernel) ([]*Definition, error) { return k.Lookup(sym) })
	if err == nil && !found && (sym.Kind == Func || sym.Kind == Var) {
		found, err = s.anyInModulesAlone(Symbol{Ksym, sym.Name}, func(k *Kernel) ([]*Definition, error) { return k.kallsyms(sym, false) })
	}
	if err == nil {
		s.moduleOnly.Store(sym, found)
	}
	return found, err
}

func (s *Set) anyInModulesAlone(sym Symbol, lookup func(*Kernel) ([]*Definition, error)) (bool, error) {
	for _, k := range s.Kernels {
		if k.Modules().Count == 0 {
			continue
		}
		if defs, err := lookup(k); err != nil || len(defs) > 0 && !defs[0].InVmlinux() {
			return true, err
		}
	}
	f, err := builtin()
	if err != nil {
		return false, err
	}
	key, err := f.key(sym.Name)
	return key.moduleOnly.Has(sym.Kind), err
}
