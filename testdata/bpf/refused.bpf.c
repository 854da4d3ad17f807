/* Relocations at which libbpf gives up, although no path reaches them. */
#include "common.h"

/* x86-64 kernels have one for 64-bit core dumps and one for 32-bit. */
struct elf_thread_core_info {
	void *task;
	struct {
		int name;
	} notes[0];
} KERNEL;

struct task_struct {
	unsigned long flags;
} KERNEL;

const volatile bool never;
long out;

ANYWHERE int namesakes_agree(void *ctx)
{
	struct elf_thread_core_info *info = current();

	return !BPF_CORE_READ(info, task);
}

ANYWHERE int namesakes_differ(void *ctx)
{
	if (!never)
		return 0;
	// want *: fail type-ambiguous
	out = bpf_core_type_size(struct elf_thread_core_info) * bpf_get_prandom_u32();
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(part_of_a_resized_field, struct task_struct *task)
{
	if (never)
		// want *: fail relocation-refused
		out = *(unsigned char *)&task->flags;
	return 0;
}
