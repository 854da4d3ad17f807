/* A map without a flag that its type requires. */
#include "common.h"

MAP(routes, LPM_TRIE, 8, 8, 0);
char address[8];

ANYWHERE int preallocated_trie(void *ctx)
{
	// want *: fail map-definition
	return !bpf_map_lookup_elem(&routes, address);
}
