/* Externs that stop the whole object with libbpf, and only their own programs with cilium/ebpf. */
#include "common.h"

extern void *bpf_cast_to_kern_ctx___any(void *ctx) __ksym;
extern int CONFIG_NO_SUCH_OPTION __kconfig;

SEC("tc")
int with_a_flavour(void *ctx)
{
	// want <=6.1: fail kfunc
	return !bpf_cast_to_kern_ctx___any(ctx);
}

SEC("tc")
int with_an_option(void *ctx)
{
	// want *: fail kconfig
	return CONFIG_NO_SUCH_OPTION;
}

SEC("tc")
int with_neither(void *ctx)
{
	return 0;
}
