package guest

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/dev/testenv"

	"github.com/cilium/ebpf"
)

func TestARenamedSectionKeepsItsLinesAndRelocations(t *testing.T) {
	raw, err := os.ReadFile(testenv.Root("testdata", "bpf", "core.bpf.o"))
	if err != nil {
		t.Fatal(err)
	}
	o, err := openObject(raw, nil)
	if err == nil {
		err = o.rename("raw_tp/sys_enter", "tp_btf/sched_switch")
	}
	if err != nil {
		t.Fatal(err)
	}
	before, _ := bpfobj.Read(raw)
	after, err := bpfobj.Read(o.raw)
	if err != nil || len(after.Relos) == 0 || !slices.Equal(before.Code, after.Code) || before.LineAt(1) != after.LineAt(1) {
		t.Fatalf("the code changed: %v", err)
	}
	spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(o.raw))
	if err != nil || !slices.ContainsFunc(slices.Collect(maps.Values(spec.Programs)), func(p *ebpf.ProgramSpec) bool { return p.AttachTo == "sched_switch" }) {
		t.Errorf("cilium/ebpf finds no program for the new target: %v", err)
	}
}
