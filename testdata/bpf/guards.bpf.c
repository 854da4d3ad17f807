/* One field that no kernel has, behind every kind of guard. */
#include "common.h"

struct task_struct {
	int pid;
	int gone;
} KERNEL;

struct nowhere {
	int gone;
} KERNEL;

struct list_head___odd {
	long next;
} KERNEL;

enum pid_type { PIDTYPE_PID, PIDTYPE_GONE };

extern int LINUX_KERNEL_VERSION __kconfig;
extern int CONFIG_HZ __kconfig;
extern bool CONFIG_NO_SUCH_OPTION __kconfig __weak;
extern const void no_such_symbol __ksym __weak;

const volatile bool verbose;
const volatile bool quiet = true;
const volatile struct {
	int level;
	char name[8];
} settings;
bool writable;
long out;

#define task ((struct task_struct *)current())
#define exists() bpf_core_field_exists(((struct task_struct *)0)->gone)

ANYWHERE int by_field(void *ctx)
{
	return exists() ? BPF_CORE_READ(task, gone) : 0;
}

ANYWHERE int by_type(void *ctx)
{
	if (bpf_core_type_exists(struct nowhere) || bpf_core_type_size(struct nowhere) ||
	    bpf_core_type_id_kernel(struct nowhere) || !bpf_core_type_id_kernel(struct task_struct) ||
	    !bpf_core_type_id_local(struct nowhere) || bpf_core_type_matches(struct list_head___odd))
		return BPF_CORE_READ(task, gone);
	return 0;
}

ANYWHERE int by_enumerator(void *ctx)
{
	if (bpf_core_enum_value_exists(enum pid_type, PIDTYPE_GONE) || bpf_core_enum_value(enum pid_type, PIDTYPE_PID))
		return BPF_CORE_READ(task, gone);
	return 0;
}

ANYWHERE int by_offset(void *ctx)
{
	return bpf_core_field_offset(struct task_struct, pid) < 8 ? BPF_CORE_READ(task, gone) : 0;
}

ANYWHERE int by_version(void *ctx)
{
	if (LINUX_KERNEL_VERSION >= KERNEL_VERSION(6, 2, 0))
		return 0;
	// want <6.2: fail field-missing
	return BPF_CORE_READ(task, gone);
}

ANYWHERE int by_patch_level(void *ctx)
{
	return LINUX_KERNEL_VERSION == KERNEL_VERSION(5, 3, 0) ? BPF_CORE_READ(task, gone) : 0;
}

ANYWHERE int by_config(void *ctx)
{
	return CONFIG_NO_SUCH_OPTION || CONFIG_HZ < 100 ? BPF_CORE_READ(task, gone) : 0;
}

ANYWHERE int by_weak_ksym(void *ctx)
{
	return &no_such_symbol ? BPF_CORE_READ(task, gone) : 0;
}

ANYWHERE int by_setting(void *ctx)
{
	if (!verbose)
		return 0;
	// want *: warn field-missing
	return BPF_CORE_READ(task, gone);
}

ANYWHERE int by_member_of_a_setting(void *ctx)
{
	if (settings.level < 3 && settings.name[1] != 'b')
		return 0;
	// want *: warn field-missing
	return BPF_CORE_READ(task, gone);
}

ANYWHERE int by_a_setting_that_is_on(void *ctx)
{
	if (!quiet)
		return 0;
	// want *: fail field-missing
	return BPF_CORE_READ(task, gone);
}

ANYWHERE int by_a_variable(void *ctx)
{
	if (!writable)
		return 0;
	// want *: fail field-missing
	return BPF_CORE_READ(task, gone);
}

ANYWHERE int after_a_config_branch(void *ctx)
{
	if (CONFIG_HZ == 100 && CONFIG_NO_SUCH_OPTION)
		out = bpf_ktime_get_ns();
	// want *: fail field-missing
	return BPF_CORE_READ(task, gone);
}

ANYWHERE int through_the_stack(void *ctx)
{
	volatile long flag = exists();

	out = bpf_ktime_get_ns();
	return flag ? BPF_CORE_READ(task, gone) : 0;
}

ANYWHERE int overwritten_on_the_stack(void *ctx)
{
	volatile long flag = exists();

	bpf_get_current_comm((void *)&flag, sizeof(flag));
	if (!flag)
		return 0;
	// want *: fail field-missing
	return BPF_CORE_READ(task, gone);
}

static __noinline int has_it(void)
{
	return exists();
}

static __noinline int read_if(long flag)
{
	return flag ? BPF_CORE_READ(task, gone) : 0;
}

static __noinline int tell(long *flag)
{
	*flag = exists();
	return bpf_get_prandom_u32();
}

ANYWHERE int through_subprograms(void *ctx)
{
	long flag = 1;

	out = tell(&flag);
	return read_if(has_it()) + read_if(flag);
}

/* The verifier checks a global function for any arguments. */
__noinline int global_read_if(int flag)
{
	if (!flag)
		return 0;
	// want *: fail field-missing
	return BPF_CORE_READ(task, gone);
}

ANYWHERE int through_a_global_function(void *ctx)
{
	return global_read_if(exists());
}

__noinline int global_read(void)
{
	// want <6.8: fail field-missing
	return BPF_CORE_READ(task, gone);
}

ANYWHERE int dead_global_function(void *ctx)
{
	return exists() ? global_read() : 0;
}

/* No single value is known here, but no path has both conditions. */
ANYWHERE int on_no_path(void *ctx)
{
	volatile long first = 0, second = 0;

	if (bpf_get_prandom_u32())
		first = 1;
	else
		second = bpf_core_type_exists(struct task_struct);
	out = bpf_ktime_get_ns();
	return first && second ? BPF_CORE_READ(task, gone) : 0;
}

ANYWHERE int late_in_a_loop(void *ctx)
{
#pragma nounroll
	for (volatile long i = 0; i < 200; i++)
		if (i == 150)
			// want *: fail field-missing
			out = BPF_CORE_READ(task, gone);
	return 0;
}
