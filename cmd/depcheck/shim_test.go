package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/internal/dev/testenv"
	"github.com/depcheck/depcheck/internal/support/safefile"
)

// shimDir is a fresh working directory with these files, in which only the built-in kernels are seen.
func shimDir(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	t.Setenv(settingsVariable, "none")
	for name, text := range files {
		_ = os.MkdirAll(filepath.Dir(name), 0o700) // writing reports it
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func runWords(t *testing.T, want int, line string) string {
	t.Helper()
	var out strings.Builder
	if got := run(t.Context(), strings.Fields(line), &out, &out); got != want {
		t.Fatalf("depcheck %s: status %d\n%s", line, got, &out)
	}
	return out.String()
}

func TestShimCompilesAndPassesTheGate(t *testing.T) {
	clang := testenv.Tool(t, "clang")
	if !safefile.Exists("/usr/include/bpf/bpf_core_read.h") {
		t.Skip("libbpf's headers are not installed")
	}
	// Each type holds those that bpftool shows on the built-in kernels.
	results := map[string]string{
		"task_struct.state": "long long", "rdma_counter.port": "unsigned int", "inode.i_ctime_nsec": "long long", "sock.sk_protocol": "unsigned short",
		"sock.sk_userlocks": "unsigned char", "tty_driver.type": "long long", "kernfs_node.parent": "void *", "request.rq_disk": "void *",
		"cred.uid": "unsigned int", "atomic_t.counter": "int", "task_struct.comm": "const void *",
	}
	command, source := "shim -o shim.h", "#include \"shim.h\"\n#include \"shim.h\"\nchar LICENSE[] SEC(\"license\") = \"GPL\";\n"
	for field, result := range results {
		command += " " + field
		source += fmt.Sprintf(`_Static_assert(__builtin_types_compatible_p(typeof(depcheck_%s(0)), %s), "");
			SEC("raw_tp/sys_enter") int %[1]s(void) { return depcheck_%[1]s((void *)bpf_get_current_task()) ? 2 : depcheck_has_%[1]s(); }
		`, strings.ReplaceAll(field, ".", "_"), result)
	}
	shimDir(t, map[string]string{"p.c": source})
	runWords(t, exitOK, command)
	for _, target := range []string{"bpfel", "bpfeb"} {
		if out, err := exec.CommandContext(t.Context(), clang, "-target", target, "-O2", "-g", "-Wall", "-Wextra", "-c", "p.c", "-o", target+".o").CombinedOutput(); err != nil || len(out) > 0 {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	runWords(t, exitOK, "check bpfel.o bpfeb.o --fail-on warn")
}

func TestShimCases(t *testing.T) {
	shimDir(t, nil)
	for _, c := range []struct {
		args, has, lacks string
		status           int
	}{
		{"task_struct.state", "guessed rename: __state is taken for state", "return 0;", exitOK},
		{"task_struct.state -k 5.10", "{ int state; }", "__state", exitOK},
		{"task_struct.state -k 6.12", "unsigned int depcheck_task_struct_state(", "{ int state; }", exitOK},
		{"task_struct.__state -k 5.10", "{ int state; }", "{ int __state; }", exitOK},
		{"task_struct.cpu", "guessed move: thread_info.cpu", "absent", exitOK},
		{"rdma_counter.port", "_port_1 ", "_port_2 ", exitOK},
		{"request.rq_disk", "return 0;", "guessed", exitOK},
		{"rvt_ibport.pma_counter_select -k cloud", "depcheck_sizeof_rvt_ibport_pma_counter_select", "guessed", exitOK},
		{"ib_device_ops.create_cq --for module -k 6.12", "HAVE_IB_DEVICE_OPS_CREATE_CQ ", "CREATE_CQ_", exitOK},
		{"task_struct.mm.arg_start", "ask for task_struct.mm and mm_struct.arg_start", "#", exitBadInput},
		{"task_struct", "is not one field", "#", exitBadInput},
		{"task_struct.*id", "is not one field", "#", exitBadInput},
		{"task_struct.staet", "did you mean", "#", exitBadInput},
		{"func:vfs_unlink.dentry", "is no field of a struct", "#", exitBadInput},
		{"task_struct.pid --for rust", "core or module", "#", exitBadInput},
	} {
		if out := runWords(t, c.status, "shim "+c.args); !strings.Contains(out, c.has) || strings.Contains(out, c.lacks) {
			t.Errorf("shim %s should give %q and not %q:\n%s", c.args, c.has, c.lacks, out)
		}
	}
}

func TestShimProbes(t *testing.T) {
	cc, maker := testenv.Tool(t, "cc"), testenv.Tool(t, "make")
	shimDir(t, map[string]string{
		"scripts/Makefile.build":      "LINUXINCLUDE := -Ibase -I$(KERNEL)\ninclude depcheck.mk\nall:\n\t@echo $(subdir-ccflags-y)\n",
		"base/linux/module.h":         "typedef unsigned char u8; typedef unsigned u32; struct ib_cq; struct ib_cq_init_attr; struct ib_udata; struct uverbs_attr_bundle;",
		"base/linux/compiler_types.h": "",
		"old/a.h":                     "struct task_struct {\n volatile long state; };\nstruct rdma_counter\n{ u8 port; };",
		"old/b.h":                     "struct ib_device_ops { int (*create_cq)(struct ib_cq *, const struct ib_cq_init_attr *, struct ib_udata *); };",
		"new/inner.h":                 "struct task_struct { outer __state; };",
		"new/outer.h":                 "typedef unsigned outer;\n#include <inner.h>\n",
		"new/b.h":                     "struct ib_device_ops { int (*create_cq)(struct ib_cq *, const struct ib_cq_init_attr *, struct uverbs_attr_bundle *); };",
		"broken/a.h":                  "struct task_struct { undeclared state; };",
	})
	runWords(t, exitOK, "shim --for module task_struct.state task_struct.__state rdma_counter.port ib_device_ops.create_cq -o depcheck.mk")
	const cq = "-DHAVE_IB_DEVICE_OPS_CREATE_CQ"
	for kernel, want := range map[string]string{
		"old":    "-DHAVE_TASK_STRUCT_STATE -DHAVE_RDMA_COUNTER_PORT -DHAVE_RDMA_COUNTER_PORT_U8 " + cq + " " + cq + "_IB_UDATA\n",
		"new":    "no header defines struct rdma_counter; name one in DEPCHECK_HEADERS\n-DHAVE_TASK_STRUCT___STATE " + cq + " " + cq + "_UVERBS_ATTR_BUNDLE\n",
		"broken": "the header of struct task_struct does not compile",
	} {
		out, err := exec.CommandContext(t.Context(), maker, "-s", "-f", "scripts/Makefile.build", "KERNEL="+kernel, "CC="+cc).CombinedOutput()
		if (err != nil) != (kernel == "broken") || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v\n%s", kernel, err, out)
		}
	}
}
