/* Arguments that point to something other than a struct. Verifiers learnt them one by one. */
#include "common.h"

long out;

#define READS(section, name, slot) SEC(section) int name(__u64 *ctx) { out = ctx[slot]; return 0; }

READS("fentry/kmem_cache_free", to_void, 1)

READS("fentry/kstrdup", to_const_char, 0)

// want 5.10: fail context-access
READS("fentry/tcp_getsockopt", to_int, 4)

// want 5.10: fail context-access
READS("fentry/vfs_read", to_typedef, 3)

// want <=6.12: fail context-access
READS("fentry/kfree", to_const_void, 0)

// want <=6.12: fail context-access
READS("tp_btf/kfree", to_const_void_in_a_tracepoint, 1)

// want <7.1: fail context-access
READS("fentry/bpf_prog_get_ok", to_enum, 1)

// want <7.1: fail context-access
READS("fentry/call_rcu", to_function, 1)

// want <=6.12: fail context-access
READS("fexit/device_get_match_data", result_to_const_void, 1)

// want <7.1: fail context-access
READS("fentry/security_sb_eat_lsm_opts", to_pointer, 1)

READS("raw_tp/kfree", untyped, 1)

SEC("fentry/kfree")
int copied(__u64 *ctx)
{
	bpf_probe_read_kernel(&out, sizeof(out), &ctx[0]);
	return 0;
}
