/* What kernels have, but do not offer to every program. */
#include "common.h"

#define PROGRAM(section, name) SEC(section) int name(void *ctx) { return 0; }

extern int LINUX_KERNEL_VERSION __kconfig;
extern void crash_kexec(struct pt_regs *) __ksym __weak;
long out;

SEC("tc")
int helper_for_other_types(struct __sk_buff *skb)
{
	// want <=6.1: fail helper
	out = bpf_get_current_pid_tgid();
	return 0;
}

SEC("tc")
int guarded_helper(struct __sk_buff *skb)
{
	if (LINUX_KERNEL_VERSION >= KERNEL_VERSION(6, 10, 0))
		out = bpf_get_current_pid_tgid();
	return 0;
}

SEC("tc")
int past_the_context(struct __sk_buff *skb)
{
	// want 5.10: fail context-access
	out = skb->hwtstamp;
	return skb->len;
}

SEC("tc")
int in_the_padding(struct __sk_buff *skb)
{
	// want 5.10: fail context-access
	return skb->tstamp_type;
}

// want 5.10: fail instruction
__noinline int first_of(int *numbers) { return numbers ? *numbers : 0; }

__noinline int length_of(struct __sk_buff *skb) { return skb->len; }

SEC("tc")
int passes_memory(struct __sk_buff *skb)
{
	int length = skb->len;

	return first_of(&length);
}

SEC("tc")
int passes_the_context(struct __sk_buff *skb)
{
	return length_of(skb);
}

// want <7.1: fail instruction
__noinline void counts(void) { out++; }

ANYWHERE int calls_a_void_function(void *ctx)
{
	counts();
	return 0;
}

__hidden __noinline void counts_twice(void) { out += 2; }

ANYWHERE int calls_a_hidden_function(void *ctx)
{
	counts_twice();
	return 0;
}

ANYWHERE int tests_for_a_kfunc(void *ctx)
{
	// want <6.4: fail kfunc
	return crash_kexec ? bpf_get_prandom_u32() : 0;
}

// want 5.10: fail program-type
PROGRAM("xdp.frags", fragments)

// want >=6.12: fail target-untraceable
PROGRAM("fexit/do_exit", after_no_return)

PROGRAM("fentry/do_exit", before_no_return)

// want >=6.1: fail target-untraceable
// want 5.10: fail target-missing
PROGRAM("fentry/migrate_disable", inside_the_trampoline)

// want <7.1: fail kernel-config
PROGRAM("fmod_ret/__x64_sys_getpgid", changes_a_syscall)

// want <7.1: fail kernel-config
PROGRAM("fentry.s/__x64_sys_getpgid", sleeps_in_a_syscall)

// want <=6.1: fail kernel-config
PROGRAM("fmod_ret/bpf_modify_return_test", offered_by_name)

// want >=6.3,<7.1: fail program-type
PROGRAM("tp_btf.s/sys_enter", sleeps_in_a_tracepoint)

// want 5.10: warn lsm-inactive
// want >=6.12: fail target-untraceable
PROGRAM("lsm/vm_enough_memory", closed_hook)

// want 5.10: warn lsm-inactive
// want <=6.1: fail target-untraceable
PROGRAM("lsm.s/path_unlink", sleeps_in_a_hook)
