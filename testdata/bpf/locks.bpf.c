/* What a program may do while it holds a spin lock. */
#include "common.h"

struct guarded {
	struct bpf_spin_lock lock;
	long count;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, struct guarded);
} counters SEC(".maps");

#define FIND(g) int key = 0; struct guarded *g = bpf_map_lookup_elem(&counters, &key); if (!g) return 0

static __noinline void bump(struct guarded *g) { g->count++; }

static __noinline int take(struct guarded *g)
{
	bpf_spin_lock(&g->lock);
	// want <6.9: fail spin-lock
	return g->count;
}

SEC("tc") int counts(struct __sk_buff *skb)
{
	FIND(g);
	bpf_spin_lock(&g->lock);
	if (skb->len > 100)
		g->count++;
	bpf_spin_unlock(&g->lock);
	return 0;
}

SEC("tc") int calls_function(void *ctx)
{
	FIND(g);
	bpf_spin_lock(&g->lock);
	// want <6.9: fail spin-lock
	bump(g);
	bpf_spin_unlock(&g->lock);
	return 0;
}

SEC("tc") int locks_in_function(void *ctx)
{
	FIND(g);
	int count = take(g);

	bpf_spin_unlock(&g->lock);
	return count;
}

SEC("tc") int calls_helper(void *ctx)
{
	FIND(g);
	bpf_spin_lock(&g->lock);
	// want *: fail spin-lock
	g->count = bpf_ktime_get_ns();
	bpf_spin_unlock(&g->lock);
	return 0;
}

SEC("tc") int keeps_lock(void *ctx)
{
	FIND(g);
	bpf_spin_lock(&g->lock);
	return 0;
	// want *: fail spin-lock
}

SEC("tc") int sometimes_calls_helper(struct __sk_buff *skb)
{
	FIND(g);
	bpf_spin_lock(&g->lock);
	if (skb->len > 100)
		// want *: fail spin-lock
		g->count = bpf_ktime_get_ns();
	bpf_spin_unlock(&g->lock);
	return 0;
}

/* The verifier knows that both branches go the same way. */
SEC("tc") int sometimes_locks(struct __sk_buff *skb)
{
	FIND(g);
	long large = skb->len > 100;

	barrier_var(large);
	if (large)
		bpf_spin_lock(&g->lock);
	g->count++;
	barrier_var(large);
	if (large)
		bpf_spin_unlock(&g->lock);
	return bpf_get_prandom_u32();
}
