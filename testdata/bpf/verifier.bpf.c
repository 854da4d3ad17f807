/* For a booted kernel: what only its verifier can tell, and what user space must supply. */
#include "common.h"

const volatile unsigned limit = 255;

struct sixteen { char bytes[16]; };

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, int);
	__type(value, struct sixteen);
} unsized SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, 4);
} outer SEC(".maps");

int id;

SEC("kprobe/vfs_read") int within_if_set(void *ctx)
{
	struct sixteen *value = bpf_map_lookup_elem(&unsized, &id);

	return value ? value->bytes[bpf_get_prandom_u32() & limit] : 0;
}

SEC("kprobe/vfs_read") int past_the_end(void *ctx)
{
	struct sixteen *value = bpf_map_lookup_elem(&unsized, &id);

	return value ? value->bytes[bpf_get_prandom_u32() & 31] : 0;
}

SEC("?tp/sched/sched_switch") int uses_an_inner_map(void *ctx)
{
	void *inner = bpf_map_lookup_elem(&outer, &id);

	return inner && bpf_map_lookup_elem(inner, &id);
}

SEC("fentry/vfs_open") int retargeted(void *ctx) { return 0; }
