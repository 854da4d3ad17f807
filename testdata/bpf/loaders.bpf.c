/* Programs that libbpf and cilium/ebpf load differently. The comments are for libbpf, and cilium.tsv has the rest. */
#include "common.h"

struct no_such_struct {
	int member;
} KERNEL;

struct task_struct {
	unsigned long flags;
	short prio;
} KERNEL;

extern void bpf_rcu_read_unlock(int extra) __ksym __weak;

long out;

ANYWHERE int plain(void *ctx)
{
	return 0;
}

ANYWHERE int size_of_a_missing_type(void *ctx)
{
	out = bpf_core_type_size(struct no_such_struct);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(narrower_unsigned, struct task_struct *task)
{
	out = task->flags;
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(wider_signed, struct task_struct *task)
{
	// want *: fail load-size
	out = task->prio;
	return 0;
}

SEC("xdp_drop")
int longer_name(void *ctx)
{
	// want *: fail section-name
	return XDP_DROP;
}

SEC("classifier/main")
int named_classifier(void *ctx)
{
	// want *: fail section-name
	return 0;
}

SEC("kprobe/sys_getcwd")
int without_the_prefix(void *ctx)
{
	// want *: fail target-missing
	return 0;
}

SEC("lsm_cgroup/socket_listen")
int for_a_cgroup(void *ctx)
{
	// want 5.10: fail program-type
	return 1;
}

SEC("fentry/vmlinux:vfs_read")
int with_its_module(void *ctx)
{
	return 0;
}

SEC("tc")
int weak_of_another_prototype(void *ctx)
{
	if (out == 1 && !bpf_core_type_exists(struct task_struct))
		bpf_rcu_read_unlock(0);
	return 0;
}
