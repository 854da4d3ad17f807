/* Instructions of -mcpu=v4, and others that came after 5.10. */
#include "common.h"

long out;
signed char small;

ANYWHERE int atomic_add(void *ctx)
{
	asm volatile("lock *(u64 *)(%0 + 0) += %1" :: "r"(&out), "r"(1L) : "memory");
	return 0;
}

ANYWHERE int exchange(void *ctx)
{
	// want 5.10: fail instruction
	return __sync_lock_test_and_set(&out, 1);
}

ANYWHERE int signed_load(void *ctx)
{
	// want <6.6: fail instruction
	out = small;
	return 0;
}

ANYWHERE int signed_division(void *ctx)
{
	// want <6.6: fail instruction
	out /= 3;
	return 0;
}

ANYWHERE int may_goto(void *ctx)
{
	for (;;) {
		// want <6.9: fail instruction
		asm volatile goto("may_goto %l[done]" :::: done);
		out++;
	}
done:
	return 0;
}

ANYWHERE int idle_may_goto(void *ctx)
{
	// want <6.14: fail instruction
	asm volatile("may_goto +0");
	return 0;
}
