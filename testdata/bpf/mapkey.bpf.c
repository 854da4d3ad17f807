/* A map that only older kernels refuse. */
#include "common.h"

MAP(by_path, LRU_HASH, 1024, 8, 0);
char path[1024];

ANYWHERE int long_key(void *ctx)
{
	// want <5.11: fail map-definition
	return !bpf_map_lookup_elem(&by_path, path);
}
