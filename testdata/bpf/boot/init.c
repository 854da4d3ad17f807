/* The only process of a guest: loads and attaches each program of /objects alone, and says how that went. */
#include <bpf/libbpf.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <errno.h>

static const char *try(const char *path, const char *name)
{
	struct bpf_object *object = bpf_object__open(path);
	struct bpf_program *program, *chosen = bpf_object__find_program_by_name(object, name);
	const char *outcome = "works";

	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, program == chosen);
	if (bpf_object__load(object)) {
		outcome = "fails to load";
	} else {
		struct bpf_link *link = bpf_program__attach(chosen);

		/* But for kprobe.multi, this error means that the section names nothing to attach to. */
		if (!link && (errno != EOPNOTSUPP || strstr(bpf_program__section_name(chosen), ".multi")))
			outcome = "fails to attach";
		bpf_link__destroy(link);
	}
	bpf_object__close(object);
	return outcome;
}

int main(void)
{
	struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };
	struct utsname system;
	glob_t paths;

	mount("proc", "/proc", "proc", 0, NULL);
	mount("sysfs", "/sys", "sysfs", 0, NULL);
	mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, NULL);
	setrlimit(RLIMIT_MEMLOCK, &unlimited);
	uname(&system);
	glob("/objects/*.o", 0, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const char *path = paths.gl_pathv[i];
		struct bpf_object *object = bpf_object__open(path);
		struct bpf_program *program;

		if (!object)
			continue;
		bpf_object__for_each_program(program, object) {
			const char *name = bpf_program__name(program);
			const char *outcome = try(path, name);

			printf("\nRESULT\t%s\t%s\t%s\t%s\n", system.release, strrchr(path, '/') + 1, name, outcome);
			fflush(stdout);
		}
		bpf_object__close(object);
	}
	return reboot(RB_AUTOBOOT);
}
