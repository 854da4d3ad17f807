//go:build unix

package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/dev/testenv"
)

// fourKernels copies a corpus of four kernels to a directory of its own.
func fourKernels(t *testing.T) (path string, content []byte) {
	t.Helper()
	content, err := os.ReadFile(testenv.Root("corpus", "testdata", "format1.corpus"))
	path = filepath.Join(t.TempDir(), "fleet.corpus")
	if err = errors.Join(err, os.WriteFile(path, content, 0o644)); err != nil {
		t.Fatal(err)
	}
	return path, content
}

func wantKernels(t *testing.T, path string, least int) int {
	t.Helper()
	n, err := corpus.Verify(t.Context(), path)
	if err != nil || n < least {
		t.Fatalf("%d kernels are left of %d: %v", n, least, err)
	}
	return n
}

func wantAlone(t *testing.T, path string) {
	t.Helper()
	if entries, err := os.ReadDir(filepath.Dir(path)); err != nil || len(entries) != 1 {
		t.Errorf("beside the corpus: %v, %v", entries, err)
	}
}

// startAdd starts adding a kernel, and returns once the corpus is locked.
func startAdd(t *testing.T, path string) (cmd *exec.Cmd, output *bytes.Buffer) {
	t.Helper()
	cmd, output = exec.Command("depcheck", "corpus", "add", "--corpus", path, testenv.BTF("6.1.0-50-amd64", "vmlinux.zst")), &bytes.Buffer{}
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	await(path + ".writing")
	return cmd, output
}

// await spins until a file matches a pattern, and gives up if its moment was missed.
func await(pattern string) {
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Microsecond) {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return
		}
	}
}

func TestKillsLoseNoKernel(t *testing.T) {
	const points = 16
	path, _ := fourKernels(t)
	cmd, _ := startAdd(t, path)
	start := time.Now()
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	whole := time.Since(start) // only spreads the kills over the run
	for point := range points + 2 {
		path, _ := fourKernels(t)
		cmd, _ := startAdd(t, path)
		if point < points {
			time.Sleep(whole * time.Duration(point) / points)
		} else {
			await(filepath.Join(filepath.Dir(path), ".depcheck-*")) // in the midst of writing
		}
		_ = cmd.Process.Kill() // it may have finished
		_ = cmd.Wait()
		wantKernels(t, path, 4)
		if point%8 == 0 { // the next writer finds no stale lock
			if out, err := exec.Command("depcheck", "corpus", "remove", "--corpus", path, "5.10").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
		}
	}
}

func TestFullDiskLosesNoKernel(t *testing.T) {
	path, before := fourKernels(t)
	// A limit on the size of files fails a write halfway, as a full disk does.
	cmd := exec.Command(testenv.Tool(t, "sh"), "-c", `ulimit -f 200 && exec depcheck corpus add --corpus "$0" "$1"`, path, testenv.BTF("6.1.0-50-amd64"))
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exitBadInput || !strings.Contains(string(out), "is left as it was") {
		t.Errorf("%v: %s", cmd.ProcessState, out)
	}
	if after, err := os.ReadFile(path); err != nil || !bytes.Equal(after, before) {
		t.Errorf("the corpus changed: %v", err)
	}
	wantAlone(t, path)
}

func TestTwoWritersLoseNoKernel(t *testing.T) {
	path, _ := fourKernels(t)
	first, output := startAdd(t, path)
	out, err := exec.Command("depcheck", "corpus", "add", "--corpus", path, testenv.BTF("6.18.15+deb13-amd64", "vmlinux.zst")).CombinedOutput()
	if err = errors.Join(err, first.Wait()); err != nil {
		t.Fatalf("%v: %s%s", err, out, output)
	}
	wantKernels(t, path, 6)
	wantAlone(t, path)
}

func TestInterruptIsQuiet(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		path, _ := fourKernels(t)
		cmd, output := startAdd(t, path)
		_ = cmd.Process.Signal(signal) // it may have finished
		if _ = cmd.Wait(); wantKernels(t, path, 4) == 4 && (cmd.ProcessState.ExitCode() != exitInterrupted || output.Len() > 0) {
			t.Errorf("%v: %s", cmd.ProcessState, output)
		}
		wantAlone(t, path)
	}
}

func TestClosedPipeIsQuiet(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	defer w.Close()
	var stderr bytes.Buffer
	cmd := exec.Command("depcheck", "show", "task_struct", "-k", testenv.BTF("5.10.0-32-amd64"))
	cmd.Stdout, cmd.Stderr = w, &stderr
	_ = cmd.Run() // judged below
	if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGPIPE || stderr.Len() > 0 {
		t.Errorf("%v: %s", cmd.ProcessState, &stderr)
	}
}
