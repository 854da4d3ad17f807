package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/corpus"
)

// host is a kernel that objects would be loaded into. One goroutine asks it
// questions; the first that fails sets err, and reads as unknown. Walks run side
// by side later, so they may read its fields but must look things up in its Kernel.
type host struct {
	*corpus.Kernel
	set      *corpus.Set
	patterns *patterns
	err      error
	answers  map[corpus.Symbol]corpus.Answer

	helpers, mapTypes numbers
	lacks             [featureCount]bool
	// level is the release that its eBPF support amounts to: its own, unless it has backports.
	level corpus.Version
}

func newHost(set *corpus.Set, k *corpus.Kernel, expanded *patterns) *host {
	h := &host{Kernel: k, set: set, patterns: expanded, level: k.Version, answers: map[corpus.Symbol]corpus.Answer{}}
	h.helpers, h.mapTypes = h.numbers("bpf_func_id"), h.numbers("bpf_map_type")
	for i, f := range features {
		h.lacks[i] = h.Version.Compare(f.since) < 0 && !h.shows(f.marker)
		if !h.lacks[i] && h.level.Compare(f.since) < 0 {
			h.level = f.since
		}
	}
	// Where a kernel has no global functions, libbpf makes them static.
	if h.lacks[featureGlobals] {
		h.lacks[featureGlobalPointers], h.lacks[featureVoidGlobals] = false, false
	}
	// Before timers, a bpf_timer is a struct like any other.
	h.lacks[featureTracingTimers] = h.lacks[featureTracingTimers] && h.shows("BPF_FUNC_timer_init")
	return h
}

func (h *host) keep(err error) { h.err = cmp.Or(h.err, err) }

// inVmlinux returns the definitions that the kernel proper has.
func (h *host) inVmlinux(kind corpus.Kind, name string) []*corpus.Definition {
	defs, err := h.LookupVmlinux(corpus.Symbol{Kind: kind, Name: name})
	h.keep(err)
	return defs
}

// find looks in the kernel proper and, as libbpf does, in modules only if that has nothing.
func (h *host) find(kind corpus.Kind, name string) corpus.Answer {
	symbol := corpus.Symbol{Kind: kind, Name: name}
	a, ok := h.answers[symbol]
	if ok {
		return a
	}
	if defs := h.inVmlinux(kind, name); len(defs) > 0 {
		a = corpus.Answer{Status: corpus.Present, Definitions: defs}
	} else {
		var err error
		a, err = h.set.Answer(h.Kernel, symbol)
		h.keep(err)
	}
	h.answers[symbol] = a
	return a
}

// config returns the value of an option, which is empty if it is not set.
func (h *host) config(option string) (value string, known bool) {
	if defs := h.inVmlinux(corpus.Config, "CONFIG_"+option); len(defs) > 0 {
		return defs[0].Text, true
	}
	return "", h.Has(corpus.KnowsConfig)
}

// witnesses are functions that a kernel has exactly if it is built with an option.
var witnesses = [][2]string{
	{"BPF_KPROBE_OVERRIDE", "bpf_override_return"},
	{"CGROUP_BPF", "cgroup_bpf_prog_attach"},
	{"DYNAMIC_FTRACE", "ftrace_location"},
	{"FPROBE", "register_fprobe"},
	{"FUNCTION_ERROR_INJECTION", "within_error_injection_list"},
	{"KPROBES", "register_kprobe"},
	{"NETFILTER_BPF_LINK", "bpf_nf_link_attach"},
	{"NETKIT", "netkit_prog_attach"},
	{"UPROBES", "uprobe_register"},
}

// built says whether an option is set, going by the config or else by the symbols.
func (h *host) built(option string) (set, known bool) {
	if h.Has(corpus.KnowsConfig) {
		value, _ := h.config(option)
		return value != "" && value != "n", true
	}
	i := slices.IndexFunc(witnesses, func(w [2]string) bool { return w[0] == option })
	if i < 0 || !h.Has(corpus.KnowsSymbols) || h.before(5, 0) { // older kernels may name them otherwise
		return false, false
	}
	return len(h.inVmlinux(corpus.Ksym, witnesses[i][1])) > 0, true
}

