/* What only some kinds of program may call, read or write. */
#include "common.h"

struct path { void *mnt, *dentry; } KERNEL;
struct cgroup {} KERNEL;
extern struct cgroup *bpf_cgroup_from_id(__u64 id) __ksym __weak;
extern void bpf_cgroup_release(struct cgroup *cgroup) __ksym __weak;

char text[64];
long seen;

SEC("xdp") int never_offered(void *ctx)
{
	// want *: fail helper
	return bpf_skb_pull_data(ctx, 0) & 1;
}

SEC("cgroup/connect4") int binds_on_connect(void *ctx) { return !bpf_bind(ctx, (void *)text, 16); }

SEC("cgroup/bind4") int binds_on_bind(void *ctx)
{
	// want *: fail helper
	return !bpf_bind(ctx, (void *)text, 16);
}

// want <5.11: warn lsm-inactive
SEC("lsm.s/bprm_committed_creds") int may_sleep(void *ctx) { bpf_copy_from_user(text, 8, 0); return 0; }

SEC("lsm/bprm_committed_creds") int may_not_sleep(void *ctx)
{
	// want <5.11: warn lsm-inactive
	// want *: fail helper
	bpf_copy_from_user(text, 8, 0);
	return 0;
}

SEC("fentry/vfs_truncate") int path_on_the_list(struct path **ctx) { bpf_d_path(ctx[0], text, sizeof(text)); return 0; }

SEC("fentry/vfs_open") int path_off_the_list(struct path **ctx)
{
	// want *: fail helper
	bpf_d_path(ctx[0], text, sizeof(text));
	return 0;
}

SEC("tp_btf/sys_enter") int kfunc_offered(void *ctx)
{
	// want <6.4: fail kfunc
	struct cgroup *root = bpf_cgroup_from_id(1);

	if (root)
		// want <6.4: fail kfunc
		bpf_cgroup_release(root);
	return 0;
}

SEC("kprobe/vfs_read") int kfunc_kept(void *ctx)
{
	// want *: fail kfunc
	struct cgroup *root = bpf_cgroup_from_id(1);

	if (root)
		// want *: fail kfunc
		bpf_cgroup_release(root);
	return 0;
}

SEC("tc") int writes_mark(struct __sk_buff *skb) { skb->mark = 1; return 0; }

SEC("socket") int may_not_write_mark(struct __sk_buff *skb)
{
	// want *: fail context-access
	skb->mark = 1;
	return 0;
}

SEC("tc") int may_not_read_port(struct __sk_buff *skb)
{
	// want *: fail context-access
	return skb->local_port;
}

SEC("tp/sched/sched_wakeup") int not_aligned(char *ctx)
{
	// want *: fail context-access
	seen = *(int *)(ctx + 10);
	return 0;
}

SEC("tp_btf/sys_enter") int half_an_argument(int *ctx)
{
	// want *: fail context-access
	seen = ctx[3];
	return 0;
}

ANYWHERE int writes_an_argument(long *ctx)
{
	// want *: fail context-access
	ctx[1] = seen;
	return 0;
}

SEC("uprobe") int uprobe_writes_a_register(struct pt_regs *ctx)
{
	// want <6.18: fail context-access
	*(long *)ctx = seen;
	return 0;
}

SEC("kprobe/vfs_write") int kprobe_writes_a_register(struct pt_regs *ctx)
{
	// want *: fail context-access
	*(long *)ctx = seen;
	return 0;
}

/* User space may yet attach it to a uprobe. */
SEC("kprobe") int unattached_writes_a_register(struct pt_regs *ctx)
{
	// want *: warn target-unset
	// want <6.18: fail context-access
	// want >=6.18: warn context-access
	*(long *)ctx = seen;
	return 0;
}

// want <6.6: fail target-untraceable
SEC("fentry/ip6_append_data") int many_arguments(void *ctx) { return 0; }
