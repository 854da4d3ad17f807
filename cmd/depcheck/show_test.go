package main

import (
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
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

func TestTheSummaryFitsAScreen(t *testing.T) {
	t.Setenv(settingsVariable, "none")
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	for _, columns := range []string{"80", "100", "120"} {
		t.Setenv("COLUMNS", columns)
		var out strings.Builder
		run(t.Context(), []string{"show", "rdma_counter", "rdma_vt", "ib_pma", "--summary"}, &out, &out)
		if strings.Count(out.String(), "\n") > 60 || !strings.Contains(out.String(), "port: u8 became u32") {
			t.Errorf("at %s columns:\n%s", columns, &out)
		}
	}
}

func TestADeadSymbolNeverPasses(t *testing.T) {
	t.Setenv(settingsVariable, "none")
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	kernels := []string{"5.10.0-32-amd64", "6.1.0-50-amd64", "6.12.107+deb13-amd64", "6.12.107+deb13-cloud-amd64"}
	live := []string{"list_head", "struct:kref", "rdma_counter.port", "task_struct.mm.pgd", "func:vfs_unlink", "rvt_ibport", "config:HZ", "var:jiffies", "tracepoint:sched/sched_switch"}
	random := rand.New(rand.NewPCG(1, 2))
	seen := map[int]bool{}
	for range 12 {
		args := []string{"diff", kernels[random.IntN(len(kernels))], kernels[random.IntN(len(kernels))], "--exit-code", live[random.IntN(len(live))]}
		if random.IntN(2) == 0 {
			args = append(args, "--impact=breaks")
		}
		before := run(t.Context(), args, io.Discard, io.Discard)
		dead := live[random.IntN(len(live))] + []string{"_zq", ".zq", "_zq*", ".zq*"}[random.IntN(4)]
		args = slices.Insert(args, 3+random.IntN(len(args)-2), dead)
		if seen[before] = true; run(t.Context(), args, io.Discard, io.Discard) == exitOK {
			t.Errorf("%v passes", args)
		}
	}
	if !seen[exitOK] || !seen[exitFound] || seen[exitBadInput] {
		t.Errorf("the runs without a dead symbol gave the statuses %v", seen)
	}
}
