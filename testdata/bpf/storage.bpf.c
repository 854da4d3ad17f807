/* Storage for a cgroup, which could once hold no more than a page. */
#include "common.h"

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_STORAGE);
	__type(key, struct bpf_cgroup_storage_key);
	__type(value, char[8192]);
} counts SEC(".maps");

SEC("cgroup_skb/ingress") int large_storage(struct __sk_buff *skb)
{
	// want 5.10: fail map-definition
	*(char *)bpf_get_local_storage(&counts, 0) = 1;
	return 1;
}
