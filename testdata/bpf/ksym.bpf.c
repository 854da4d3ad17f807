/* A per-CPU variable, which the BTF of 5.10 does not list. */
#include "common.h"

extern const int bpf_prog_active __ksym;

ANYWHERE int per_cpu(void *ctx)
{
	// want 5.10: fail ksym
	return *(int *)bpf_this_cpu_ptr(&bpf_prog_active);
}
