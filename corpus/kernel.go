// Package corpus finds kernels, says which they are, and answers what they have.
//
// Kernels come from files as distributions ship them, from the running system,
// or from a corpus file, which stores many kernels with each definition once.
// All give the same answers. Ask through a [Set], which tells a symbol that is
// absent from one that cannot be known.
package corpus

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/depcheck/depcheck/btfscan"
)

// Coverage says how many of a kernel's modules are known.
type Coverage uint8

// The coverages, from least to most.
const (
	None Coverage = iota
	Partial
	Complete
)

func (c Coverage) String() string {
	return [...]string{"none", "partial", "complete"}[min(c, Complete)]
}

// Knowledge is the set of facts that a kernel's source supplied besides types.
type Knowledge uint16

// The facts. Corpus files store these numbers.
const (
	// KnowsSymbols: every text symbol of vmlinux is listed as a [Ksym].
	KnowsSymbols Knowledge = 1 << iota
	// KnowsData: so is every data symbol, as under CONFIG_KALLSYMS_ALL.
	KnowsData
	// KnowsTraceable: the [Traceable] flag can be trusted.
	KnowsTraceable
	// KnowsBlacklist: the [Blacklisted] flag can be trusted.
	KnowsBlacklist
	// KnowsTracepoints: every raw tracepoint of vmlinux is listed.
	KnowsTracepoints
	// KnowsEvents: so is every tracefs event, with its category.
	KnowsEvents
	// KnowsConfig: every option that is set is listed.
	KnowsConfig
	// KnowsKfuncs: every kfunc is listed.
	KnowsKfuncs
)

// Origin says where a kernel's types were read from.
type Origin uint8

// The origins. Corpus files store these numbers.
const (
	// OwnBTF is BTF that the kernel carries and offers to loaders.
	OwnBTF Origin = iota
	// ExternalBTF was made apart from a kernel that has none, as by BTFHub.
	ExternalBTF
	// DWARF is the debug information of a kernel that has no BTF.
	DWARF
	// Program is a user-space ELF file: no kernel at all.
	Program
)

func (o Origin) String() string {
	return [...]string{"btf", "external-btf", "dwarf", "program"}[min(o, Program)]
}

// Kernel is one build of Linux. It is read-only, and safe for concurrent use.
type Kernel struct {
	// ID names the kernel in results. It is unique within a [Set].
	ID string
	// Release is what uname -r prints or, failing that, the name of the source.
	Release string
	Version Version
	// Arch is as uname -m has it, but arm64 and arm; "unknown" if the types do not tell.
	Arch        string
	Flavour     string
	BigEndian   bool
	PointerSize btfscan.Bytes

	Origin Origin
	Knows  Knowledge

	label  string // tells two builds of one release apart, such as "18.04"
	place  string // tells two copies of one build apart: the directory that holds each
	digest digest // of vmlinux's types
	store  keeper
	slot   int // which of the store's kernels this is
}

// Modules says what is known of a kernel's modules.
type Modules struct {
	// Count is how many modules the kernel came with.
	Count int
	// Types and Symbols differ where modules have no BTF, as before 5.11, or come as bare BTF.
	Types, Symbols Coverage

	digest digest // of their BTF
}

// Modules opens the kernel's modules, if that has not happened yet, and says what they cover.
func (k *Kernel) Modules() Modules {
	if k.store == nil {
		return Modules{}
	}
	return k.store.modules(k.slot)
}

// digest tells builds apart.
type digest uint64

// Has reports whether the kernel's source supplied all these facts.
func (k *Kernel) Has(facts Knowledge) bool { return k.Knows&facts == facts }

// ByteOrder is the kernel's byte order.
func (k *Kernel) ByteOrder() binary.ByteOrder {
	if k.BigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

var errNotOpened = errors.New("this kernel has no types; take kernels from corpus.Open")

// scope is how much of a kernel a question needs.
type scope bool

const (
	vmlinuxOnly scope = false
	withModules scope = true
)

// keeper is where definitions are: one kernel's own files, or a corpus file,
// whose kernels are told apart by their slots.
type keeper interface {
	modules(slot int) Modules
	// moduleDigests has each module that defines anything, with the digest of its BTF where that is known.
	moduleDigests(slot int) map[string]digest
	// lookup returns the definitions of a symbol, vmlinux's first.
	lookup(slot int, s Symbol, where scope) ([]*Definition, error)
	// scan returns the symbols that pass the filter and that any of the slots
	// has, in any order. It may repeat one.
	scan(slots []int, f filter) ([]Symbol, error)
}

// filter narrows a scan.
type filter struct {
	kinds Kinds
	name  glob
	// mentions, if set, lets the store leave out symbols whose own definitions lack this text.
	mentions string
	// differing lets the store leave out symbols that all the slots define alike.
	differing bool
	// padding keeps the symbols that mark the bytes before each function.
	padding bool
}

// Lookup returns the kernel's distinct definitions of a symbol, vmlinux's
// first. Finding none does not prove it absent: [Set.Answer] judges that.
func (k *Kernel) Lookup(s Symbol) ([]*Definition, error) { return k.lookup(s, withModules) }

// LookupVmlinux is like [Kernel.Lookup] for the kernel proper. It opens no module.
func (k *Kernel) LookupVmlinux(s Symbol) ([]*Definition, error) { return k.lookup(s, vmlinuxOnly) }

func (k *Kernel) lookup(s Symbol, where scope) ([]*Definition, error) {
	if k.store == nil {
		return nil, errNotOpened
	}
	defs, err := k.store.lookup(k.slot, s, where)
	if err != nil {
		return nil, fmt.Errorf("read %s of %s: %w", s, k.ID, err)
	}
	return defs, nil
}
