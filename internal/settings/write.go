package settings

import (
	"fmt"
	"io"
	"strings"

	"gopkg.in/yaml.v3"
)

// Draft is the content of a new settings file. Its paths start from the file's directory.
type Draft struct {
	Kernels []string
	Corpus  string
	Objects []string
	Require []string
	// PinnedOn names the kernel that the requirements were taken from.
	PinnedOn string
}

const examples = `
# A program's own copy of a kernel struct, in an ELF file or a header.
# mirrors:
#   - include/wire.h:port_counters_t=ib_pma_portcounters

# Targets and constants that user space sets before it loads a program.
# attach:
#   trace_entry: [vfs_read, vfs_write]
# rodata:
#   filter_by_cgroup: true

# Programs of which any one is enough.
# groups:
#   - name: open
#     any: [fentry_open, kprobe_open]

# ignore:
#   - rule: target-in-module
#     program: trace_nfs_read
#     reason: our hosts always load nfs
#     expires: 2030-06-30
`

// Write writes the file. What the draft leaves open is shown in comments.
func (d Draft) Write(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "# Settings for 'depcheck check'. Paths start from this file's directory.\nversion: %d\n", Version)
	writeList(&b, "Paths or selectors, as for -k. With none, every kernel of the corpus.", "kernels", d.Kernels, ">=5.10")
	if d.Corpus != "" {
		b.WriteString("corpus: " + quote(d.Corpus) + "\n")
	}
	writeList(&b, "eBPF objects, executables that embed them, or directories of either.", "objects", d.Objects, "build/*.bpf.o")
	about := "Symbols that must exist, and what they must be like."
	if d.PinnedOn != "" {
		about = fmt.Sprintf("As kernel %+q has them. The check fails on any kernel above that differs.", d.PinnedOn)
	}
	writeList(&b, about, "require", d.Require, "task_struct.pid=pid_t")
	_, err := io.WriteString(w, b.String()+examples)
	return err
}

func writeList(b *strings.Builder, about, key string, items []string, example string) {
	prefix := ""
	if len(items) == 0 {
		prefix, items = "# ", []string{example}
	}
	fmt.Fprintf(b, "\n# %s\n%s%s:\n", about, prefix, key)
	for _, item := range items {
		fmt.Fprintf(b, "%s  - %s\n", prefix, quote(item))
	}
}

// quote spells a text on one line, so that any YAML reader takes it for text.
func quote(text string) string {
	if plain, err := yaml.Marshal(text); err == nil && strings.Count(string(plain), "\n") == 1 {
		return strings.TrimSuffix(string(plain), "\n")
	}
	return fmt.Sprintf("%+q", text)
}
