/* Programs that do nothing, so that only their targets count. */
#include "common.h"

#define PROGRAM(section, name) SEC(section) int name(void *ctx) { return 0; }

PROGRAM("kprobe/vfs_read", on_kprobe)
PROGRAM("kretprobe/vfs_read", kretprobe)
PROGRAM("kprobe/__x64_sys_getpid", kprobe_on_an_alias)
PROGRAM("ksyscall/openat", ksyscall)
PROGRAM("fentry/vfs_read", fentry)
PROGRAM("fexit/vfs_read", fexit)
PROGRAM("fmod_ret/security_file_open", fmod_ret)
PROGRAM("tp/sched/sched_switch", tracepoint)
PROGRAM("tp/syscalls/sys_enter_openat", syscall_event)
PROGRAM("raw_tp/sched_switch", raw_tp)
PROGRAM("tp_btf/sched_switch", tp_btf)
PROGRAM("iter/task", on_iter)
PROGRAM("uprobe", on_uprobe)
PROGRAM("xdp", on_xdp)
PROGRAM("tc", on_tc)
PROGRAM("cgroup/connect4", cgroup)
PROGRAM("socket", on_socket)

// want *: fail target-missing
PROGRAM("kprobe/no_such_function", missing)

// want *: fail target-missing
PROGRAM("?kprobe/no_such_function", optional)

// want 5.10: fail target-missing
PROGRAM("ksyscall/futex_waitv", new_syscall)

// want >=6.1: fail target-suffixed
PROGRAM("kprobe/finish_task_switch", suffixed)

// want *: fail target-untraceable
PROGRAM("kprobe/do_int3", blacklisted)

// want *: fail target-untraceable
PROGRAM("kprobe/start_kernel", freed_after_boot)

// want *: fail target-untraceable
PROGRAM("kprobe/trace_event_buffer_commit", notrace)

// want 5.10: warn target-duplicate
// want >=6.1: fail target-duplicate
PROGRAM("kprobe/name_show", duplicate)

// want *: warn target-in-module
PROGRAM("kprobe/rvt_register_device", in_a_module)

// want *: warn target-unset
PROGRAM("kprobe/dummy_read", placeholder)

// want *: warn target-unset
PROGRAM("kprobe", unset)

// want 5.10: fail program-type
// want 6.1: fail kernel-config
PROGRAM("kprobe.multi/vfs_re*", multi)

// want >=6.12: fail target-missing
PROGRAM("kprobe.multi/no_such_*", multi_missing)

// want 5.10: fail target-untraceable
// want >=6.1: warn target-in-module
PROGRAM("fentry/rvt_register_device", fentry_in_a_module)

// want *: fail target-untraceable
PROGRAM("fentry/seq_printf", variadic)

// want <6.6: fail target-untraceable
PROGRAM("fentry/do_mmap", many_arguments)

// want *: fail kernel-config
PROGRAM("fmod_ret/vfs_read", not_injectable)

// want >=6.1: fail target-missing
PROGRAM("tp/kmem/kmalloc_node", lost_tracepoint)

// want *: fail target-missing
PROGRAM("tp/irq/sched_switch", wrong_category)

// want *: fail target-untraceable
PROGRAM("raw_tp/sys_enter_openat", not_raw)

// want 5.10: warn lsm-inactive
PROGRAM("lsm/file_open", on_lsm)

// want 5.10: fail target-missing
PROGRAM("lsm/userns_create", new_hook)

// want 5.10: fail target-missing
PROGRAM("iter/ksym", new_iterator)

// want <6.4: fail program-type
PROGRAM("netfilter", new_program_type)
