/* Loads and stores that the verifier judges by the kernel's types. */
#include "common.h"

struct inode {
	unsigned long i_ino;
} KERNEL;

struct file {
	unsigned int f_flags;
	struct inode *f_inode;
	void *private_data;
} KERNEL;

struct dentry {
	struct inode *d_inode;
} KERNEL;

struct sock {
	int sk_rcvbuf;
} KERNEL;

struct tcp_sock {
	__u32 srtt_us;
} KERNEL;

struct socket {
	struct sock *sk;
} KERNEL;

struct task_struct {
	int pid __attribute__((aligned(8))); /* or the compiler splits a wide load */
	int prio;
} KERNEL;

struct bpf_iter__task {
	struct task_struct *task;
} KERNEL;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, void *);
	__type(value, long);
} seen SEC(".maps");

long out;

SEC("fentry/vfs_read")
int BPF_PROG(member, struct file *file)
{
	out = file->f_inode->i_ino;
	return 0;
}

SEC("fentry/vfs_read")
int BPF_PROG(past_the_end, struct file *file)
{
	// want *: fail pointer-access
	out = *(long *)((char *)file + 4096);
	return 0;
}

SEC("fentry/vfs_read")
int BPF_PROG(half_a_pointer, struct file *file)
{
	// want *: fail pointer-access
	out = *(volatile int *)&file->f_inode;
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(across_members, struct task_struct *task)
{
	// want *: fail pointer-access
	// want *: misread read-size
	out = *(long *)&task->pid;
	return 0;
}

SEC("fentry/vfs_read")
int BPF_PROG(writes, struct file *file)
{
	// want *: fail pointer-access
	file->f_flags = 0;
	return 0;
}

SEC("fentry/vfs_read")
int BPF_PROG(through_void, struct file *file)
{
	// want <6.17: fail pointer-access
	out = *(long *)file->private_data;
	return 0;
}

SEC("kprobe/vfs_read")
int BPF_KPROBE(through_a_register, struct file *file)
{
	// want *: fail pointer-access
	out = file->f_flags;
	return 0;
}

SEC("fentry/vfs_read")
int BPF_PROG(through_a_copy, struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	// want *: fail pointer-access
	out = inode->i_ino;
	return 0;
}

ANYWHERE int through_the_current_task(void *ctx)
{
	// want *: fail pointer-access
	out = ((struct task_struct *)current())->prio;
	return 0;
}

SEC("fentry/tcp_close")
int BPF_PROG(cast_down, struct tcp_sock *tcp)
{
	// want *: fail pointer-access
	out = tcp->srtt_us;
	return 0;
}

SEC("fentry/tcp_close")
int BPF_PROG(cast_by_a_helper, struct sock *sk)
{
	struct tcp_sock *tcp = bpf_skc_to_tcp_sock(sk);

	if (tcp)
		out = tcp->srtt_us;
	return 0;
}

SEC("fentry/tcp_close")
int BPF_PROG(cast_not_tested, struct sock *sk)
{
	// want *: fail pointer-access
	out = bpf_skc_to_tcp_sock(sk)->srtt_us;
	return 0;
}

SEC("lsm/socket_listen")
// want 5.10: warn lsm-inactive
int BPF_PROG(member_not_tested, struct socket *socket)
{
	// want >=6.12: fail pointer-access
	out = socket->sk->sk_rcvbuf;
	return 0;
}

SEC("lsm/socket_listen")
int BPF_PROG(member_tested, struct socket *socket)
{
	struct sock *sk = socket->sk;

	if (sk)
		out = sk->sk_rcvbuf;
	return 0;
}

SEC("lsm/socket_listen")
int BPF_PROG(added_to_before_a_test, struct socket *socket)
{
	struct sock *sk = socket->sk;

	// want >=6.12: fail pointer-access
	out = BPF_CORE_READ(sk, sk_rcvbuf);
	return 0;
}

/* The arguments of fentry are not trusted, so nothing is known of their members. */
SEC("fentry/inet_listen")
int BPF_PROG(member_of_the_untrusted, struct socket *socket)
{
	out = socket->sk->sk_rcvbuf;
	return 0;
}

SEC("lsm/inode_readlink")
int BPF_PROG(became_nullable, struct dentry *dentry)
{
	// want >=6.18: fail pointer-access
	out = dentry->d_inode->i_ino;
	return 0;
}

SEC("tp_btf/sched_pi_setprio")
int BPF_PROG(argument_not_tested, struct task_struct *tsk, struct task_struct *pi_task)
{
	// want >=6.12: fail pointer-access
	out = pi_task->prio;
	return 0;
}

SEC("iter/task")
int iterated_not_tested(struct bpf_iter__task *ctx)
{
	// want *: fail pointer-access
	out = ctx->task->prio;
	return 0;
}

SEC("fentry/vfs_read")
int BPF_PROG(after_use_as_a_key, struct file *file)
{
	if (bpf_map_lookup_elem(&seen, &file))
		// want >=6.1,<6.14: fail pointer-access
		out = file->f_flags;
	return 0;
}

struct bpf_iter__tcp {
	struct sock_common *sk_common;
} KERNEL;

/* This iterator has helpers that the others lack. */
SEC("iter/tcp")
int iterated_and_tested(struct bpf_iter__tcp *ctx)
{
	struct sock_common *sk = ctx->sk_common;
	struct tcp_sock *tcp = sk ? bpf_skc_to_tcp_sock(sk) : 0;

	if (tcp)
		// want 5.10: fail helper
		bpf_getsockopt(tcp, 1, 7, &out, 4);
	return 0;
}
