package check

import (
	"testing"

	"github.com/depcheck/depcheck/corpus"
)

func TestGrantsBetweenAndBeyondBootedKernels(t *testing.T) {
	// By the kernel's history, tc programs got this helper in 6.10, and the hook was closed in 6.12.
	helper, hook := grant{"bpf_get_current_pid_tgid", "SCHED_CLS"}, grant{"lsm", "vm_enough_memory"}
	for _, c := range []struct {
		version      corpus.Version
		helper, hook Verdict
	}{
		{release(4, 19), Fail, OK},
		{release(5, 15), Fail, OK},
		{corpus.Version{Major: 6, Minor: 1, Patch: 200}, Fail, OK},
		{release(6, 8), Warn, Warn},
		{corpus.Version{Major: 6, Minor: 12, Patch: 3}, OK, Warn},
		{release(6, 15), OK, Fail},
		{release(8, 0), OK, Fail},
	} {
		gotHelper, _ := offers().judge(helper, c.version)
		gotHook, _ := offers().judge(hook, c.version)
		if gotHelper != c.helper || gotHook != c.hook {
			t.Errorf("%s: got %s and %s, want %s and %s", c.version, gotHelper, gotHook, c.helper, c.hook)
		}
	}
}

func TestBackportsMakeARefusalOnlyAWarning(t *testing.T) {
	set := openKernels(t, "6.1.0-50-amd64")
	old := *set.Kernels[0]
	old.Version = release(4, 18)
	const getCurrentPidTgid = 14
	if f := newHost(set, &old, nil).offersHelper(parseSection("tc"), getCurrentPidTgid); f.Verdict != Warn {
		t.Errorf("got %+v", f)
	}
}
