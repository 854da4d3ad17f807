package corpus

import (
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/internal/kernelfile/kallsyms"
	"github.com/depcheck/depcheck/internal/kernelfile/kmod"
	"github.com/depcheck/depcheck/internal/kernelfile/vmlinux"
)

// factSources is all that came with a kernel. Any part may be missing.
type factSources struct {
	types   *btfscan.Table
	arch    string
	version Version
	image   *vmlinux.Image
	symbols func() ([]byte, error) // the text of a System.map or of /proc/kallsyms
	config  []byte                 // the text of a .config
	tracefs string                 // a readable tracefs of the running kernel
}

// factKind answers for one kind of symbol.
type factKind interface {
	define(name string) []Definition
	// names yields every name that define knows.
	names() iter.Seq[string]
}

// factHolder holds what is not simply a type: each kind has its own source, or none.
type factHolder [kindCount]factKind

func (h *factHolder) define(s Symbol) []Definition {
	if s.Kind >= kindCount || h[s.Kind] == nil {
		return nil
	}
	return h[s.Kind].define(s.Name)
}

func (h *factHolder) symbols(kinds Kinds) iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for kind, source := range h {
			if source == nil || !kinds.Has(Kind(kind)) {
				continue
			}
			for name := range source.names() {
				if !yield(Symbol{Kind(kind), name}) {
					return
				}
			}
		}
	}
}

// newVmlinuxFacts reads what the kernel proper has besides types. A source that
// cannot be read gives a warning, and leaves its facts out of knows. The holder
// does not keep the image.
func newVmlinuxFacts(src factSources) (h holder, knows Knowledge, warnings []error) {
	warn := func(err error) {
		if err != nil {
			warnings = append(warnings, err)
		}
	}
	types := factTypes{own: src.types}
	kernel, err := src.readSymbols()
	warn(err)
	config, err := src.readConfig()
	warn(err)

	facts := &factHolder{LSM: lsmFacts{types}, Kfunc: kfuncFacts{types, kernel.Kfuncs}}
	if config != nil {
		facts[Config] = config
		knows |= KnowsConfig
	}
	var ksyms *ksymFacts
	if kernel.Symbols != nil {
		ksyms = newKsymFacts(kernel.Symbols)
		facts[Ksym] = ksyms
		knows |= KnowsSymbols | knowsIf(kernel.Symbols.HasData(), KnowsData) |
			knowsIf(kernel.KnowsTraceable, KnowsTraceable) | knowsIf(kernel.KnowsBlacklist, KnowsBlacklist)
		if live := tracefsDir(src.tracefs); !kernel.KnowsTraceable && live.readable(filterFunctionsFile) {
			ksyms.prepare = func(t kallsyms.Table) { markListed(t, live.traceable()[""]) }
			knows |= KnowsTraceable
		}
	}

	tracepoints := &tracepointFacts{types: types, ksyms: ksyms}
	if live := tracefsDir(src.tracefs); kernel.KnowsEvents {
		tracepoints.setEvents(kernel.Events)
		knows |= KnowsEvents | KnowsTracepoints
	} else if live.readable(eventsFile) {
		tracepoints.setLiveEvents(live)
		knows |= KnowsEvents | KnowsTracepoints
	} else if types.listsTracepoints() {
		knows |= KnowsTracepoints
	}
	facts[Tracepoint] = tracepoints
	facts[Syscall] = newSyscallFacts(src.arch, tracepoints, kernel.Syscalls)
	knows |= knowsIf(kernel.KnowsKfuncs || types.listsKfuncs(src.version), KnowsKfuncs)
	return facts, knows, warnings
}

func knowsIf(known bool, facts Knowledge) Knowledge {
	if known {
		return facts
	}
	return 0
}

// readSymbols prefers the image, whose tables say the most. The kernel that it
// returns is never nil, and has no symbols if no source had any.
func (src factSources) readSymbols() (*kallsyms.Kernel, error) {
	var listErr error
	listed := sync.OnceValue(func() kallsyms.Table {
		var l *kallsyms.Listing
		if l, listErr = src.listing(); l == nil {
			return nil
		}
		return l.Kernel
	})
	if src.image != nil {
		kernel, err := kallsyms.Read(src.image, listed)
		if err == nil {
			return kernel, listErr
		}
		// Nothing vouches for a System.map that the image could not be checked against.
		return &kallsyms.Kernel{}, fmt.Errorf("symbols are unknown: %w", err)
	}
	symbols := listed()
	return &kallsyms.Kernel{Symbols: symbols}, listErr
}

// listing is nil if there is no list of symbols, or only Debian's placeholder.
func (src factSources) listing() (*kallsyms.Listing, error) {
	if src.symbols == nil {
		return nil, nil
	}
	text, err := src.symbols()
	if err != nil {
		return nil, fmt.Errorf("read the list of symbols: %w", err)
	}
	l, err := kallsyms.Parse(text)
	if err != nil && !errors.Is(err, kallsyms.ErrStub) {
		return nil, fmt.Errorf("read the list of symbols: %w", err)
	}
	return l, nil
}

// newModuleFacts holds what a module has besides types. Either m or types may be nil.
func newModuleFacts(m *kmod.Module, types *btfscan.Table, base factSources) holder {
	both := factTypes{own: types, base: base.types}
	tracepoints := &tracepointFacts{types: both}
	facts := &factHolder{Tracepoint: tracepoints, Kfunc: kfuncFacts{types: both}}
	if m != nil {
		tracepoints.ksyms = newKsymFacts(m.Symbols)
		tracepoints.setEvents(m.Events)
		facts[Ksym], facts[Kfunc] = tracepoints.ksyms, kfuncFacts{both, m.Kfuncs}
	} else if base.tracefs != "" {
		tracepoints.setLiveEvents(tracefsDir(base.tracefs))
	}
	return facts
}

// loadedModuleSymbols holds the symbols of each module that /proc/kallsyms
// names. It is empty if that cannot be read, which newVmlinuxFacts warns of.
func loadedModuleSymbols(src factSources) map[string]holder {
	l, _ := src.listing()
	if l == nil {
		return nil
	}
	traceable := sync.OnceValue(tracefsDir(src.tracefs).traceable)
	holders := make(map[string]holder, len(l.Modules))
	for module, symbols := range l.Modules {
		ksyms := newKsymFacts(symbols.OfModule())
		ksyms.prepare = func(t kallsyms.Table) { markListed(t, traceable()[module]) }
		holders[module] = &factHolder{Ksym: ksyms}
	}
	return holders
}
