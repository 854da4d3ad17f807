package kmod

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/internal/dev/testenv"
	"github.com/depcheck/depcheck/internal/dev/testenv/tiny"
	"github.com/depcheck/depcheck/internal/kernelfile/kallsyms"
)

var machines = map[string]string{"x86_64": "x86_64", "i686": "i686", "arm64": "arm64", "arm64be": "arm64"}

func TestRead(t *testing.T) {
	for name, arch := range machines {
		t.Run(name, func(t *testing.T) {
			data := tiny.File(t, name+".ko")
			m, err := Read(data)
			if err != nil {
				t.Fatal(err)
			}
			clear(data) // the module must not depend on it
			if m.Name != "tiny_mod" || m.Release != tiny.Release || m.Arch != arch || m.HasDWARF != (name == "x86_64") || m.BTF != nil {
				t.Errorf("got %+v", m)
			}
			flags := map[string]kallsyms.Flags{}
			for _, s := range m.Symbols {
				flags[s.Name] = s.Flags
			}
			if want := map[string]kallsyms.Flags{
				"mod_open": kallsyms.Traceable, "bpf_mod_lookup": kallsyms.Traceable, "mod_refused": kallsyms.Traceable | kallsyms.Blacklisted,
				"mod_noinstr": kallsyms.Blacklisted, "init_module": kallsyms.Blacklisted,
				"mod_untraced": 0, "exported_counter": 0, "trace_event_raw_event_mod_io": 0, "__bpf_trace_mod_io": 0,
			}; !maps.Equal(flags, want) {
				t.Errorf("symbols are %v, want %v", flags, want)
			}
			fields := []kallsyms.Field{
				{Name: "error", Type: "short", Size: 2, Align: 2, Signed: true},
				{Name: "sector", Type: "unsigned long long", Size: 8, Align: 8},
				{Name: "tag", Type: "u8[4]", Size: 4, Align: 1},
			}
			if want := []kallsyms.Event{
				{Name: "mod_read", Category: "tiny", Class: "mod_io", Fields: fields},
				{Name: "mod_write", Category: "tiny", Class: "mod_io", Fields: fields},
			}; !reflect.DeepEqual(m.Events, want) {
				t.Errorf("events are %v", m.Events)
			}
			if !slices.Equal(m.Kfuncs, []string{"bpf_mod_lookup"}) {
				t.Errorf("kfuncs are %q", m.Kfuncs)
			}
		})
	}
}

func TestBTFSectionsAreCopied(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, data := range map[string][]byte{"m.ko": tiny.File(t, "x86_64.ko"), "split": []byte("split"), "base": []byte("base")} {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	objcopy := exec.Command(testenv.Tool(t, "llvm-objcopy"), "--add-section", ".BTF=split", "--add-section", ".BTF.base=base", "m.ko")
	if out, err := objcopy.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	data, err := os.ReadFile("m.ko")
	if err != nil {
		t.Fatal(err)
	}
	m, err := Read(append(data, "~Module signature appended~\n"...))
	if err != nil {
		t.Fatal(err)
	}
	if clear(data); string(m.BTF) != "split" || string(m.BaseBTF) != "base" {
		t.Errorf("got %q and %q", m.BTF, m.BaseBTF)
	}
}

func TestReadRefuses(t *testing.T) {
	module := tiny.File(t, "x86_64.ko")
	for want, data := range map[string][]byte{
		"cut short": module[:len(module)/2], "damaged": bytes.Repeat([]byte("text"), 50), "no kernel module": tiny.File(t, "x86_64"),
	} {
		if _, err := Read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for name := range machines {
		f.Add(tiny.File(f, name+".ko"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := Read(data); err == nil && slices.ContainsFunc(m.Symbols, kallsyms.Symbol.Noise) {
			t.Error("noise was kept")
		}
	})
}

func BenchmarkRead(b *testing.B) {
	data := tiny.File(b, "x86_64.ko")
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Read(data); err != nil {
			b.Fatal(err)
		}
	}
}
