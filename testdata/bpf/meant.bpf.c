/* Arguments, results and constants that are not what the program means. */
#include "common.h"

struct flowi6 {
	__u32 flowlabel;
} KERNEL;

struct ns_common {
	long stashed;
	void *ops;
	unsigned int inum;
} KERNEL;

struct task_struct {
	int pid;
} KERNEL;

enum skb_drop_reason { SKB_DROP_REASON_NOT_SPECIFIED = 2 };
enum pid_type { PIDTYPE_PGID, PIDTYPE_SID };
enum hmm_pfn_flags { HMM_PFN_WRITE = 1ULL << 62 };

struct fown_struct {
	enum pid_type pid_type;
} KERNEL;

struct dentry;
char text[16];
long out;

SEC("kretprobe/vfs_mkdir")
// want >=6.18: misread argument-moved
int BPF_KRETPROBE(became_a_pointer, int ret)
{
	out = ret;
	return 0;
}

SEC("kretprobe/vfs_mkdir")
// want >=6.18: misread argument-moved
int BPF_KRETPROBE(wrapped_result,
		  int ret)
{
	if (!ret)
		out++;
	return 0;
}

SEC("kretprobe/vfs_mkdir")
int BPF_KRETPROBE(suits_both, unsigned long ret)
{
	if (ret < -4095UL)
		out++;
	return 0;
}

SEC("kretprobe/vfs_mkdir")
// want <6.18: misread argument-moved
int BPF_KRETPROBE(not_yet_a_pointer, struct dentry *made)
{
	out = (long)made;
	return 0;
}

SEC("kprobe/__x64_sys_chdir")
// want *: misread argument-moved
int BPF_KPROBE(wrapped_syscall,
	       const char *path)
{
	bpf_probe_read_user_str(text, sizeof(text), path);
	return 0;
}

SEC("kprobe/__x64_sys_chdir")
int BPF_KPROBE(takes_the_registers, struct pt_regs *regs)
{
	bpf_probe_read_user_str(text, sizeof(text), (void *)PT_REGS_PARM1_CORE_SYSCALL(regs));
	return 0;
}

SEC("kprobe/vfs_read")
// want *: misread argument-moved
int BPF_KPROBE(struct_for_a_string, const char *name)
{
	bpf_probe_read_kernel_str(text, sizeof(text), name);
	return 0;
}

SEC("kprobe/vfs_unlink")
// want 5.10: misread argument-moved
int BPF_KPROBE(named_on_the_next_line, void *first, void *second,
	       struct dentry *dentry)
{
	out = (long)dentry;
	return 0;
}

SEC("kprobe/ip6_make_skb")
int on_the_stack(struct pt_regs *ctx)
{
	struct flowi6 *flow;

	// want >=6.1: misread argument-moved
	bpf_probe_read_kernel(&flow, sizeof(flow), (void *)PT_REGS_SP(ctx) + 8);
	out = BPF_CORE_READ(flow, flowlabel);
	return 0;
}

/* The object's BTF does not have this enum, so the line and the other kernels tell. */
SEC("raw_tp/kfree_skb")
// want 5.10: fail context-access
int BPF_PROG(renumbered_argument, void *skb, void *location, enum skb_drop_reason reason)
{
	// want 6.1: misread read-enum
	if (reason == SKB_DROP_REASON_NOT_SPECIFIED)
		out++;
	return 0;
}

ANYWHERE int one_of_two(void *ctx)
{
	enum pid_type type = BPF_CORE_READ((struct fown_struct *)current(), pid_type);

	// want *: misread read-enum
	if (type == PIDTYPE_SID || type == PIDTYPE_PGID)
		out++;
	return 0;
}

ANYWHERE int wide_enumerator(void *ctx)
{
	// want 5.10: misread read-enum
	out = bpf_core_enum_value(enum hmm_pfn_flags, HMM_PFN_WRITE);
	return 0;
}

ANYWHERE int member_of_a_copy(void *ctx)
{
	struct ns_common copy;
	unsigned int inum;

	bpf_probe_read_kernel(&copy, sizeof(copy), &out);
	// want >=6.18: misread read-size
	bpf_core_read(&inum, sizeof(inum), &copy.inum);
	return inum;
}

ANYWHERE int high_half_used(void *ctx)
{
	long pid;

	// want *: misread read-size
	bpf_core_read(&pid, sizeof(pid), &((struct task_struct *)current())->pid);
	out = pid;
	return 0;
}

ANYWHERE int high_half_dropped(void *ctx)
{
	long pid;

	bpf_core_read(&pid, sizeof(pid), &((struct task_struct *)current())->pid);
	out = (int)pid;
	return 0;
}
