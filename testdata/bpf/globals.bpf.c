/* Global functions, whose pointers once had to be the program's context. */
#include "common.h"

struct event { int pid; };

// want 5.10: fail instruction
__noinline int pid_of(struct event *e) { return e ? e->pid : 0; }

/* The name alone makes no context of it. */
// want 5.10: fail instruction
__noinline int pid_in(struct event *ctx) { return ctx ? ctx->pid + 1 : 0; }

__noinline int first_argument(struct bpf_raw_tracepoint_args *args) { return args->args[0]; }

__noinline int tagged(void *anything __attribute__((btf_decl_tag("arg:ctx")))) { return *(long *)anything; }

ANYWHERE int passes_a_struct(void *ctx)
{
	struct event e = { bpf_get_current_pid_tgid() };

	return pid_of(&e);
}

ANYWHERE int passes_a_namesake(void *ctx)
{
	struct event e = { bpf_get_current_pid_tgid() };

	return pid_in(&e);
}

ANYWHERE int passes_its_context(void *ctx) { return first_argument(ctx); }

ANYWHERE int passes_a_tagged_context(void *ctx) { return tagged(ctx); }
