/* Maps of struct_ops, one with a member that kernels lack. */
#include "common.h"

struct tcp_congestion_ops {
	void (*ssthresh)(void);
	void (*undo_cwnd)(void);
	void (*cong_avoid)(void);
	void (*unset_and_unknown)(void);
	void (*gone)(void);
	void (*flags)(void);
	char name[16];
};

SEC("struct_ops")
__u32 threshold(__u64 *ctx)
{
	return !ctx[0];
}

SEC("struct_ops")
__u32 undo(__u64 *ctx)
{
	// want *: fail context-access
	return !ctx[1];
}

SEC("struct_ops")
// want *: fail target-missing
void lost(__u64 *ctx) {}

/* The kernel's flags is a number. */
SEC("struct_ops")
// want *: fail target-missing
void no_function(__u64 *ctx) {}

SEC(".struct_ops")
struct tcp_congestion_ops control = {
	.ssthresh = (void *)threshold,
	.undo_cwnd = (void *)undo,
	.gone = (void *)lost,
	.flags = (void *)no_function,
	.name = "fixture",
};

SEC("struct_ops")
// want <6.4: fail program-type
__u32 linked_threshold(__u64 *ctx) { return 2; }

SEC(".struct_ops.link")
struct tcp_congestion_ops linked = {
	.ssthresh = (void *)linked_threshold,
};

struct Qdisc_ops {
	void (*enqueue)(void);
};

/* The third argument is a pointer to a pointer, which the verifier knows here. */
SEC("struct_ops")
// want <6.16: fail target-missing
int enqueues(__u64 *ctx) { return !ctx[2]; }

SEC(".struct_ops")
struct Qdisc_ops queue = {
	.enqueue = (void *)enqueues,
};
