/* bpf_loop came in 5.17. Kernel 5.10 cannot take a function's address either. */
#include "common.h"

struct task_struct {
	int gone;
} KERNEL;

long out;

#define task ((struct task_struct *)current())

static long read_if(__u32 index, long *flag)
{
	if (*flag)
		out = BPF_CORE_READ(task, gone);
	return 0;
}

ANYWHERE int guarded_callback(void *ctx)
{
	long flag = bpf_core_field_exists(struct task_struct, gone);

	// want 5.10: fail helper
	// want 5.10: fail instruction
	return bpf_loop(4, read_if, &flag, 0);
}

static long set(__u32 index, long *flag)
{
	*flag = 1;
	return 0;
}

ANYWHERE int callback_changes_the_guard(void *ctx)
{
	long flag = bpf_core_field_exists(struct task_struct, gone);

	// want 5.10: fail helper
	// want 5.10: fail instruction
	bpf_loop(4, set, &flag, 0);
	if (!flag)
		return 0;
	// want *: fail field-missing
	return BPF_CORE_READ(task, gone);
}

ANYWHERE int guarded_helper(void *ctx)
{
	enum bpf_func_id___new { BPF_FUNC_ktime_get_tai_ns___new };

	if (bpf_core_enum_value_exists(enum bpf_func_id___new, BPF_FUNC_ktime_get_tai_ns___new))
		return bpf_ktime_get_tai_ns();
	return 0;
}
