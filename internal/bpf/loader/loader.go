// Package loader describes, as data, the libraries that load eBPF objects: the
// section names that each knows, and what it changes in a program on the way.
package loader

import (
	"strings"

	"github.com/cilium/ebpf/asm"
)

// Loader is the rules of one library.
type Loader struct {
	// Kinds are its section names, without .s and .frags. A name comes before those that start it.
	Kinds []Kind
	// Fallbacks give the helper that it calls on a kernel that lacks another.
	Fallbacks map[asm.BuiltinFunc]asm.BuiltinFunc
	// ResizesLoads says that it fits a direct load or store to the size of the kernel's field.
	ResizesLoads bool
	// DemotesGlobals says that it makes global functions static for a kernel that has none.
	DemotesGlobals bool
}

// Poison is the helper that loaders call in place of a relocation that fails.
// Programs call it too, to refuse a kernel that none of their branches fits.
const Poison = 0xbad2310

// Hook is the kind of place that a program attaches to, as far as the kernel's
// types and symbols bear on it.
type Hook uint8

// The hooks.
const (
	NoHook Hook = iota // a socket, a device, a cgroup, user space
	Kprobe
	Syscall
	Multi
	Tracepoint
	Raw
	TypedRaw
	Entry
	Exit
	Modify
	TypedMulti
	LSM
	Iter
	Ops
)

// Typed reports whether the kernel finds the program's target in its own BTF.
func (h Hook) Typed() bool { return h >= TypedRaw }

// Trampoline reports whether the hook is a BPF trampoline on an ordinary function.
func (h Hook) Trampoline() bool { return h >= Entry && h <= TypedMulti }

// Kind is one of the section names that a loader knows.
type Kind struct {
	Name string
	Hook Hook
	// Program and Attach name enumerators, after BPF_PROG_TYPE_ and BPF_. Attach
	// is empty where it is no newer than the program type, or not required.
	Program, Attach string
	// Config is an option that must be set, after CONFIG_.
	Config string
}

// Section is what the name of a program's section says. Its Kind is zero if the
// loader does not know the name, so that user space must give the type.
type Section struct {
	Kind
	// Head is the name up to its first slash, and Target the rest.
	Head, Target                   string
	Optional, Sleepable, Fragments bool
}

// Section reads the name of a program's section.
func (l *Loader) Section(name string) Section {
	var s Section
	name, s.Optional = strings.CutPrefix(name, "?")
	s.Head, s.Target, _ = strings.Cut(name, "/")
	base, sleepable := strings.CutSuffix(s.Head, ".s")
	base, s.Fragments = strings.CutSuffix(base, ".frags")
	for _, kind := range l.Kinds {
		// cilium/ebpf and iproute2 go by a prefix, as in "socket1" or "xdp_drop". But "tcp_events" is not "tc".
		if kind.Name == base || kind.Hook == NoHook && strings.HasPrefix(base+"/"+s.Target, kind.Name) && !strings.HasPrefix(base, "tcp") {
			s.Kind, s.Sleepable = kind, sleepable
			break
		}
	}
	return s
}

// Returns reports whether a probe runs when its function returns.
func (s Section) Returns() bool { return strings.HasPrefix(s.Name, "kret") }
