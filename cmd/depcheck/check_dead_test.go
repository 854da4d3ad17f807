package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/internal/dev/testenv"
)

// Whatever a run gives, it gives no pass once it names something that does not exist.
func TestDeadNamesNeverPass(t *testing.T) {
	t.Setenv(settingsVariable, "none")
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	random := rand.New(rand.NewPCG(11, 1))
	pick := func(list ...string) string { return list[random.IntN(len(list))] }
	misspell := func(name string) string {
		at := 1 + random.IntN(len(name)-1)
		return name[:at] + pick("q", "zx", "9j") + name[at:]
	}
	object := testenv.Root("testdata", "bpf", "rdma.bpf.o")
	statuses := map[int]bool{}
	for range 30 {
		kernels := pick("5.10", "6.1,x86_64", "<=6.1,generic", "5.10,7.3")
		args := []string{"check", pick(object, "--require=kref", "--require=rdma_counter.port=u8"), "--format", pick("text", "json", "sarif"), "-k", kernels}
		var out bytes.Buffer
		statuses[run(t.Context(), args, &out, &out)] = true
		switch random.IntN(4) {
		case 0:
			args[len(args)-1] += "," + pick("6.6", "4.19", misspell("amd64"), "flavour!="+misspell("generic"), "arch="+misspell("arm64"))
		case 1:
			args = append(args, "-k", pick("6.6", "", ">9", misspell("running"), "no/such/file"))
		case 2:
			args = append(args, pick("", "none.bpf.o", "*.bpf.o", t.TempDir(), testenv.Root("go.mod")))
		default:
			args = append(args, "--require", pick(misspell("kref"), "func:"+misspell("vfs_unlink"), "kref."+misspell("refcount"), misspell("rdma_vt"),
				"config:"+misspell("BPF_LSM")+"=n", "tracepoint:"+misspell("sched")+"/sched_switch", misspell("ib_pma")+"*", "kref.refcount="+misspell("refcount_t")))
		}
		if run(t.Context(), args, &out, &out) == exitOK {
			t.Errorf("%q passed", args)
		}
	}
	if !statuses[exitOK] || !statuses[exitFound] || statuses[exitBadInput] {
		t.Errorf("the runs should have both passed and failed before, but gave %v", statuses)
	}
}

func TestStrangersSettingsAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "depcheck.yaml")
	if err := os.WriteFile(path, []byte("require: kref\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS == "windows" || os.Chown(path, 65534, 65534) != nil {
		t.Skip("only root can give a file away")
	}
	t.Chdir(filepath.Dir(path))
	t.Setenv(settingsVariable, "")
	var out bytes.Buffer
	if status := run(t.Context(), []string{"check"}, &out, &out); status != exitBadInput || !strings.Contains(out.String(), "depcheck.yaml belongs to another user") {
		t.Errorf("got status %d and %s", status, &out)
	}
}

func TestLongListsMeetTheirLimits(t *testing.T) {
	t.Chdir(t.TempDir())
	list := func(n int) string {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, "- kref size=%d\n", i+5)
		}
		return "require:\n" + b.String()
	}
	for _, c := range []struct{ text, kernels, want string }{
		{"require: [" + strings.Repeat("a,", 2<<20) + "a]", "5.10", "limit of about 1048576 entries"},
		{list(45_000), "*", "limit of 250000 verdicts"},
		{list(5_100), "5.10", "only the gravest 5000 of 5100 findings"},
	} {
		if err := os.WriteFile("long.yaml", []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		status := run(t.Context(), []string{"check", "--settings", "long.yaml", "--format", "sarif", "-k", c.kernels}, &out, &out)
		if status == exitOK || !strings.Contains(out.String(), c.want) || bytes.Count(out.Bytes(), []byte(`"ruleId"`)) > 5000 {
			t.Errorf("want %s, got status %d and %.200s", c.want, status, &out)
		}
	}
}
