/* Chains of calls, and the stack that they take. */
#include "common.h"

#define USE(n) char bytes[n]; bpf_probe_read_kernel(bytes, n, 0)

MAP(next, PROG_ARRAY, 4, 4, 0);

static __noinline int tiny(void) { USE(16); return bytes[1]; }
static __noinline int big(void) { USE(280); return bytes[1]; }
static __noinline int leaves(void *ctx) { bpf_tail_call(ctx, &next, 0); return bpf_get_prandom_u32(); }

SEC("tc") int just_fits(void *ctx) { USE(480); return tiny() + bytes[1]; }

SEC("tc") int fits_if_rounded_finely(void *ctx)
{
	USE(496);
	// want <6.9: fail stack-depth
	return tiny() + bytes[1];
}

SEC("tc") int never_fits(void *ctx)
{
	USE(280);
	// want *: fail stack-depth
	return big() + bytes[1];
}

SEC("kprobe/vfs_read") int fits_on_private_stacks(void *ctx)
{
	USE(280);
	// want <6.13: fail stack-depth
	return big() + bytes[1];
}

SEC("tc") int tail_call_on_little(void *ctx) { USE(64); return leaves(ctx) + bytes[1]; }

SEC("tc") int tail_call_on_much(void *ctx)
{
	USE(256);
	// want *: fail stack-depth
	return leaves(ctx) + bytes[1];
}
