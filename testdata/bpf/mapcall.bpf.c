/* What reached code does with a map and its elements. */
#include "common.h"

MAP(sockets, SOCKMAP, 4, 8, 0);
MAP(jumps, PROG_ARRAY, 4, 4, 0);
MAP(counts, ARRAY, 4, 8, 0);
MAP(names, HASH, 4, 8, 0);

SEC("xdp") int drops_socket(void *ctx)
{
	int key = 0;

	// want >=7.3: fail map-use
	bpf_map_delete_elem(&sockets, &key);
	return XDP_PASS;
}

ANYWHERE int traces_and_drops_socket(void *ctx)
{
	int key = 0;

	// want *: fail map-use
	return bpf_map_delete_elem(&sockets, &key);
}

SEC("sockops") int owns_and_drops_socket(void *ctx)
{
	int key = 0;

	bpf_map_delete_elem(&sockets, &key);
	return 1;
}

ANYWHERE int looks_up_program(void *ctx)
{
	int key = 0;

	// want *: fail map-use
	return !bpf_map_lookup_elem(&jumps, &key);
}

ANYWHERE int jumps_through_array(void *ctx)
{
	// want *: fail map-use
	bpf_tail_call(ctx, &counts, 0);
	return 0;
}

ANYWHERE int trusts_array(void *ctx)
{
	int key = 0;
	long *count = bpf_map_lookup_elem(&counts, &key);

	// want <6.14: fail pointer-access
	*count = 1;
	return 0;
}

ANYWHERE int trusts_hash(void *ctx)
{
	int key = 0;
	long *name = bpf_map_lookup_elem(&names, &key);

	// want *: fail pointer-access
	return *name;
}

ANYWHERE int tests_hash(void *ctx)
{
	int key = 0;
	long *name = bpf_map_lookup_elem(&names, &key);

	return name ? *name : 0;
}

/* struct bpf_map started with a pointer, until a hash of 32 bytes came before that. */
ANYWHERE int reads_map_itself(void *ctx)
{
	// want <6.18: fail pointer-access
	return *(volatile int *)&counts;
}

ANYWHERE int writes_map_itself(void *ctx)
{
	// want *: fail pointer-access
	*(volatile int *)&counts = 0;
	return 0;
}

static long visit(void *map, void *key, void *value, void *shared) { return 0; }

ANYWHERE int visits_either(void *ctx)
{
	void *map = bpf_get_prandom_u32() ? (void *)&counts : (void *)&names;

	// want <5.13: fail helper
	// want <5.13: fail instruction
	// want >=5.13,<6.10: fail map-use
	return bpf_for_each_map_elem(map, visit, 0, 0);
}

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536);
} events SEC(".maps");

ANYWHERE int trusts_ring(void *ctx)
{
	long *event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);

	// want *: fail pointer-access
	*event = 1;
	bpf_ringbuf_submit(event, 0);
	return 0;
}
