package bpfobj

import "github.com/cilium/ebpf/asm"

// HelperPointee names the kernel's struct whose address a helper returns, or gives "".
func HelperPointee(id int64) string {
	switch asm.BuiltinFunc(id) {
	case asm.FnGetCurrentTask, asm.FnGetCurrentTaskBtf:
		return "task_struct"
	case asm.FnTaskPtRegs:
		return "pt_regs"
	case asm.FnSockFromFile:
		return "socket"
	case asm.FnSkcToTcpSock:
		return "tcp_sock"
	case asm.FnSkcToTcp6Sock:
		return "tcp6_sock"
	case asm.FnSkcToTcpTimewaitSock:
		return "tcp_timewait_sock"
	case asm.FnSkcToTcpRequestSock:
		return "tcp_request_sock"
	case asm.FnSkcToUdp6Sock:
		return "udp6_sock"
	case asm.FnSkcToUnixSock:
		return "unix_sock"
	case asm.FnSkcToMptcpSock:
		return "mptcp_sock"
	}
	return ""
}
