/* Without -O2, a helper is called through a pointer. */
#include "common.h"

ANYWHERE int now(void *ctx)
{
	// want *: fail instruction
	return bpf_ktime_get_ns();
}
