package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/internal/dev/testenv"
)

func TestShowAndDiffTheRunningKernel(t *testing.T) {
	if _, err := os.Stat("/sys/kernel/btf/vmlinux"); err != nil {
		t.Skip("the running kernel has no BTF")
	}
	t.Setenv(settingsVariable, "none")
	for want, args := range map[string][]string{
		`present +pid_t at byte \d+ \(4 bytes\)`:            {"show", "task_struct.pid", "-k", "running"},
		`(?s) → 5\.10\.0-32-amd64\n.*struct rdma_counter\n`: {"diff", "running", testenv.BTF("5.10.0-32-amd64"), "rdma_counter"},
	} {
		var stdout, stderr strings.Builder
		if status := run(t.Context(), args, &stdout, &stderr); status != exitOK || !regexp.MustCompile(want).MatchString(stdout.String()) {
			t.Errorf("%v: status %d, with:\n%s%s", args, status, &stdout, &stderr)
		}
	}
}
