/* Relocations that some kernel cannot answer. */
#include "common.h"

struct task_struct {
	int pid;
	long state;
	char comm[64];
	unsigned int flags;
} KERNEL;

struct task_struct___narrow {
	short pid;
	unsigned char flags;
} KERNEL;

struct tty_driver {
	short type;
} KERNEL;

struct folio {
	void *mapping;
} KERNEL;

struct rvt_ibport {
	unsigned short pma_tag;
} KERNEL;

enum iter_type { ITER_IOVEC, ITER_PIPE };

long out;

ANYWHERE int present(void *ctx)
{
	struct task_struct *task = current();

	return BPF_CORE_READ(task, pid) + BPF_CORE_READ(task, comm[15]);
}

ANYWHERE int renamed(void *ctx)
{
	struct task_struct *task = current();

	// want >=6.1: fail field-missing
	return BPF_CORE_READ(task, state);
}

ANYWHERE int past_the_array(void *ctx)
{
	struct task_struct *task = current();

	// want *: fail field-missing
	return BPF_CORE_READ(task, comm[40]);
}

ANYWHERE int became_an_enum(void *ctx)
{
	struct tty_driver *driver = current();

	// want >=6.18: fail field-type
	return BPF_CORE_READ(driver, type);
}

ANYWHERE int new_type(void *ctx)
{
	struct folio *folio = current();

	// want 5.10: fail type-missing
	return !BPF_CORE_READ(folio, mapping);
}

ANYWHERE int lost_enumerator(void *ctx)
{
	// want >=6.12: fail enum-value-missing
	return bpf_core_enum_value(enum iter_type, ITER_PIPE);
}

ANYWHERE int in_a_module(void *ctx)
{
	struct rvt_ibport *port = current();

	// want >=6.1: warn type-in-module
	// want 5.10: fail type-missing
	return BPF_CORE_READ(port, pma_tag);
}

ANYWHERE int in_a_module_guarded(void *ctx)
{
	struct rvt_ibport *port = current();

	return bpf_core_field_exists(port->pma_tag) ? BPF_CORE_READ(port, pma_tag) : 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(signed_load, struct task_struct___narrow *task)
{
	// want *: fail load-size
	out = task->pid;
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(resized_load, struct task_struct___narrow *task)
{
	out = task->flags;
	return 0;
}
