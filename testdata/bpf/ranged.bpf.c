/* A result that is out of bounds, behind a branch that the verifier rules out. */
#include "common.h"

SEC("cgroup_skb/ingress") int never_returns_it(void *ctx)
{
	long verdict = bpf_get_prandom_u32();

	asm volatile("%0 &= 3; %0 += 1; if %0 < 9 goto +2; %0 = 7; goto +1; %0 = 1" : "+r"(verdict));
	// want *: warn return-value
	return verdict;
}
