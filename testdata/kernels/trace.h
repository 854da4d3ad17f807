/* Just enough of a kernel's tables for the readers of images and modules. The
 * structs have the members that those read, in the places where Linux has them. */
#define SECTION(name) __attribute__((section(name), used, aligned(sizeof(long))))
#define KEEP __attribute__((used, noinline))
#define NOTRACE KEEP __attribute__((patchable_function_entry(0, 0)))
#define NOKPROBE(f) static void *_kbl_addr_##f SECTION("_kprobe_blacklist") = f

struct list_head { struct list_head *next, *prev; };
struct trace_entry { unsigned short type; unsigned char flags, preempt_count; int pid; };
struct tracepoint { const char *name; };
struct trace_event_fields {
	const char *type, *name;
	int size, align, is_signed, filter_type;
#ifndef OLD
	int len;
#endif
};
struct trace_event_class {
	const char *system;
	void *probe, *perf_probe, *reg;
	struct trace_event_fields *fields_array;
};
struct trace_event_call {
	struct list_head list;
	struct trace_event_class *class;
	void *name;
	long event[4];
	void *data;
};

#define FIELD(type, name) { #type, #name, sizeof(type), __alignof__(type), (type)-1 < (type)1 }
#define CLASS(system, name, params, ...) \
	NOTRACE void trace_event_raw_event_##name params {} \
	NOTRACE void __bpf_trace_##name params {} \
	static struct trace_event_fields fields_##name[] = { __VA_ARGS__, {} }; \
	static struct trace_event_class class_##name = { #system, trace_event_raw_event_##name, 0, 0, fields_##name }
#define LISTED(name, ...) \
	static struct trace_event_call event_##name = { { &event_##name.list, &event_##name.list }, __VA_ARGS__ }; \
	static struct trace_event_call *__event_##name SECTION("_ftrace_events") = &event_##name
#define RAW(name, params) \
	typedef void (*btf_trace_##name) params; \
	btf_trace_##name raw_##name
#define EVENT(class, name, params) \
	RAW(name, params); \
	static struct tracepoint __tracepoint_##name = { #name }; \
	LISTED(name, &class_##class, &__tracepoint_##name)
#define KFUNC_SET(set, f) \
	asm(".pushsection .BTF_ids,\"a\"\n.balign 4\n__BTF_ID__set8__" #set ": .long 1, 0\n" \
	    "__BTF_ID__func__" #f "__42: .long 0, 0\n.popsection")
