/* Results that a hook limits. */
#include "common.h"

int verdict;

SEC("lsm/file_open")
int positive(void *ctx)
{
	// want 5.10: warn lsm-inactive
	// want >=6.12: fail return-value
	return 1;
}

SEC("lsm/file_open")
int any_number(void *ctx)
{
	// want >=6.12: fail return-value
	return verdict;
}

SEC("lsm/file_open")
int bounded(void *ctx)
{
	int error = verdict;

	return error == -13 ? error : 0;
}

SEC("lsm/file_open")
int BPF_PROG(handed_on, void *file, int ret)
{
	return ret;
}

SEC("lsm/task_free")
int of_a_void_hook(void *ctx)
{
	return 1;
}

SEC("fentry/vfs_read")
int from_fentry(void *ctx)
{
	// want *: fail return-value
	return bpf_get_prandom_u32();
}

SEC("tp_btf/sched_switch")
int from_a_tracepoint(void *ctx)
{
	return 7;
}

SEC("cgroup_skb/ingress")
int on_one_path(struct __sk_buff *skb)
{
	// want *: fail return-value
	return skb->len > 100 ? 2 : 1;
}

SEC("cgroup_skb/egress")
int congested(struct __sk_buff *skb)
{
	return skb->len > 100 ? 2 : 1;
}

SEC("cgroup/bind4")
int without_the_capability(void *ctx)
{
	// want 5.10: fail return-value
	return 3;
}

SEC("cgroup/recvmsg4")
int cannot_refuse(void *ctx)
{
	// want *: fail return-value
	return 0;
}
