/*
 * Written by depcheck shim. For each field, depcheck_STRUCT_FIELD() reads it from a kernel
 * address, and depcheck_has_STRUCT_FIELD() says whether the running kernel has it.
 */
#ifndef DEPCHECK_SHIM
#define DEPCHECK_SHIM

#if !defined(__VMLINUX_H__) && !defined(_LINUX_TYPES_H) && !defined(__BPF_HELPERS__)
/* libbpf's headers expect these. */
typedef unsigned char __u8;
typedef unsigned short __u16, __be16;
typedef unsigned int __u32, __be32, __wsum;
typedef unsigned long long __u64;
typedef int __s32;
typedef long long __s64;
#endif

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#define DEPCHECK_KERNEL __attribute__((preserve_access_index))
#define DEPCHECK_INLINE static inline __attribute__((always_inline, unused))

/* A pointer has 8 bytes in eBPF, but 4 in a 32-bit kernel. */
#define DEPCHECK_READ_POINTER(s, field) ({ \
	unsigned long long depcheck_value = 0; \
	unsigned int depcheck_size = bpf_core_field_size((s)->field); \
	bpf_core_read((char *)&depcheck_value + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 8 - depcheck_size : 0), \
		      depcheck_size, &(s)->field); \
	depcheck_value; \
})

#endif
