/* Maps that only some kinds of program may use. */
#include "common.h"

MAP(sparse, PERCPU_HASH, 4, 8, BPF_F_NO_PREALLOC);
MAP(stacks, STACK_TRACE, 4, 64, 0);

struct guarded { struct bpf_spin_lock lock; int count; };
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, struct guarded);
} locked SEC(".maps");

int id;

SEC("perf_event") int allocates_in_nmi(void *ctx)
{
	// want <6.1: fail map-use
	return !bpf_map_lookup_elem(&sparse, &id);
}

SEC("lsm.s/bprm_committed_creds") int sleeps_with_stacks(void *ctx)
{
	// want <5.11: warn lsm-inactive
	// want *: fail map-use
	asm volatile("" :: "r"(&stacks));
	return 0;
}

SEC("tc") int locks_in_tc(void *ctx) { return !bpf_map_lookup_elem(&locked, &id); }

ANYWHERE int locks_in_tracing(void *ctx)
{
	// want *: fail map-use
	return !bpf_map_lookup_elem(&locked, &id);
}
