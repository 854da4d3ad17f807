package check

import "strings"

// hook is the kind of place that a program attaches to, as far as the kernel's
// types and symbols bear on it.
type hook uint8

const (
	hookNone hook = iota // a socket, a device, a cgroup, user space
	hookKprobe
	hookSyscall
	hookMulti
	hookTracepoint
	hookRaw
	hookTypedRaw
	hookEntry
	hookExit
	hookModify
	hookTypedMulti
	hookLSM
	hookIter
	hookOps
)

// sectionKind is one of the section names that loaders know.
type sectionKind struct {
	name string
	hook hook
	// program and attach name enumerators, after BPF_PROG_TYPE_ and BPF_. attach
	// is empty where it is no newer than the program type, or not required.
	program, attach string
	// config is an option that must be set, after CONFIG_.
	config string
}

// sectionKinds leave out the suffixes .s and .frags. A name comes before those that start it.
var sectionKinds = []sectionKind{
	{"kprobe.multi", hookMulti, "KPROBE", "TRACE_KPROBE_MULTI", "FPROBE"},
	{"kretprobe.multi", hookMulti, "KPROBE", "TRACE_KPROBE_MULTI", "FPROBE"},
	{"kprobe.session", hookMulti, "KPROBE", "TRACE_KPROBE_SESSION", "FPROBE"},
	{"kprobe", hookKprobe, "KPROBE", "", "KPROBES"},
	{"kretprobe", hookKprobe, "KPROBE", "", "KPROBES"},
	{"ksyscall", hookSyscall, "KPROBE", "", "KPROBES"},
	{"kretsyscall", hookSyscall, "KPROBE", "", "KPROBES"},
	{"uprobe.multi", hookNone, "KPROBE", "TRACE_UPROBE_MULTI", "UPROBES"},
	{"uretprobe.multi", hookNone, "KPROBE", "TRACE_UPROBE_MULTI", "UPROBES"},
	{"uprobe.session", hookNone, "KPROBE", "TRACE_UPROBE_SESSION", "UPROBES"},
	{"uprobe", hookNone, "KPROBE", "", "UPROBES"},
	{"uretprobe", hookNone, "KPROBE", "", "UPROBES"},
	{"usdt", hookNone, "KPROBE", "", "UPROBES"},
	{"raw_tracepoint.w", hookRaw, "RAW_TRACEPOINT_WRITABLE", "", "BPF_EVENTS"},
	{"raw_tp.w", hookRaw, "RAW_TRACEPOINT_WRITABLE", "", "BPF_EVENTS"},
	{"raw_tracepoint", hookRaw, "RAW_TRACEPOINT", "", "BPF_EVENTS"},
	{"raw_tp", hookRaw, "RAW_TRACEPOINT", "", "BPF_EVENTS"},
	{"tp_btf", hookTypedRaw, "TRACING", "", "BPF_EVENTS"},
	{"tracepoint", hookTracepoint, "TRACEPOINT", "", "BPF_EVENTS"},
	{"tp", hookTracepoint, "TRACEPOINT", "", "BPF_EVENTS"},
	{"perf_event", hookNone, "PERF_EVENT", "", "BPF_EVENTS"},
	{"fentry.multi", hookTypedMulti, "TRACING", "TRACE_FENTRY_MULTI", "BPF_JIT"},
	{"fexit.multi", hookTypedMulti, "TRACING", "TRACE_FEXIT_MULTI", "BPF_JIT"},
	{"fsession.multi", hookTypedMulti, "TRACING", "TRACE_FSESSION_MULTI", "BPF_JIT"},
	{"fentry", hookEntry, "TRACING", "", "BPF_JIT"},
	{"fexit", hookExit, "TRACING", "", "BPF_JIT"},
	{"fsession", hookExit, "TRACING", "TRACE_FSESSION", "BPF_JIT"},
	{"fmod_ret", hookModify, "TRACING", "MODIFY_RETURN", "BPF_JIT"},
	{"freplace", hookNone, "EXT", "", "BPF_JIT"},
	{"lsm_cgroup", hookLSM, "LSM", "LSM_CGROUP", "BPF_LSM"},
	{"lsm", hookLSM, "LSM", "", "BPF_LSM"},
	{"iter", hookIter, "TRACING", "TRACE_ITER", ""},
	{"struct_ops", hookOps, "STRUCT_OPS", "", "BPF_JIT"},
	{"syscall", hookNone, "SYSCALL", "", ""},

	{"socket", hookNone, "SOCKET_FILTER", "", "NET"},
	{"sk_reuseport/migrate", hookNone, "SK_REUSEPORT", "SK_REUSEPORT_SELECT_OR_MIGRATE", "INET"},
	{"sk_reuseport", hookNone, "SK_REUSEPORT", "", "INET"},
	{"tcx", hookNone, "SCHED_CLS", "TCX_INGRESS", "NET_XGRESS"},
	{"netkit", hookNone, "SCHED_CLS", "NETKIT_PRIMARY", "NETKIT"},
	{"tc", hookNone, "SCHED_CLS", "", "NET"},
	{"classifier", hookNone, "SCHED_CLS", "", "NET"},
	{"action", hookNone, "SCHED_ACT", "", "NET"},
	{"xdp/devmap", hookNone, "XDP", "XDP_DEVMAP", "NET"},
	{"xdp/cpumap", hookNone, "XDP", "XDP_CPUMAP", "NET"},
	{"xdp", hookNone, "XDP", "", "NET"},
	{"lwt_in", hookNone, "LWT_IN", "", "LWTUNNEL_BPF"},
	{"lwt_out", hookNone, "LWT_OUT", "", "LWTUNNEL_BPF"},
	{"lwt_xmit", hookNone, "LWT_XMIT", "", "LWTUNNEL_BPF"},
	{"lwt_seg6local", hookNone, "LWT_SEG6LOCAL", "", "IPV6_SEG6_BPF"},
	{"sockops", hookNone, "SOCK_OPS", "", "CGROUP_BPF"},
	{"sk_skb/verdict", hookNone, "SK_SKB", "SK_SKB_VERDICT", "NET"},
	{"sk_skb", hookNone, "SK_SKB", "", "NET"},
	{"sk_msg", hookNone, "SK_MSG", "", "NET"},
	{"sk_lookup", hookNone, "SK_LOOKUP", "", "INET"},
	{"flow_dissector", hookNone, "FLOW_DISSECTOR", "", "NET"},
	{"netfilter", hookNone, "NETFILTER", "", "NETFILTER_BPF_LINK"},
	{"lirc_mode2", hookNone, "LIRC_MODE2", "", "BPF_LIRC_MODE2"},

	{"cgroup_skb", hookNone, "CGROUP_SKB", "", "CGROUP_BPF"},
	{"cgroup/skb", hookNone, "CGROUP_SKB", "", "CGROUP_BPF"},
	{"cgroup/sock_release", hookNone, "CGROUP_SOCK", "CGROUP_INET_SOCK_RELEASE", "CGROUP_BPF"},
	{"cgroup/sock", hookNone, "CGROUP_SOCK", "", "CGROUP_BPF"},
	{"cgroup/post_bind", hookNone, "CGROUP_SOCK", "CGROUP_INET4_POST_BIND", "CGROUP_BPF"},
	{"cgroup/connect_unix", hookNone, "CGROUP_SOCK_ADDR", "CGROUP_UNIX_CONNECT", "CGROUP_BPF"},
	{"cgroup/sendmsg_unix", hookNone, "CGROUP_SOCK_ADDR", "CGROUP_UNIX_SENDMSG", "CGROUP_BPF"},
	{"cgroup/recvmsg_unix", hookNone, "CGROUP_SOCK_ADDR", "CGROUP_UNIX_RECVMSG", "CGROUP_BPF"},
	{"cgroup/getpeername_unix", hookNone, "CGROUP_SOCK_ADDR", "CGROUP_UNIX_GETPEERNAME", "CGROUP_BPF"},
	{"cgroup/getsockname_unix", hookNone, "CGROUP_SOCK_ADDR", "CGROUP_UNIX_GETSOCKNAME", "CGROUP_BPF"},
	{"cgroup/bind", hookNone, "CGROUP_SOCK_ADDR", "", "CGROUP_BPF"},
	{"cgroup/connect", hookNone, "CGROUP_SOCK_ADDR", "", "CGROUP_BPF"},
	{"cgroup/sendmsg", hookNone, "CGROUP_SOCK_ADDR", "CGROUP_UDP4_SENDMSG", "CGROUP_BPF"},
	{"cgroup/recvmsg", hookNone, "CGROUP_SOCK_ADDR", "CGROUP_UDP4_RECVMSG", "CGROUP_BPF"},
	{"cgroup/getpeername", hookNone, "CGROUP_SOCK_ADDR", "CGROUP_INET4_GETPEERNAME", "CGROUP_BPF"},
	{"cgroup/getsockname", hookNone, "CGROUP_SOCK_ADDR", "CGROUP_INET4_GETSOCKNAME", "CGROUP_BPF"},
	{"cgroup/sysctl", hookNone, "CGROUP_SYSCTL", "", "CGROUP_BPF"},
	{"cgroup/getsockopt", hookNone, "CGROUP_SOCKOPT", "", "CGROUP_BPF"},
	{"cgroup/setsockopt", hookNone, "CGROUP_SOCKOPT", "", "CGROUP_BPF"},
	{"cgroup/dev", hookNone, "CGROUP_DEVICE", "", "CGROUP_BPF"},
}

