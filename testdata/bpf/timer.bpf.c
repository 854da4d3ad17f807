/* A timer that sets its own callback again. Timers came in 5.15. */
#include "common.h"

struct entry {
	struct bpf_timer timer;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, struct entry);
} timers SEC(".maps");

static int again(void *map, int *key, struct entry *entry)
{
	// want 5.10: fail helper
	bpf_timer_set_callback(&entry->timer, again);
	return 0;
}

SEC("tc")
int starts(struct __sk_buff *skb)
{
	int key = 0;
	struct entry *entry = bpf_map_lookup_elem(&timers, &key);

	// want 5.10: fail helper
	// want 5.10: fail instruction
	return entry ? bpf_timer_set_callback(&entry->timer, again) : 0;
}

ANYWHERE int only_looks(void *ctx)
{
	int key = 0;

	// want >=5.15,<7.0: fail instruction
	return !bpf_map_lookup_elem(&timers, &key);
}

SEC("tp_btf/sys_enter")
int looks_with_types(void *ctx)
{
	int key = 0;

	return !bpf_map_lookup_elem(&timers, &key);
}
