/* Plain reads of bit-fields, whose shifts the compiler fixes. */
#include "common.h"

/* As from 6.12 on, the run of bit-fields starts in the middle of a word. */
struct sock {
	__u32 sk_txhash;
	__u8 sk_pacing_shift, sk_use_task_frag;
	__u8 sk_gso_disabled:1, sk_kern_sock:1;
} KERNEL;

struct sock___swapped {
	__u32 sk_txhash;
	__u8 sk_kern_sock:1, sk_gso_disabled:1;
} KERNEL;

SEC("fentry/tcp_close")
int same_bit(struct sock **ctx)
{
	return ctx[0]->sk_kern_sock ? bpf_get_prandom_u32() * 0 : 0;
}

SEC("fentry/tcp_close")
int other_bit(struct sock___swapped **ctx)
{
	// want *: misread read-bitfield
	return ctx[0]->sk_kern_sock ? bpf_get_prandom_u32() * 0 : 0;
}
