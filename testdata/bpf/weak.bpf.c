/* Weak kfuncs and ksyms, which fail only where they are used unguarded. */
#include "common.h"

extern void bpf_rcu_read_lock(void) __ksym __weak;
extern void bpf_rcu_read_unlock(void) __ksym __weak;
extern void bpf_rcu_read_unlock___odd(int) __ksym __weak;
extern void schedule(void) __ksym __weak;
extern const int no_such_variable __ksym __weak;
extern const void vfs_read __ksym;

long out;

SEC("tp_btf/sys_enter")
int guarded(void *ctx)
{
	if (bpf_rcu_read_lock) {
		bpf_rcu_read_lock();
		bpf_rcu_read_unlock();
	}
	if (bpf_rcu_read_unlock___odd)
		bpf_rcu_read_unlock___odd(1);
	if (&no_such_variable)
		out = no_such_variable;
	out += (long)&vfs_read;
	return 0;
}

SEC("tp_btf/sys_enter")
int unguarded(void *ctx)
{
	// want <6.2: fail kfunc
	bpf_rcu_read_lock();
	// want <6.2: fail kfunc
	bpf_rcu_read_unlock();
	return 0;
}

SEC("tp_btf/sys_enter")
int other_prototype(void *ctx)
{
	// want *: fail kfunc
	bpf_rcu_read_unlock___odd(1);
	return 0;
}

SEC("tp_btf/sys_enter")
int not_a_kfunc(void *ctx)
{
	// want *: fail kfunc
	schedule();
	return 0;
}

SEC("tp_btf/sys_enter")
int null_variable(void *ctx)
{
	// want *: fail ksym
	out = no_such_variable;
	return 0;
}
