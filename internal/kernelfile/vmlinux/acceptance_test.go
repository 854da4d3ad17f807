package vmlinux

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/internal/dev/testenv"
	"github.com/depcheck/depcheck/internal/dev/testenv/fullpkg"
)

func TestAcceptanceLayoutsAreBpftools(t *testing.T) {
	for _, release := range fullpkg.Releases(t) {
		t.Run(release, func(t *testing.T) {
			data := fullpkg.BootImage(t, release)
			img, err := Open(data)
			if err != nil {
				t.Fatal(err)
			}
			if !IsImage(data) || img.Release != release || img.Arch == "" || (img.BTF == nil) != (img.Arch == "arm") {
				t.Fatalf("got %s for %q with %d bytes of BTF", img.Release, img.Arch, len(img.BTF))
			}
			if img.BTF != nil {
				compareWithBpftool(t, img.BTF)
			}
		})
	}
}

func compareWithBpftool(t *testing.T, btf []byte) {
	path := filepath.Join(t.TempDir(), "vmlinux")
	if err := os.WriteFile(path, btf, 0o600); err != nil {
		t.Fatal(err)
	}
	dump, err := exec.Command(testenv.Tool(t, "bpftool"), "btf", "dump", "file", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	table, err := btfscan.ReadBTF(btf)
	if err != nil {
		t.Fatal(err)
	}
	ours := map[string]bool{}
	for d := range table.All() {
		if d.Kind.Composite() {
			ours[asBpftool(d.Type())] = true
		}
	}
	typeID, count := regexp.MustCompile(` type_id=\d+`), 0
	for record := range strings.SplitSeq(string(dump), "\n[") {
		_, record, _ = strings.Cut(strings.TrimSpace(record), "] ")
		if !strings.HasPrefix(record, "STRUCT '") && !strings.HasPrefix(record, "UNION '") || strings.Contains(record, "'(anon)' size=") {
			continue
		}
		if count++; !ours[typeID.ReplaceAllString(record, "")] {
			t.Fatalf("bpftool has %s", record)
		}
	}
	if t.Logf("%d structs and unions agree", count); count < len(ours) {
		t.Errorf("we have %d", len(ours))
	}
}

func asBpftool(t *btfscan.Type) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s '%s' size=%d vlen=%d", strings.ToUpper(t.Kind.String()), t.Name, t.Size, len(t.Members))
	for _, m := range t.Members {
		if m.Name == "" {
			m.Name = "(anon)"
		}
		fmt.Fprintf(&b, "\n\t'%s' bits_offset=%d", m.Name, m.Offset)
		if m.BitSize != 0 {
			fmt.Fprintf(&b, " bitfield_size=%d", m.BitSize)
		}
	}
	return b.String()
}
