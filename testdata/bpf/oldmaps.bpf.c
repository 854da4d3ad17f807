/* A map as it was declared before BTF, which libbpf no longer opens. */
#include "common.h"

struct {
	__u32 type, key_size, value_size, max_entries, flags;
} counts SEC("maps/counts") = { BPF_MAP_TYPE_ARRAY, 4, 8, 1, 0 };

SEC("kprobe/vfs_read")
int count(void *ctx)
{
	int key = 0;

	// want *: fail loader
	return !bpf_map_lookup_elem(&counts, &key);
}
