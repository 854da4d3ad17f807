/* Reads that load everywhere, and get wrong data somewhere. */
#include "common.h"

struct task_struct {
	unsigned int pid;
	unsigned long flags;
	unsigned long utime;
	unsigned char in_execve;
	char comm[16];
} KERNEL;

struct sock {
	unsigned char sk_userlocks;
} KERNEL;

struct sock___bits {
	unsigned char sk_padding:1, sk_kern_sock:1, sk_no_check_tx:1, sk_no_check_rx:1, sk_userlocks:4;
} KERNEL;

enum pid_type { PIDTYPE_PID, PIDTYPE_PGID, PIDTYPE_SID };

struct fown_struct {
	enum pid_type pid_type;
} KERNEL;

struct path {
	void *dentry;
	void *mnt;
};

struct file {
	struct path f_path;
} KERNEL;

long out;

#define task ((struct task_struct *)current())

ANYWHERE int wider(void *ctx)
{
	// want *: misread read-size
	out = BPF_CORE_READ(task, flags);
	return 0;
}

ANYWHERE int low_bytes_on_purpose(void *ctx)
{
	__u32 low;

	bpf_core_read(&low, sizeof(low), &task->utime);
	return low;
}

ANYWHERE int text(void *ctx)
{
	char comm[32];

	return BPF_CORE_READ_STR_INTO(&comm, task, comm);
}

ANYWHERE int other_sign(void *ctx)
{
	// want *: misread read-sign
	out = BPF_CORE_READ(task, pid);
	return 0;
}

ANYWHERE int sign_does_not_matter(void *ctx)
{
	return BPF_CORE_READ(task, pid) == 1 ? bpf_get_prandom_u32() : 0;
}

ANYWHERE int plain_read_of_a_bit_field(void *ctx)
{
	struct sock *sk = current();

	// want <=6.1: misread read-bitfield
	return BPF_CORE_READ(sk, sk_userlocks);
}

ANYWHERE int shifted_read(void *ctx)
{
	struct sock___bits *sk = current();

	return BPF_CORE_READ_BITFIELD_PROBED(sk, sk_userlocks) + BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

ANYWHERE int renumbered(void *ctx)
{
	struct fown_struct *owner = current();

	// want *: misread read-enum
	return BPF_CORE_READ(owner, pid_type) == PIDTYPE_SID ? bpf_get_prandom_u32() : 0;
}

ANYWHERE int relocated_enumerator(void *ctx)
{
	struct fown_struct *owner = current();

	return BPF_CORE_READ(owner, pid_type) == bpf_core_enum_value(enum pid_type, PIDTYPE_SID) ? bpf_get_prandom_u32() : 0;
}

ANYWHERE int struct_copy(void *ctx)
{
	struct file *file = current();
	// want *: misread read-size
	struct path path = BPF_CORE_READ(file, f_path);

	return !path.dentry;
}
