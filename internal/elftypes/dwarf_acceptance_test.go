package elftypes

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/internal/dev/testenv"
	"github.com/depcheck/depcheck/internal/kernelfile/pkgfile"
)

func unpackVmlinux(t *testing.T, deb string) string {
	in, err := os.Open(deb)
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	out, err := os.Create(filepath.Join(t.TempDir(), "vmlinux"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	found := errors.New("found")
	err = pkgfile.Walk(in, func(m pkgfile.Member) error {
		if !strings.HasPrefix(path.Base(m.Path), "vmlinux-") {
			return nil
		}
		if _, err := io.Copy(out, m); err != nil {
			return err
		}
		return found
	})
	if !errors.Is(err, found) {
		t.Fatalf("%s has no vmlinux: %v", deb, err)
	}
	return out.Name()
}

func TestAcceptanceArmhfAgreesWithPahole(t *testing.T) {
	pahole := testenv.Tool(t, "pahole")
	vmlinux := unpackVmlinux(t, testenv.Packages(t, "linux-image-6.12.*-armmp-dbg_*.deb")[0])
	table := dwarfTable(t, vmlinux)

	counter := table.First(btfscan.Struct, "rdma_counter")
	if counter == nil {
		t.Fatal("rdma_counter is missing")
	}
	if port, _ := counter.Field("port"); counter.Size != 96 || port.Offset.Bytes() != 92 {
		t.Errorf("rdma_counter has %d bytes, with port at byte %d", counter.Size, port.Offset.Bytes())
	}

	if out, err := exec.Command(pahole, "--btf_gen_floats", "--btf_encode_detached", vmlinux+".btf", vmlinux).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	data, err := os.ReadFile(vmlinux + ".btf")
	if err != nil {
		t.Fatal(err)
	}
	reference, err := btfscan.ReadBTF(data)
	if err != nil {
		t.Fatal(err)
	}
	// Which functions and variables pahole keeps depends on its version.
	got, want := declaredIDs(table), declaredIDs(reference)
	agreed := map[string]int{}
	for _, names := range []map[string][]btfscan.ID{got, want} {
		clear(agreed)
		for name := range names {
			kind, _, _ := strings.Cut(name, " ")
			if slices.Equal(got[name], want[name]) {
				agreed[kind] += len(got[name])
			} else if kind != "func" && kind != "var" {
				t.Errorf("%s is %v, and in pahole's BTF %v", name, got[name], want[name])
			}
		}
	}
	t.Logf("equal definitions: %v", agreed)
}
