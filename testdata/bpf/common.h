/* What the fixtures share. They declare only the kernel types that they use. */
#include <stdbool.h>
#include <linux/bpf.h>

#define KERNEL __attribute__((preserve_access_index))

#ifdef __TARGET_ARCH_x86
#define __VMLINUX_H__ /* bpf_tracing.h then uses the kernel's names for registers */
struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, cs, flags, sp, ss;
} KERNEL;
#endif

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#ifdef __TARGET_ARCH_x86
#include <bpf/bpf_tracing.h>
#endif

/* A program that attaches everywhere, for cases that are not about attaching. */
#define ANYWHERE SEC("raw_tp/sys_enter")

#define current() ((void *)bpf_get_current_task())

#define MAP(name, kind, keys, values, flags) \
	struct { __uint(type, BPF_MAP_TYPE_##kind); __uint(key_size, keys); __uint(value_size, values); \
		 __uint(max_entries, 1); __uint(map_flags, flags); } name SEC(".maps")

#ifndef LICENSED
#define LICENSED "GPL"
#endif
char LICENSE[] SEC("license") = LICENSED;
