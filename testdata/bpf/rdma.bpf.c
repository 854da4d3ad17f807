/* rdma_counter came in 5.3, with a u8 port that became a u32 in 5.13. */
#include "common.h"

struct rdma_counter {
	__u8 port;
} KERNEL;

SEC("perf_event")
int one_byte(void *ctx)
{
	struct rdma_counter *counter = current();

	// want >=6.1: misread read-size
	return BPF_CORE_READ(counter, port);
}

SEC("perf_event")
int size_aware(void *ctx)
{
	struct rdma_counter *counter = current();
	__u32 wide = 0;
	__u8 narrow = 0;

	if (!bpf_core_field_exists(counter->port))
		return 0;
	if (bpf_core_field_size(counter->port) == 1) {
		bpf_core_read(&narrow, 1, &counter->port);
		return narrow;
	}
	bpf_core_read(&wide, 4, &counter->port);
	return wide;
}

SEC("perf_event")
int any_size(void *ctx)
{
	struct rdma_counter *counter = current();

	if (!bpf_core_field_exists(counter->port))
		return 0;
	return BPF_CORE_READ_BITFIELD_PROBED(counter, port);
}
