package kallsyms

import (
	"bytes"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/internal/dev/testenv"
	"github.com/depcheck/depcheck/internal/dev/testenv/fullpkg"
	"github.com/depcheck/depcheck/internal/kernelfile/vmlinux"
)

func TestAcceptanceEveryImage(t *testing.T) {
	for _, release := range fullpkg.Releases(t) {
		t.Run(release, func(t *testing.T) {
			img, mem := openImage(t, fullpkg.BootImage(t, release))
			k, err := Read(img, nil)
			if err != nil {
				t.Fatal(err)
			}
			t.Logf("%s: %d symbols, %d events, %d system calls", img.Arch, len(k.Symbols), len(k.Events), len(k.Syscalls))
			if !k.KnowsTraceable || !k.KnowsBlacklist || !k.KnowsEvents {
				t.Errorf("knows %v %v %v", k.KnowsTraceable, k.KnowsBlacklist, k.KnowsEvents)
			}
			if got := flagsOf(k.Symbols); got["vfs_read"] != Traceable || got["get_kprobe"]&Blacklisted == 0 {
				t.Errorf("vfs_read has the flags %b, and get_kprobe %b", got["vfs_read"], got["get_kprobe"])
			}
			if k.Symbols.HasData() {
				checkBTFBounds(t, img, mem, k.Symbols)
				checkSearch(t, img, mem, k)
			}
		})
	}
}

// checkBTFBounds compares with the bytes that /sys/kernel/btf/vmlinux would serve.
func checkBTFBounds(t *testing.T, img *vmlinux.Image, mem *vmlinux.Memory, symbols Table) {
	at := map[string]uint64{}
	for _, s := range symbols {
		at[s.Name] = s.Addr
	}
	if want := mem.From(at["__start_BTF"])[:at["__stop_BTF"]-at["__start_BTF"]]; !bytes.Equal(img.BTF, want) {
		t.Errorf("the BTF is %d bytes, unlike the %d between the kernel's symbols for it", len(img.BTF), len(want))
	}
}

// checkSearch takes away the symbols that a kernel without CONFIG_KALLSYMS_ALL
// lacks. What the search then claims to know must be what the symbols told.
func checkSearch(t *testing.T, img *vmlinux.Image, mem *vmlinux.Memory, want *Kernel) {
	var text Table
	at := map[string]uint64{}
	for _, s := range want.Symbols {
		at[s.Name] = s.Addr
	}
	for _, s := range want.Symbols {
		if (span{at["_stext"], at["_etext"] + 1}).holds(s.Addr) || (span{at["_sinittext"], at["_einittext"] + 1}).holds(s.Addr) {
			text = append(text, Symbol{Addr: s.Addr, Name: s.Name, Type: s.Type})
		}
	}
	got := readTables(mem, img.Arch, text, text)
	t.Logf("by search: traceable %v, blacklist %v, events %v", got.KnowsTraceable, got.KnowsBlacklist, got.KnowsEvents)
	checkSame(t, got, want)
}

func checkSame(t *testing.T, got, want *Kernel) {
	var known Flags
	if got.KnowsTraceable {
		known |= Traceable | TraceableAlias
	}
	if got.KnowsBlacklist {
		known |= Blacklisted
	}
	for _, s := range got.Symbols {
		same := want.Symbols.At(s.Addr)
		if i := slices.IndexFunc(same, func(w Symbol) bool { return w.Name == s.Name }); i < 0 || (same[i].Flags^s.Flags)&known != 0 {
			t.Fatalf("%+v should be among %+v", s, same)
		}
	}
	if got.KnowsEvents && (!reflect.DeepEqual(got.Events, want.Events) || !maps.Equal(got.Syscalls, want.Syscalls)) {
		t.Errorf("got %d events and %d system calls, want %d and %d", len(got.Events), len(got.Syscalls), len(want.Events), len(want.Syscalls))
	}
}

// The armhf image has no data symbols, but its debug package has the System.map.
func TestAcceptanceSearchAgreesWithSystemMap(t *testing.T) {
	pkg := testenv.Packages(t, "linux-image-*-armmp-dbg_*.deb")[0]
	release, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(pkg), "linux-image-"), "-dbg")
	systemMap := parsed(t, fullpkg.First(t, pkg, func(path string) bool { return strings.Contains(path, "System.map") }))
	img, mem := openImage(t, fullpkg.BootImage(t, release))
	if !describes(systemMap, mem) {
		t.Fatal("the System.map is not recognised as the image's")
	}
	searched, err := Read(img, nil)
	if err != nil {
		t.Fatal(err)
	}
	mapped, err := Read(img, func() Table { return systemMap })
	if err != nil {
		t.Fatal(err)
	}
	checkSame(t, searched, mapped)
}
