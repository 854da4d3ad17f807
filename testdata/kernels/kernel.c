#include "trace.h"

const char linux_banner[] = "Linux version 6.12.0-tiny (nobody@nowhere) #1\n";
struct task_struct { int pid; struct list_head tasks; } init_task = { 1, { &init_task.tasks, &init_task.tasks } };
struct pt_regs { long ip; };
volatile int jiffies;

/* More symbols than one kallsyms marker covers. */
#define TEN(m, n) m(n##0) m(n##1) m(n##2) m(n##3) m(n##4) m(n##5) m(n##6) m(n##7) m(n##8) m(n##9)
#define HUNDRED(m, n) TEN(m, n##0) TEN(m, n##1) TEN(m, n##2) TEN(m, n##3) TEN(m, n##4) \
	TEN(m, n##5) TEN(m, n##6) TEN(m, n##7) TEN(m, n##8) TEN(m, n##9)
#define FILLER(n) KEEP void filler_##n(void) {}
HUNDRED(FILLER, 0) HUNDRED(FILLER, 1) HUNDRED(FILLER, 2)

KEEP int vfs_read(int fd) { static volatile int calls; return calls++; }
NOTRACE void untraced(void) {}
KEEP void finish_task_switch(void) asm("finish_task_switch.isra.0");
KEEP void finish_task_switch(void) {}
KEEP void get_kprobe(void) {}
KEEP void cold_part(void) asm("get_kprobe.cold");
KEEP void cold_part(void) {}
NOKPROBE(get_kprobe);
#define REFUSED(n) NOKPROBE(filler_##n);
TEN(REFUSED, 00)
__attribute__((section(".noinstr.text"))) NOTRACE void do_idle(void) {}
__attribute__((section(".init.text"))) KEEP void start_kernel(void) {}

KEEP int bpf_task_acquire(struct task_struct *p) { return 0; }
KFUNC_SET(common_ids, bpf_task_acquire);
union security_list_options { int (*file_open)(int); void (*task_free)(struct task_struct *); } hooks;
KEEP int bpf_lsm_file_open(int file) { return 0; }
KEEP int bpf_lsm_verify_prog(void) { return 0; }

enum state { RUNNING, SLEEPING };
#define SWITCH (void *__data, enum state state, struct task_struct *next)
struct trace_event_raw_sched_switch { struct trace_entry ent; char comm[3]; long state; unsigned __data_loc_path; char __data[0]; } switch_record;
CLASS(sched, sched_switch, SWITCH, { "char[LEN]", "comm", 3, 1 }, FIELD(long, state), { "__data_loc char[]", "path", 4, 4 });
EVENT(sched_switch, sched_switch, SWITCH);
#define WAKEUP (void *__data, struct task_struct *p)
struct trace_event_raw_wakeup_template { struct trace_entry ent; int pid; char __data[0]; } wakeup_record;
CLASS(sched, wakeup_template, WAKEUP, FIELD(int, pid));
EVENT(wakeup_template, sched_wakeup, WAKEUP);
EVENT(wakeup_template, sched_waking, WAKEUP);
RAW(pelt_tp, WAKEUP);
NOTRACE void __bpf_trace_pelt_tp WAKEUP {}
static struct trace_event_class class_ftrace = { "ftrace" }, class_syscall = { "syscalls" };
LISTED(function, &class_ftrace, "function");

struct syscall_metadata { const char *name; int syscall_nr, nb_args; const char **types, **args; };
static const char *types[] = { "unsigned int", "const char *" }, *args[] = { "fd", "buf" };
#define SYSCALL(name, count) \
	KEEP long __do_sys_##name(const struct pt_regs *regs) { return 0; } \
	long entry_##name(const struct pt_regs *) asm(ENTRY #name) __attribute__((alias("__do_sys_" #name))); \
	static struct syscall_metadata meta_##name = { "sys_" #name, -1, count, types, args }; \
	LISTED(enter_##name, &class_syscall, "sys_enter_" #name, {}, &meta_##name); \
	LISTED(exit_##name, &class_syscall, "sys_exit_" #name, {}, &meta_##name)
SYSCALL(read, 2);
SYSCALL(rt_sigaction, 0);
SYSCALL(unnumbered, 1);
void *const sys_call_table[130] = { [0 ... 128] = entry_read, entry_rt_sigaction };
