/* A map past a limit that all kernels share. */
#include "common.h"

MAP(buffers, PERCPU_HASH, 4, 32776, 0);
int id;

ANYWHERE int large_value(void *ctx)
{
	// want *: fail map-definition
	return !bpf_map_lookup_elem(&buffers, &id);
}
