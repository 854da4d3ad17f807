package kallsyms

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	const text = "0000000000000000 T _stext\n\n0000000000000000 t copy.isra.0\n         U undefined\n" +
		"0000000000000000 t xfs_open\t[xfs]\n0000000000000000 t bpf_prog_1\t[bpf]\n0000000000000000 t ftrace_trampoline\t[__builtin__ftrace]\n"
	want := &Listing{
		Kernel:  Table{{Name: "_stext", Type: 'T'}, {Name: "copy.isra.0", Type: 't'}},
		Modules: map[string]Table{"xfs": {{Name: "xfs_open", Type: 't'}}},
	}
	for _, text := range []string{text, "" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "0000000000000000", "          (null)")} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v and %v from %q", got, err, text)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	if _, err := Parse([]byte("ffffffffffffffff B The real System.map is in the linux-image-<version>-dbg package\n")); !errors.Is(err, ErrStub) {
		t.Errorf("Debian's placeholder: %v", err)
	}
	for text, want := range map[string]string{"": "no symbols", "10 T a\nCONFIG_X=y\n": "line 2", "10 TT a": "line 1"} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestBaseName(t *testing.T) {
	for name, want := range map[string]string{
		"f": "f", "f.isra.0": "f", "f.constprop.0.isra.0.cold": "f", "f.llvm.123": "f", ".E_copy": ".E_copy",
	} {
		if got := BaseName(name); got != want {
			t.Errorf("BaseName(%q) = %q", name, got)
		}
	}
}

func TestNoise(t *testing.T) {
	for s, want := range map[Symbol]bool{
		{Type: 'T', Name: "__pfx_f"}: true, {Type: 'r', Name: "__ksymtab_f"}: true, {Type: 'b', Name: "__key.3"}: true,
		{Type: 't', Name: "$x"}: true, {Type: 't', Name: "__already_done.3", Flags: NotText}: true,
		{Type: 't', Name: "f.part.0"}: false, {Type: 'D', Name: "jiffies"}: false, {Type: 'T', Name: "__crc_t10dif"}: false,
	} {
		if s.Noise() != want {
			t.Errorf("Noise of %s is %v", s.Name, !want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("ffffffff81000000 T _stext\nffffffffc0000000 t f\t[m]\n")
	f.Fuzz(func(t *testing.T, text string) {
		if l, err := Parse([]byte(text)); err == nil && len(l.Kernel) == 0 {
			t.Error("neither symbols nor an error")
		}
	})
}
