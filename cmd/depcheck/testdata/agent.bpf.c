/* An object whose user space has much to do. It is compiled as those of testdata/bpf are. */
#include "../../../testdata/bpf/common.h"

struct task_struct___agent {
	long state;
} __attribute__((preserve_access_index));

const volatile bool enable_state, enable_seen;
const volatile int port_size;

struct {
	__uint(type, BPF_MAP_TYPE_BLOOM_FILTER);
	__uint(max_entries, 8);
	__type(value, int);
} seen SEC(".maps");

SEC("kprobe/made-up") int chosen(void *ctx) { return 0; }
SEC("fentry/vfs_read") int fentry_read(void *ctx) { return 0; }
SEC("kprobe/vfs_read") int kprobe_read(void *ctx) { return 0; }
SEC("tcx/ingress") int tcx_in(void *ctx) { return 0; }
SEC("tc") int tc_in(void *ctx) { return 0; }

SEC("perf_event") int sample(void *ctx)
{
	struct task_struct___agent *task = (void *)bpf_get_current_task();
	int value = 1;

	if (enable_seen)
		bpf_map_push_elem(&seen, &value, 0);
	if (enable_state || port_size == 1)
		return BPF_CORE_READ(task, state);
	return 0;
}
