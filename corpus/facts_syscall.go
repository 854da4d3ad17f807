package corpus

import (
	"iter"
	"strings"
	"sync"

	"github.com/depcheck/depcheck/btfscan"
)

// syscallFacts holds the system calls whose entry function the kernel has.
type syscallFacts struct {
	*tracepointFacts
	// prefix is what the names of the entry functions start with.
	prefix func() string
}

const (
	plainEntryPrefix  = "sys_"
	syscallBodyPrefix = "__do_sys_" // has the real parameters, but is mostly inlined
)

func newSyscallFacts(arch string, t *tracepointFacts) *syscallFacts {
	s := &syscallFacts{tracepointFacts: t}
	s.prefix = sync.OnceValue(func() string {
		wrappers := []string{"__x64_sys_", "__arm64_sys_", "__s390x_sys_", "__riscv_sys_"}
		if arch != "x86_64" {
			wrappers = append(wrappers, "__ia32_sys_")
		}
		for _, prefix := range wrappers {
			if s.hasFunction(prefix+"read") || s.hasFunction(prefix+"close") || s.hasFunction(prefix+"openat") {
				return prefix
			}
		}
		return plainEntryPrefix
	})
	return s
}

// hasFunction passes over the weak stubs of calls that were configured out,
// where symbols tell them apart.
func (s *syscallFacts) hasFunction(name string) bool {
	if s.ksyms != nil {
		return s.ksyms.strong(name)
	}
	return s.types.declared(btfscan.Func, name) != nil
}

// aliasPrefixes start the other names of an entry function. BTF has only one
// name for each address.
func (s *syscallFacts) aliasPrefixes() []string {
	switch s.prefix() {
	case plainEntryPrefix:
		return []string{syscallBodyPrefix, "__se_sys_", "SyS_"}
	case "__x64_sys_":
		return []string{syscallBodyPrefix, "__ia32_sys_"}
	}
	return []string{syscallBodyPrefix, "__se_sys_"}
}

func (s *syscallFacts) exists(name string) bool {
	entry, aliased := s.hasFunction(s.prefix()+name), false
	for _, prefix := range s.aliasPrefixes() {
		aliased = aliased || s.hasFunction(prefix+name)
	}
	switch {
	case s.ksyms != nil && !entry:
		return false
	case aliased || s.prefix() != plainEntryPrefix:
		return aliased || entry
	}
	// sys_ also starts names such as sys_fillrect.
	return entry && (s.eventsNamed("sys_enter_"+name, false) != nil || isEntry(s.types.declared(btfscan.Func, plainEntryPrefix+name)))
}

// isEntry recognises the entry functions that have no alias: they return a
// long, and take nothing or, on powerpc from 6.1, the registers.
func isEntry(f *btfscan.Type) bool {
	if f == nil || f.Elem.Kind != btfscan.Int || !strings.Contains(f.Elem.Name, "long") {
		return false
	}
	return len(f.Members) == 0 || len(f.Members) == 1 && f.Members[0].Type.String() == "const struct pt_regs *"
}

func (s *syscallFacts) define(name string) []Definition {
	if !s.exists(name) {
		return nil
	}
	return []Definition{{Type: s.prototype(name), Text: s.prefix() + name}}
}

// prototype is nil where only the wrapper, which takes registers, is known.
func (s *syscallFacts) prototype(name string) *btfscan.Type {
	for _, e := range s.eventsNamed("sys_enter_"+name, false) {
		if fields := s.fields(e); fields != nil {
			return s.prototypeOf(fields)
		}
	}
	body := s.types.prototype(s.types.declared(btfscan.Func, syscallBodyPrefix+name))
	if body != nil && len(body.Members) == 1 && body.Members[0].Name == "__unused" { // SYSCALL_DEFINE0
		return s.prototypeOf(nil)
	}
	return body
}

func (s *syscallFacts) prototypeOf(fields []placedField) *btfscan.Type {
	prototype := btfscan.Type{Kind: btfscan.Func, Elem: s.types.builtin("long")}
	for _, f := range fields {
		if f.Name == "__syscall_nr" || strings.HasPrefix(f.Type, "__data_loc") {
			continue
		}
		parameter := btfscan.Member{Name: f.Name, Type: s.types.spelled(f.Type)}
		if parameter.Type == nil {
			parameter.Type = s.types.ofField(f.Field)
		}
		prototype.Members = append(prototype.Members, parameter)
	}
	return btfscan.New(prototype)
}

func (s *syscallFacts) names() iter.Seq[string] {
	if s.ksyms == nil {
		return definedOnly(s, s.types.withPrefix(btfscan.Func, append(s.aliasPrefixes(), s.prefix())...))
	}
	var names []string
	for symbol := range s.ksyms.names() {
		if name, ok := strings.CutPrefix(symbol, s.prefix()); ok {
			names = append(names, name)
		}
	}
	return definedOnly(s, names)
}
