/* Section names that libbpf does not take. */
#include "common.h"

// want *: fail section-name
SEC("socket1") int numbered(void *ctx) { return 0; }
// want *: fail section-name
SEC("tc/main") int with_a_name(void *ctx) { return 0; }
// want *: fail section-name
SEC("kretprobe.s/vfs_read") int cannot_sleep(void *ctx) { return 0; }
// want *: fail section-name
SEC("tp/sched_wakeup") int without_category(void *ctx) { return 0; }
// want *: fail section-name
SEC("kretprobe/vfs_write+8") int return_at_offset(void *ctx) { return 0; }
// want *: fail section-name
SEC("kprobe/vmlinux:vfs_write") int with_colon(void *ctx) { return 0; }
// want *: fail target-missing
SEC("fexit/xfs:vfs_write") int other_module(void *ctx) { return 0; }
SEC("fexit/vmlinux:vfs_write") int own_module(void *ctx) { return 0; }
SEC("kretprobe/vfs_write+0") int return_at_start(void *ctx) { return 0; }
SEC("iter.s/task") int sleeps_in_iterator(void *ctx) { return 0; }
// want >=6.0: fail target-untraceable
SEC("iter.s/bpf_map") int sleeps_under_lock(void *ctx) { return 0; }
