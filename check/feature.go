package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
)

// feature is something that a verifier has learnt, and that no enum lists.
type feature uint8

const (
	featureLessThan feature = iota
	featureCalls
	featureJump32
	featureData
	featureLoops
	featureConstantData
	featureGlobals
	featureSleepable
	featureModuleBTF
	featureAtomics
	featureGlobalPointers
	featureKfuncs
	featureCallbacks
	featureFragments
	featureSleepableUprobes
	featureStructArguments
	featureKfuncAddresses
	featureOpsLinks
	featureV4
	featureV4Operands
	featureLazyGlobals
	featureMayGoto
	featureAcquire
	featureJumpTables
	featureTracingTimers
	featureVoidGlobals
	featureCount
)

// features say which release brought each. An older kernel counts as having it
// if it shows the marker, which came with it or soon after: so backports count.
var features = [featureCount]struct {
	name   string
	since  corpus.Version
	marker string
	// whenReached says that older verifiers object only where they meet it.
	whenReached bool
	next        string
}{
	featureLessThan:         {"jumps on less-than", release(4, 14), "BPF_FUNC_redirect_map", false, "compile with -mcpu=v1"},
	featureCalls:            {"calls between functions", release(4, 16), "bpf_prog_aux.func_cnt", false, "mark the function __always_inline"},
	featureJump32:           {"32-bit jumps", release(5, 1), "BPF_FUNC_spin_lock", false, "compile with -mcpu=v2"},
	featureData:             {"global variables", release(5, 2), "bpf_map_ops.map_direct_value_addr", true, "keep the data in a map"},
	featureLoops:            {"loops", release(5, 3), "bpf_verifier_state.branches", false, "unroll the loop"},
	featureConstantData:     {"constants in .rodata", release(5, 5), "BPF_FUNC_skb_output", true, ""},
	featureGlobals:          {"global functions", release(5, 6), "BPF_PROG_TYPE_EXT", false, ""},
	featureSleepable:        {"sleepable programs", release(5, 10), "BPF_FUNC_copy_from_user", false, "drop .s from the section"},
	featureModuleBTF:        {"BTF in modules", release(5, 11), "module.btf_data", false, ""},
	featureAtomics:          {"atomic operations other than add", release(5, 12), "BPF_FUNC_check_mtu", false, "use __sync_fetch_and_add alone, without its result, and -mcpu=v2"},
	featureGlobalPointers:   {"pointers to memory as arguments of global functions", release(5, 12), "BPF_FUNC_check_mtu", false, "make the function static"},
	featureKfuncs:           {"calls to kfuncs", release(5, 13), "bpf_prog_aux.kfunc_tab", false, "use a helper"},
	featureCallbacks:        {"callbacks", release(5, 13), "BPF_FUNC_for_each_map_elem", false, "keep the program with the callback apart from its fallback: no guard helps"},
	featureFragments:        {"XDP fragments", release(5, 18), "bpf_prog_aux.xdp_has_frags", false, "drop .frags from the section, unless user space clears the flag that it sets"},
	featureSleepableUprobes: {"sleepable uprobes", release(6, 0), "BPF_LSM_CGROUP", false, "drop .s from the section"},
	featureStructArguments:  {"struct arguments", release(6, 1), "btf_func_model.arg_flags", false, ""},
	featureKfuncAddresses:   {"taking the address of a kfunc that it has", release(6, 4), "BPF_PROG_TYPE_NETFILTER", false, "test for the kfunc in user space, and pass the answer in .rodata"},
	featureOpsLinks:         {"struct_ops with links", release(6, 4), "BPF_F_LINK", false, "put the map in .struct_ops"},
	featureV4:               {"instructions of -mcpu=v4", release(6, 6), "BPF_TRACE_UPROBE_MULTI", false, "compile with -mcpu=v3"},
	featureV4Operands:       {"instructions of -mcpu=v4", release(6, 6), "BPF_TRACE_UPROBE_MULTI", true, "compile with -mcpu=v3"},
	featureLazyGlobals:      {"dead global functions", release(6, 8), "bpf_func_info_aux.called", false, ""},
	featureMayGoto:          {"may_goto", release(6, 9), "BPF_MAP_TYPE_ARENA", false, "bound the loop, or use bpf_loop"},
	featureAcquire:          {"load-acquire and store-release", release(6, 15), "bpf_res_spin_lock.val", false, "use plain loads and stores"},
	featureJumpTables:       {"jump tables", release(6, 19), "BPF_MAP_TYPE_INSN_ARRAY", false, "compile with -fno-jump-tables"},
	featureTracingTimers:    {"maps with timers in kprobe, tracepoint and perf_event programs", release(7, 0), "BPF_TRACE_FSESSION", false, "use fentry or tp_btf, or keep the timer in a map of its own"},
	featureVoidGlobals:      {"global functions that return void", release(7, 1), "BPF_MAP_TYPE_RHASH", true, "make the function static, or return an int"},
}

func release(major, minor int) corpus.Version { return corpus.Version{Major: major, Minor: minor} }

func (f feature) finding(rule RuleID) Finding {
	about := features[f]
	return Finding{
		Rule: rule, Verdict: Fail, Symbol: about.name, Next: about.next,
		Message: fmt.Sprintf("the kernel has no support for %s, which came in Linux %s", about.name, about.since),
	}
}

