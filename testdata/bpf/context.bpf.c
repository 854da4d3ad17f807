/* Arguments and tracepoint records that differ between kernels. */
#include "common.h"

struct qstr {
	const unsigned char *name;
} KERNEL;

struct dentry {
	struct qstr d_name;
} KERNEL;

struct tcp_sock {
	__u32 srtt_us;
} KERNEL;

struct inode;
struct path;

extern int LINUX_KERNEL_VERSION __kconfig;
long out;

SEC("kprobe/vfs_unlink")
int by_type(struct pt_regs *ctx)
{
	// want >=6.1: misread argument-moved
	struct dentry *victim = (void *)PT_REGS_PARM2(ctx);

	return !BPF_CORE_READ(victim, d_name.name);
}

SEC("kprobe/vfs_unlink")
// want 5.10: misread argument-moved
int BPF_KPROBE(by_declaration, void *first, void *second, struct dentry *dentry)
{
	out = (long)dentry;
	return 0;
}

SEC("kprobe/vfs_unlink")
int by_comparison(struct pt_regs *ctx)
{
	// want >=6.1: misread argument-moved
	out = PT_REGS_PARM2_CORE(ctx);
	return 0;
}

SEC("kprobe/vfs_unlink")
int BPF_KPROBE(chosen_by_version, void *first, void *second, void *third)
{
	struct dentry *victim;

	barrier_var(second);
	barrier_var(third);
	victim = LINUX_KERNEL_VERSION < KERNEL_VERSION(5, 12, 0) ? second : third;
	return !BPF_CORE_READ(victim, d_name.name);
}

SEC("raw_tp/sched_switch")
int displaced_context(__u64 *ctx)
{
	if (LINUX_KERNEL_VERSION >= KERNEL_VERSION(6, 0, 0))
		asm volatile("%0 += 8" : "+r"(ctx));
	// want >=6.0,<7.1: fail context-access
	out = *ctx;
	return 0;
}

SEC("fentry/vfs_unlink")
// want >=6.1: misread argument-moved
int BPF_PROG(entry, struct inode *dir, struct dentry *dentry)
{
	out = (long)BPF_CORE_READ(dentry, d_name.name);
	return 0;
}

SEC("fexit/vfs_rmdir")
// want >=6.1: misread argument-moved
int BPF_PROG(result_moved, void *first, void *second, long ret)
{
	out = ret;
	return 0;
}

SEC("kprobe/tcp_close")
int BPF_KPROBE(cast_to_a_container, struct tcp_sock *sk)
{
	return BPF_CORE_READ(sk, srtt_us);
}

SEC("kprobe/tcp_close")
// want *: warn argument-moved
int BPF_KPROBE(unrelated_struct, struct dentry *dentry)
{
	return !BPF_CORE_READ(dentry, d_name.name);
}

SEC("kretprobe/tcp_close")
// want *: misread argument-moved
int BPF_KRETPROBE(no_result, long ret)
{
	out = ret;
	return 0;
}

SEC("kretprobe/vfs_read")
int BPF_KRETPROBE(result, long ret)
{
	out = ret;
	return 0;
}

struct sockaddr {
	unsigned short sa_family;
} KERNEL;

/* On 7.3 it is a sockaddr_unsized. */
SEC("kprobe/inet_stream_connect")
int BPF_KPROBE(renamed_struct, void *sock, struct sockaddr *uaddr)
{
	return BPF_CORE_READ(uaddr, sa_family);
}

struct sock;
struct proto_accept_arg;

/* Only the first line is kept, and it shows which kernels were meant. */
SEC("fexit/inet_csk_accept")
// want 5.10: fail context-access
// want <=6.1: misread argument-moved
int BPF_PROG(written_for_newer, struct sock *sk, struct proto_accept_arg *arg,
	     struct sock *accepted)
{
	out = (long)accepted;
	return 0;
}

long saved[5];

SEC("kprobe/tcp_close")
int saves_every_register(struct pt_regs *ctx)
{
	saved[0] = PT_REGS_PARM1(ctx);
	saved[1] = PT_REGS_PARM2(ctx);
	saved[2] = PT_REGS_PARM3(ctx);
	saved[3] = PT_REGS_PARM4(ctx);
	saved[4] = PT_REGS_PARM5(ctx);
	return 0;
}

/* A system call's entry has one argument: the caller's registers. */
SEC("kprobe/__x64_sys_openat")
// want *: misread argument-moved
int BPF_KPROBE(wrapped_syscall, int dfd, const char *name)
{
	out = (long)name;
	return 0;
}

SEC("ksyscall/openat")
int BPF_KSYSCALL(unwrapped_syscall, int dfd, const char *name)
{
	out = (long)name;
	return 0;
}

SEC("fentry/vfs_unlink")
int past_the_arguments(__u64 *ctx)
{
	// Up to 6.18 there is one more, but it is a pointer to a pointer.
	// want <7.0: fail context-access
	out = ctx[3];
	return 0;
}

SEC("fexit/kfree")
int result_of_void(__u64 *ctx)
{
	// want *: fail context-access
	out = ctx[1];
	return 0;
}

SEC("raw_tp/sched_switch")
int past_the_raw_arguments(__u64 *ctx)
{
	// want 5.10: fail context-access
	out = ctx[3];
	return 0;
}

/* The record of sched_process_free and sched_process_fork until comm became a string. */
struct process_free {
	__u64 common;
	char comm[16];
	int pid;
	int prio;
};

struct process_fork {
	__u64 common;
	char parent_comm[16];
	int parent_pid;
};

struct trace_event_raw_sched_process_fork {
	int parent_pid;
} KERNEL;

SEC("tp/sched/sched_process_free")
int past_the_record(struct process_free *ctx)
{
	// want >=6.18: fail context-access
	out = ctx->pid;
	return 0;
}

SEC("tp/sched/sched_process_fork")
int copied_from_the_record(struct process_fork *ctx)
{
	// want >=6.18: misread record-offset
	return bpf_probe_read_kernel(&out, sizeof(int), &ctx->parent_pid);
}

SEC("tp/sched/sched_process_fork")
int relocated_record(struct trace_event_raw_sched_process_fork *ctx)
{
	out = ctx->parent_pid;
	return 0;
}

SEC("tp/skb/kfree_skb")
int bare_offset(char *ctx)
{
	// want >=6.12: misread record-offset
	out = *(__u16 *)(ctx + 24);
	return 0;
}

SEC("tp/sched/sched_switch")
int common_field(char *ctx)
{
	// want *: fail context-access
	out = *(int *)(ctx + 4);
	return 0;
}

struct enter_close {
	__u64 common;
	long number;
	int fd;
};

SEC("tp/syscalls/sys_enter_close")
int syscall_argument(struct enter_close *ctx)
{
	out = ctx->fd;
	return 0;
}
