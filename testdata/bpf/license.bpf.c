/* An object that is not under the GPL. */
#define LICENSED "Apache-2.0"
#include "common.h"

ANYWHERE int free_helper(void *ctx) { return bpf_get_current_pid_tgid() & 1; }

ANYWHERE int gpl_helper(void *ctx)
{
	// want *: fail license
	return !current();
}
