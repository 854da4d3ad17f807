package corpus

import (
	"cmp"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
)

// Kind is the namespace of a [Symbol].
type Kind uint8

// The kinds of symbol. Corpus files store these numbers.
const (
	Struct Kind = iota
	Union
	Enum
	Enumerator // of a named or an unnamed enum; users write it "enum:"
	Typedef
	Func
	Tracepoint // named without its category
	LSM        // named as in SEC("lsm/file_open")
	Kfunc
	Syscall // named without sys_ or an architecture's prefix
	Config  // named with CONFIG_
	Var     // a variable; stored only if it has a type in BTF, and else as a [Ksym]
	Ksym    // an entry of kallsyms, named without its compiler suffix
	kindCount
)

var kindNames = [kindCount]string{
	"struct", "union", "enum", "enum", "typedef", "func", "tracepoint",
	"lsm", "kfunc", "syscall", "config", "var", "ksym",
}

// String is the kind as users write it before a colon, and as JSON has it.
func (k Kind) String() string {
	if k >= kindCount {
		return "invalid"
	}
	return kindNames[k]
}

// Kinds is a set of kinds.
type Kinds uint16

// UserKinds are the kinds that a name given without one may mean. A plain name that is none of them may yet be a [Var].
const UserKinds = Kinds(1<<Var - 1)

const allKinds = Kinds(1<<kindCount - 1)

// KindsOf makes a set.
func KindsOf(kinds ...Kind) Kinds {
	var set Kinds
	for _, k := range kinds {
		set |= 1 << k
	}
	return set
}

// Has reports whether k is in the set.
func (s Kinds) Has(k Kind) bool { return s&(1<<k) != 0 }

// Symbol is something that a kernel may have.
type Symbol struct {
	Kind Kind
	Name string
}

// String is the symbol as users write it, such as "struct:task_struct".
func (s Symbol) String() string { return s.Kind.String() + ":" + s.Name }

// Compare orders symbols by name, then by kind.
func (s Symbol) Compare(other Symbol) int {
	return cmp.Or(strings.Compare(s.Name, other.Name), cmp.Compare(s.Kind, other.Kind))
}

// Vmlinux stands for the kernel proper in [Definition.Modules].
const Vmlinux = "vmlinux"

// Definition is one meaning that a kernel gives a symbol. It is read-only, and
// kernels from one corpus file share the pointer to a definition they all have.
//
//	kind              Type                            Text
//	struct … typedef  the type                        -
//	enumerator        its enum, with that value only  -
//	func, kfunc, lsm  the prototype                   -
//	var               the variable                    -
//	tracepoint        prototype of the raw arguments  category
//	syscall           prototype, if known             the entry function's name
//	config            -                               value as in .config: y, m, 250, "text"
//	ksym              -                               the whole name, with any suffix
//
// A tracepoint's prototype leaves out the leading void *__data. Its Type, Text
// and Record are each unset where the source does not tell.
type Definition struct {
	Type *btfscan.Type
	// Record is what a tracepoint program's context points to, as tracefs's
	// format file has it: a struct that starts with the common_* fields.
	Record *btfscan.Type
	Text   string
	Flags  Flags
	// Copies is how many symbols of a holder have this very name; ksym only.
	Copies int
	// Modules is just [Vmlinux] if the kernel proper has the definition, and
	// else the sorted names of the modules that have it.
	Modules []string
}

// InVmlinux reports whether the kernel proper has the definition.
func (d *Definition) InVmlinux() bool { return len(d.Modules) > 0 && d.Modules[0] == Vmlinux }

// Flags are facts about a ksym or a tracepoint.
type Flags uint8

// The flags. Corpus files store these numbers.
const (
	// Code marks a text symbol, as against data.
	Code Flags = 1 << iota
	// Traceable marks a function that ftrace can hook; see [KnowsTraceable].
	Traceable
	// Blacklisted marks a function where kprobes are refused; see [KnowsBlacklist].
	Blacklisted
	// NoEvent marks a bare tracepoint: it has raw arguments but no tracefs event.
	NoEvent
	// NoRaw marks a tracefs event that is no raw tracepoint, such as sys_enter_openat.
	NoRaw
)