// without reports whether the kernel is known to be built without an option.
func (h *host) without(option string) bool {
	set, known := h.built(option)
	return known && !set
}

// with reports whether the kernel is known to be built with an option.
func (h *host) with(option string) bool {
	set, _ := h.built(option)
	return set
}

// before reports whether the kernel is known to be older than a release.
func (h *host) before(major, minor int) bool {
	return h.Version != corpus.Version{} && h.Version.Compare(corpus.Version{Major: major, Minor: minor}) < 0
}

// numbers are the values of one of the kernel's enums, without its sentinel.
// They are nil if the kernel's types lack the enum.
type numbers []bool

func (n numbers) lacks(value int64) bool {
	return n != nil && (value < 0 || value >= int64(len(n)) || !n[value])
}

func (h *host) numbers(enum string) numbers {
	defs := h.inVmlinux(corpus.Enum, enum)
	if len(defs) == 0 {
		return nil
	}
	values := defs[0].Type.Values
	n := make(numbers, len(values))
	for _, v := range values {
		if v.Value >= 0 && v.Value < int64(len(n)) && !strings.HasPrefix(v.Name, "__") {
			n[v.Value] = true
		}
	}
	return n
}

// shows reports whether the kernel has an enumerator, or a member written as "struct.member".
func (h *host) shows(marker string) bool {
	name, member, isMember := strings.Cut(marker, ".")
	if !isMember {
		return len(h.inVmlinux(corpus.Enumerator, name)) > 0
	}
	return slices.ContainsFunc(h.inVmlinux(corpus.Struct, name), func(d *corpus.Definition) bool {
		_, ok := d.Type.Field(member)
		return ok
	})
}

// syscallPrefix is what starts the names of the functions that enter system
// calls, and wrapped says whether they take their arguments in a pt_regs.
func (h *host) syscallPrefix() (prefix string, wrapped, known bool) {
	arch := map[string]struct {
		name         string
		major, minor int
	}{
		"x86_64": {"x64", 4, 17}, "i686": {"ia32", 5, 7}, "arm64": {"arm64", 4, 19},
		"s390x": {"s390x", 5, 1}, "riscv64": {"riscv", 6, 6},
	}[h.Arch]
	if arch.name == "" {
		// libbpf finds no wrapper on ppc64 either, where the names have no prefix.
		return "__se_sys_", false, h.Arch != "unknown"
	}
	prefix = "__" + arch.name + "_sys_"
	switch {
	case h.Has(corpus.KnowsConfig):
		wrapped = h.with("ARCH_HAS_SYSCALL_WRAPPER")
	case len(h.inVmlinux(corpus.Func, prefix+"bpf")) > 0:
		wrapped = true
	case h.Version == corpus.Version{}:
		return prefix, false, false
	default:
		wrapped = !h.before(arch.major, arch.minor)
	}
	if !wrapped {
		prefix = "__se_sys_"
	}
	return prefix, wrapped, true
}

// modulesOf names the modules that hold definitions: "module a" or "one of the modules a, b".
func modulesOf(defs []*corpus.Definition) string {
	const shown = 3
	var names []string
	for _, d := range defs {
		names = append(names, d.Modules...)
	}
	slices.Sort(names)
	switch names = slices.Compact(names); {
	case len(names) == 1:
		return "module " + names[0]
	case len(names) > shown:
		return fmt.Sprintf("the modules %s and others", strings.Join(names[:shown], ", "))
	}
	return "the modules " + strings.Join(names, ", ")
}

func inModule(a corpus.Answer) bool { return len(a.Definitions) > 0 && !a.Definitions[0].InVmlinux() }
