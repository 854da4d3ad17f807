/*
 * The only process of a guest: asks the verifier which of the kernel's helpers
 * each type of program may call, and which LSM hooks take a sleepable program.
 */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

struct kind {
	int type, attach, target, flags;
};

static struct btf *btf;
static struct utsname kernel;
static char said[4096];

/* walks reports whether the verifier comes to the code of a program that starts with an instruction. */
static bool walks(struct kind kind, struct bpf_insn first)
{
	struct bpf_insn code[] = { first, { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, opts, .expected_attach_type = kind.attach, .attach_btf_id = kind.target,
		    .prog_flags = kind.flags, .log_level = 1, .log_buf = said, .log_size = sizeof(said));
	int fd;

	said[0] = 0;
	fd = bpf_prog_load(kind.type, NULL, "GPL", code, 2, &opts);
	close(fd);
	return fd >= 0 || strstr(said, "0: (");
}

static bool exists(struct kind kind)
{
	return walks(kind, (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K });
}

/* offers ignores complaints about the arguments, which come only once the helper is found. */
static bool offers(struct kind kind, int helper)
{
	return walks(kind, (struct bpf_insn){ .code = BPF_JMP | BPF_CALL, .imm = helper }) &&
	       !strstr(said, "unknown func") && !strstr(said, "cannot use helper") && !strstr(said, "invalid func");
}

static const struct btf_type *enum_named(const char *name)
{
	return btf__type_by_id(btf, btf__find_by_name_kind(btf, name, BTF_KIND_ENUM));
}

/* kinds_of finds the attach types, targets and flags with which a type of program loads. */
static int kinds_of(int type, struct kind *kinds)
{
	static const char *const targets[] = {
		"", "btf_trace_sched_switch", "vfs_read", "bpf_iter_task", "bpf_lsm_file_open", "bpf_lsm_socket_post_create",
	};
	int count = 0, flags[] = { 0, BPF_F_SLEEPABLE };

	for (int attach = 0; attach < btf_vlen(enum_named("bpf_attach_type")); attach++)
		for (size_t t = 0; t < sizeof(targets) / sizeof(*targets); t++)
			for (int f = 0; f < 2 && (t == 0 || type == BPF_PROG_TYPE_TRACING || type == BPF_PROG_TYPE_LSM); f++) {
				int target = btf__find_by_name_kind(btf, targets[t], t == 1 ? BTF_KIND_TYPEDEF : BTF_KIND_FUNC);

				kinds[count] = (struct kind){ type, attach, t ? target : 0, flags[f] };
				count += exists(kinds[count]);
			}
	return count;
}

static void helpers(void)
{
	const struct btf_type *types = enum_named("bpf_prog_type"), *names = enum_named("bpf_func_id");
	static struct kind kinds[1024];

	for (int type = 1; type < btf_vlen(types); type++) {
		int count = kinds_of(type, kinds);

		for (int helper = 1; count && helper < btf_vlen(names) - 1; helper++) {
			int i = 0;

			while (i < count && !offers(kinds[i], helper))
				i++;
			printf("\nRESULT\t%s\t%s\tbpf_%s\t%s\n", kernel.release,
			       btf__name_by_offset(btf, btf_enum(types)[type].name_off) + strlen("BPF_PROG_TYPE_"),
			       btf__name_by_offset(btf, btf_enum(names)[helper].name_off) + strlen("BPF_FUNC_"), i < count ? "yes" : "no");
		}
	}
}

static void hooks(void)
{
	for (__u32 id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *t = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, t->name_off);
		struct kind kind = { BPF_PROG_TYPE_LSM, BPF_LSM_MAC, id };

		if (!btf_is_func(t) || strncmp(name, "bpf_lsm_", strlen("bpf_lsm_")))
			continue;
		if (!exists(kind) && !strstr(said, "disabled hook"))
			continue; /* no hook, but a function with a name like one's */
		name += strlen("bpf_lsm_");
		printf("\nRESULT\t%s\tlsm\t%s\t%s\n", kernel.release, name, exists(kind) ? "yes" : "no");
		kind.flags = BPF_F_SLEEPABLE;
		printf("\nRESULT\t%s\tlsm.s\t%s\t%s\n", kernel.release, name, exists(kind) ? "yes" : "no");
	}
}

int main(void)
{
	struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };

	mount("sysfs", "/sys", "sysfs", 0, NULL);
	setrlimit(RLIMIT_MEMLOCK, &unlimited);
	uname(&kernel);
	btf = btf__load_vmlinux_btf();
	helpers();
	hooks();
	fflush(stdout);
	sleep(1); /* for the console to drain */
	return reboot(RB_AUTOBOOT);
}
