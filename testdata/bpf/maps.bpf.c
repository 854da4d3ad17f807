/* Bloom filters came in 5.16. */
#include "common.h"

struct {
	__uint(type, BPF_MAP_TYPE_BLOOM_FILTER);
	__uint(max_entries, 8);
	__type(value, int);
} seen SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} events SEC(".maps");

ANYWHERE int filter(void *ctx)
{
	int value = 1;

	bpf_ringbuf_output(&events, &value, sizeof(value), 0);
	// want 5.10: fail map-type
	return bpf_map_push_elem(&seen, &value, 0);
}
