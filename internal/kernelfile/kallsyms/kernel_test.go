package kallsyms

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/internal/dev/testenv/tiny"
	"github.com/depcheck/depcheck/internal/kernelfile/vmlinux"
)

func openImage(t testing.TB, data []byte) (*vmlinux.Image, *vmlinux.Memory) {
	t.Helper()
	img, err := vmlinux.Open(data)
	if err != nil {
		t.Fatal(err)
	}
	mem, err := img.Memory()
	if err != nil {
		t.Fatal(err)
	}
	return img, mem
}

func parsed(t testing.TB, text []byte) Table {
	t.Helper()
	l, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return l.Kernel
}

func flagsOf(table Table) map[string]Flags {
	flags := map[string]Flags{}
	for _, s := range table {
		flags[s.Name] = s.Flags
	}
	return flags
}

func TestDecodeGivesWhatNmLists(t *testing.T) {
	for _, name := range tiny.Kernels() {
		t.Run(name, func(t *testing.T) {
			_, mem := openImage(t, tiny.Image(t, name))
			got, err := Decode(mem)
			if err != nil {
				t.Fatal(err)
			}
			want := parsed(t, tiny.File(t, name+".map"))
			if name == "x86_64-text" {
				want = slices.DeleteFunc(want, func(s Symbol) bool { return !s.Code() })
			}
			for _, s := range want {
				if !slices.Contains(got, s) {
					t.Errorf("lacks %+v", s)
				}
			}
			if len(got) != len(want) || got.HasData() == (name == "x86_64-text") {
				t.Errorf("got %d symbols, want %d; HasData is %v", len(got), len(want), got.HasData())
			}
		})
	}
}

func TestReadFindsEveryTable(t *testing.T) {
	for _, name := range tiny.Kernels() {
		t.Run(name, func(t *testing.T) {
			img, _ := openImage(t, tiny.Image(t, name))
			k, err := Read(img, nil)
			if err != nil {
				t.Fatal(err)
			}
			if !k.KnowsTraceable || !k.KnowsBlacklist || !k.KnowsEvents || k.KnowsKfuncs != k.Symbols.HasData() {
				t.Errorf("knows %v %v %v %v", k.KnowsTraceable, k.KnowsBlacklist, k.KnowsEvents, k.KnowsKfuncs)
			}
			checkTinyFlags(t, flagsOf(k.Symbols))
			checkTinyEvents(t, k.Events, uint32(img.PointerSize))
			if k.KnowsKfuncs && !slices.Equal(k.Kfuncs, []string{"bpf_task_acquire"}) {
				t.Errorf("kfuncs are %q", k.Kfuncs)
			}
			if len(k.Syscalls) != 2 || !k.Syscalls["read"] || !k.Syscalls["rt_sigaction"] {
				t.Errorf("system calls are %v", k.Syscalls)
			}
		})
	}
}

func checkTinyFlags(t *testing.T, flags map[string]Flags) {
	t.Helper()
	for name, want := range map[string]Flags{
		"vfs_read": Traceable, "finish_task_switch.isra.0": Traceable, "filler_010": Traceable, "untraced": 0,
		"get_kprobe": Traceable | Blacklisted, "get_kprobe.cold": Traceable | Blacklisted, "filler_009": Traceable | Blacklisted,
		"do_idle": Blacklisted, "start_kernel": Blacklisted,
	} {
		if got, ok := flags[name]; !ok || got != want {
			t.Errorf("%s has the flags %b, want %b", name, got, want)
		}
	}
	var aliases []Flags
	for name, f := range flags {
		if strings.HasSuffix(name, "_sys_read") {
			aliases = append(aliases, f)
		}
	}
	if slices.Sort(aliases); !slices.Equal(aliases, []Flags{Traceable, TraceableAlias}) {
		t.Errorf("the two names of sys_read have the flags %b", aliases)
	}
}

func checkTinyEvents(t *testing.T, got []Event, long uint32) {
	t.Helper()
	pid := []Field{{"pid", "int", 4, 4, true}}
	nr, ret := Field{"__syscall_nr", "int", 4, 4, true}, Field{"ret", "long", long, long, true}
	want := []Event{
		{"sched_switch", "sched", "sched_switch", []Field{
			{"comm", "char[LEN]", 3, 1, false}, {"state", "long", long, long, true}, {"path", "__data_loc char[]", 4, 4, false},
		}},
		{"sched_wakeup", "sched", "wakeup_template", pid},
		{"sched_waking", "sched", "wakeup_template", pid},
		{"sys_enter_read", Syscalls, "", []Field{nr, {"fd", "unsigned int", long, long, false}, {"buf", "const char *", long, long, false}}},
		{"sys_exit_read", Syscalls, "", []Field{nr, ret}},
		{"sys_enter_rt_sigaction", Syscalls, "", []Field{nr}},
		{"sys_exit_rt_sigaction", Syscalls, "", []Field{nr, ret}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("events are\n%v, want\n%v", got, want)
	}
}

func TestSystemMapStandsInForKallsyms(t *testing.T) {
	img, _ := openImage(t, bytes.ReplaceAll(tiny.Image(t, "x86_64"), []byte("0\x001\x002\x00"), []byte("xxxxxx")))
	if _, err := Read(img, nil); !errors.Is(err, ErrNoTables) {
		t.Errorf("without a map: %v", err)
	}
	if _, err := Read(img, func() Table { return parsed(t, tiny.File(t, "x86_64-text.map")) }); !errors.Is(err, ErrNoTables) {
		t.Errorf("with the map of another build: %v", err)
	}
	k, err := Read(img, func() Table { return parsed(t, tiny.File(t, "x86_64.map")) })
	if err != nil {
		t.Fatal(err)
	}
	checkTinyFlags(t, flagsOf(k.Symbols))
	checkTinyEvents(t, k.Events, 8)
}

func TestAnAmbiguousTableIsNotKnown(t *testing.T) {
	img, mem := openImage(t, tiny.Image(t, "x86_64-text"))
	symbols, err := Decode(mem)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range slices.Clone(mem.Segments) {
		mem.Segments = append(mem.Segments, vmlinux.Segment{Addr: s.Addr + 1<<24, Data: s.Data})
	}
	if k := readTables(mem, img.Arch, symbols, symbols); k.KnowsTraceable || k.KnowsBlacklist || k.KnowsEvents {
		t.Errorf("knows %v %v %v", k.KnowsTraceable, k.KnowsBlacklist, k.KnowsEvents)
	}
}

func TestSitesOfOverriddenWeakFunctionsAreIgnored(t *testing.T) {
	table := Table{{Addr: 0x100, Name: "plain"}, {Addr: 0x200, Name: "endbr"}, {Addr: 0x300, Name: "notrace"}}
	table.MarkTraceable([]uint64{0x100, 0x204, 0x340}, "x86_64")
	if got := flagsOf(table); got["plain"] != Traceable || got["endbr"] != Traceable || got["notrace"] != 0 {
		t.Errorf("got %v", got)
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range tiny.Kernels() {
		f.Add(tiny.Image(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		img, err := vmlinux.Open(data)
		if err != nil {
			return
		}
		if k, err := Read(img, nil); err == nil && len(k.Symbols) == 0 {
			t.Error("neither symbols nor an error")
		}
	})
}
