/* What is not weak must resolve, even behind a guard. */
#include "common.h"

extern void bpf_rcu_read_lock(void) __ksym;
extern const void do_unlinkat __ksym;
extern bool CONFIG_FPROBE __kconfig;

const volatile bool never;
long out;

SEC("tp_btf/sys_enter")
int dead_uses(void *ctx)
{
	if (!never)
		return 0;
	// want <6.2: fail kfunc
	bpf_rcu_read_lock();
	// want >=7.0: fail ksym
	out = (long)&do_unlinkat;
	// want <=6.1: fail kconfig
	return CONFIG_FPROBE;
}
