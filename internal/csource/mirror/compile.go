package mirror

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Compiler says how to compile a header.
type Compiler struct {
	// Command is the program and its flags. If it is empty, cc is run.
	Command []string
	// Dir is the directory to run it in, or "" for the working directory.
	Dir string
}

// maxDiagnostics is how many lines of the compiler's output an error repeats.
const maxDiagnostics = 12

// compile returns an ELF object whose DWARF has every type of a header, used or not.
func (c Compiler) compile(ctx context.Context, header string) ([]byte, error) {
	command := slices.DeleteFunc(slices.Clone(c.Command), divertsOutput)
	if len(command) == 0 {
		command = []string{"cc"}
	}
	program, err := exec.LookPath(command[0])
	if err != nil {
		return nil, fmt.Errorf("a header takes a C compiler: %w; set CC, or give an ELF file built with -g", err)
	}
	scratch, err := os.MkdirTemp("", "depcheck-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	unit, object := filepath.Join(scratch, "mirror.c"), filepath.Join(scratch, "mirror.o")
	paths := []*string{&program, &header, &unit, &object}
	for _, path := range paths { // the compiler may run elsewhere
		if *path, err = filepath.Abs(*path); err != nil {
			return nil, err
		}
	}
	if err := os.WriteFile(unit, []byte("int depcheck_mirror;\n"), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, append(command[1:],
		"-g", "-fno-eliminate-unused-debug-types", "-w", "-include", header, "-c", unit, "-o", object)...)
	cmd.Dir, cmd.WaitDelay = c.Dir, time.Second
	cmd.Env = append(cmd.Environ(), "TMPDIR="+filepath.Dir(unit)) // so that a killed compiler leaves nothing either
	if output, err := cmd.CombinedOutput(); err != nil {
		lines := strings.Split(strings.TrimSpace(string(output)), "\n")
		return nil, fmt.Errorf("%s could not compile it (%w); give the flags it needs in CFLAGS, --cflags or cflags:\n%s",
			command[0], err, strings.Join(lines[:min(len(lines), maxDiagnostics)], "\n"))
	}
	data, err := os.ReadFile(object)
	if err != nil || !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return nil, errors.New(command[0] + " made no ELF object of it; set CC to a compiler for Linux, such as 'clang --target=x86_64-linux-gnu'")
	}
	return data, nil
}

// divertsOutput knows the flags that would put the types elsewhere than in the
// object, or leave files behind. None of them changes a layout.
func divertsOutput(flag string) bool {
	return slices.ContainsFunc([]string{"-flto", "-gsplit-dwarf", "-fdebug-types-section", "-g0", "-g1", "-save-temps", "--save-temps"},
		func(prefix string) bool { return strings.HasPrefix(flag, prefix) })
}
