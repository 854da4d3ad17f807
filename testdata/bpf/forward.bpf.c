/* A kfunc whose struct the object only declares. */
#include "common.h"

struct task_struct;
extern struct task_struct *bpf_task_from_pid(int pid) __ksym;
extern void bpf_task_release(struct task_struct *task) __ksym;

SEC("tp_btf/sys_enter") int only_declared(void *ctx)
{
	// want *: fail kfunc
	struct task_struct *task = bpf_task_from_pid(1);

	if (task)
		// want *: fail kfunc
		bpf_task_release(task);
	return 0;
}
