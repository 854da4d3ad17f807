/* An object as iproute2 and early loaders took them: no BTF, and a map in "maps". */
#include "common.h"

struct {
	__u32 type, key_size, value_size, max_entries, flags;
} counts SEC("maps") = { BPF_MAP_TYPE_TASK_STORAGE, 4, 8, 0, BPF_F_NO_PREALLOC };

SEC("socket1")
int count(void *ctx)
{
	int key = 0;

	return !bpf_map_lookup_elem(&counts, &key);
}

SEC("2/1")
int tail(void *ctx)
{
	return 0;
}