// featureOf returns what an instruction needs beyond the first instruction set.
func featureOf(o *bpfobj.Object, in bpfobj.Insn) (feature, bool) {
	switch {
	case in.Ref == bpfobj.RefFunc && in.Wide():
		return featureCallbacks, true
	case in.Ref == bpfobj.RefFunc:
		return featureCalls, true
	case in.Ref == bpfobj.RefData, in.Ref == bpfobj.RefExtern && o.Externs[in.Target].Kind == bpfobj.Kconfig:
		return featureData, true
	case in.Jump():
		return featureOfJump(in)
	case in.Memory() && in.Mode() == bpfobj.ModeAtomic:
		if in.Imm == bpfobj.LoadAcquire || in.Imm == bpfobj.StoreRelease {
			return featureAcquire, true
		}
		return featureAtomics, in.Imm != bpfobj.Add
	case in.Memory():
		return featureV4, in.Mode() == bpfobj.ModeMemSX
	case in.Class() == bpfobj.ClassLD:
		return 0, false
	case in.Operation() == bpfobj.End:
		return featureV4, in.Class() == bpfobj.ClassALU64
	case in.Operation() == bpfobj.Mov && in.Off == 1:
		return 0, false // a cast to or from an arena, which its map's type stands for
	}
	return featureV4Operands, in.Off != 0 // signed division, or a move that extends the sign
}

// takesMemory reports whether a global function has a parameter that points to
// anything but the context of a program that calls it.
func takesMemory(f, program *bpfobj.Func) bool {
	return f.Global && f.Type != nil && slices.ContainsFunc(f.Type.Members, func(p btfscan.Member) bool {
		context := p.Name == "ctx" || pointee(p) == "pt_regs" || pointee(p) != "" &&
			(program.Context == nil || pointee(p) == program.Context.Name)
		return p.Type.Underlying().Kind == btfscan.Pointer && !context
	})
}

func returnsVoid(f *bpfobj.Func) bool {
	return f.Global && f.Type != nil && f.Type.Elem.Underlying().Kind == btfscan.Void
}

// interrupts reports whether programs of a type may run in any context, so that the kernel keeps some maps from them.
func interrupts(programType string) bool {
	return slices.Contains([]string{"KPROBE", "TRACEPOINT", "PERF_EVENT", "RAW_TRACEPOINT", "RAW_TRACEPOINT_WRITABLE"}, programType)
}

func featureOfJump(in bpfobj.Insn) (feature, bool) {
	switch op := in.Operation(); {
	case op == bpfobj.MayGoto:
		return featureMayGoto, true
	case op == bpfobj.JA && in.UsesSrc():
		return featureJumpTables, true
	case op == bpfobj.JA:
		return featureV4, in.Class() == bpfobj.ClassJMP32
	case in.Class() == bpfobj.ClassJMP32:
		return featureJump32, true
	default:
		return featureLessThan, op >= bpfobj.JLT
	}
}

// mapTypeName gives the enumerator for a value of enum bpf_map_type.
func mapTypeName(value uint32) string {
	names := strings.Fields(`UNSPEC HASH ARRAY PROG_ARRAY PERF_EVENT_ARRAY PERCPU_HASH PERCPU_ARRAY STACK_TRACE
		CGROUP_ARRAY LRU_HASH LRU_PERCPU_HASH LPM_TRIE ARRAY_OF_MAPS HASH_OF_MAPS DEVMAP SOCKMAP CPUMAP XSKMAP SOCKHASH
		CGROUP_STORAGE REUSEPORT_SOCKARRAY PERCPU_CGROUP_STORAGE QUEUE STACK SK_STORAGE DEVMAP_HASH STRUCT_OPS RINGBUF
		INODE_STORAGE TASK_STORAGE BLOOM_FILTER USER_RINGBUF CGRP_STORAGE ARENA INSN_ARRAY RHASH`)
	if uint64(value) < uint64(len(names)) {
		return "BPF_MAP_TYPE_" + names[value]
	}
	return "map type " + strconv.FormatUint(uint64(value), 10)
}

// loadedHelper is the helper that a call reaches. On a kernel without
// bpf_probe_read_kernel and its kin, loaders fall back on bpf_probe_read.
func (h *host) loadedHelper(id int64) int64 {
	const probeRead, probeReadStr = 4, 45
	const probeReadUser, probeReadKernel, probeReadUserStr, probeReadKernelStr = 112, 113, 114, 115
	if h.helpers.lacks(probeReadKernel) {
		switch id {
		case probeReadUser, probeReadKernel:
			return probeRead
		case probeReadUserStr, probeReadKernelStr:
			return probeReadStr
		}
	}
	return id
}

// helperOption is the option, after CONFIG_, without which a listed helper is not built.
func helperOption(name string) string {
	switch name {
	case "bpf_override_return":
		return "BPF_KPROBE_OVERRIDE"
	case "bpf_probe_read", "bpf_probe_read_str":
		return "ARCH_HAS_NON_OVERLAPPING_ADDRESS_SPACE"
	}
	return ""
}
