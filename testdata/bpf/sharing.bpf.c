/* Each program loads alone. Kernels that compare attach types refuse the two together. */
#include "common.h"

MAP(next, PROG_ARRAY, 4, 4, 0);

SEC("cgroup/connect4") int first(void *ctx) { bpf_tail_call(ctx, &next, 0); return 1; }

SEC("cgroup/connect6") int second(void *ctx)
{
	// want >=6.1: fail map-sharing
	bpf_tail_call(ctx, &next, 0);
	return 1;
}
