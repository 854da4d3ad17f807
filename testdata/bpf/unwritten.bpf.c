/* Reads of the stack where nothing was written. */
#include "common.h"

struct padded {
	char kind;
	long id;
};

MAP(seen, HASH, sizeof(struct padded), 8, 0);

ANYWHERE int never_sets_key(void *ctx)
{
	struct padded key;

	// want <6.6: fail stack-read
	return bpf_map_delete_elem(&seen, &key);
}

ANYWHERE int leaves_padding(void *ctx)
{
	struct padded key;

	key.kind = 1;
	key.id = 2;
	return bpf_map_delete_elem(&seen, &key);
}

ANYWHERE int has_helper_set_key(void *ctx)
{
	struct padded key;

	bpf_get_current_comm(&key, sizeof(key));
	return bpf_map_delete_elem(&seen, &key);
}

// want 5.10: fail instruction
__noinline int fills(struct padded *out)
{
	if (out)
		out->id = bpf_get_prandom_u32();
	return 0;
}

/* To the verifier, a global function reads what it is to fill. */
ANYWHERE int has_function_set_key(void *ctx)
{
	struct padded key;

	// want <6.6: fail stack-read
	return fills(&key);
}