// section is what the name of a program's section says. Its sectionKind is
// zero if no loader knows the name, so that user space must give the type.
type section struct {
	sectionKind
	// head is the name up to its first slash, and target the rest.
	head, target        string
	optional, sleepable bool
}

func parseSection(name string) section {
	var s section
	name, s.optional = strings.CutPrefix(name, "?")
	s.head, s.target, _ = strings.Cut(name, "/")
	base, sleepable := strings.CutSuffix(s.head, ".s")
	base = strings.TrimSuffix(base, ".frags")
	for _, kind := range sectionKinds {
		// cilium/ebpf and iproute2 go by a prefix, as in "socket1" or "xdp_drop".
		if kind.name == base || kind.hook == hookNone && strings.HasPrefix(base+"/"+s.target, kind.name) && !isTCP(base) {
			s.sectionKind, s.sleepable = kind, sleepable
			break
		}
	}
	return s
}

// isTCP keeps a section such as "tcp_events" from passing for "tc".
func isTCP(name string) bool { return strings.HasPrefix(name, "tcp") }

// returns reports whether a probe runs when its function returns.
func (s section) returns() bool { return strings.HasPrefix(s.name, "kret") }

// typed reports whether the kernel finds the program's target in its own BTF.
func (h hook) typed() bool { return h >= hookTypedRaw }
