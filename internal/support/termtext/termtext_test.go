package termtext

import (
	"strings"
	"testing"

	"github.com/depcheck/depcheck/corpus"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Safe("plain → text"), "plain → text"},
		{Safe("a\x1b[2J\n\u202e\xff"), `a\x1b[2J\n\u202e\ufffd`},
		{Markdown("task_struct.__state <b>|*"), `task_struct.\_\_state \<b\>\|\*`},
		{Markdown("http://x www.x @you"), `http\://x www\.x \@you`},
		{Code("a`b"), "`` a`b ``"},
		{CodeCell("a|b"), "`a\\|b`"},
		{Count(1, "kernel") + Count(1004005, " kernel"), "1 kernel1,004,005  kernels"},
		{Red.Paint(false, "x") + Red.Paint(true, "x"), "x\x1b[31mx\x1b[0m"},
		{strings.Join(Wrap("aa bb → unbreakable c", 7), "/"), "aa bb →/unbreakable/c"},
		{strings.Join(Wrap("内核 内核 a", 7), "/"), "内核/内核 a"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestTableLeavesTextAlone(t *testing.T) {
	table := Table{
		Header: []string{"5.10.0-amd64", "n", "note"}, Right: []int{1}, Indent: "> ", Width: 32,
		Rows: [][]string{{"  indented", "100", "some words that wrap"}, {Red.Paint(true, "red"), "1", ""}},
	}
	var text, markdown strings.Builder
	if table.WriteText(&text) != nil || table.WriteMarkdown(&markdown) != nil {
		t.Fatal("cannot write to a string")
	}
	want := "> 5.10.0-amd64    n  note\n>   indented    100  some words\n>                    that wrap\n> \x1b[31mred             1\n"
	if strings.ReplaceAll(text.String(), "\x1b[0m", "") != want {
		t.Errorf("got:\n%swant:\n%s", &text, want)
	}
	if want := "| 5.10.0-amd64 | n | note |\n| --- | --: | --- |\n"; !strings.HasPrefix(markdown.String(), want) {
		t.Errorf("got:\n%swant it to start with:\n%s", &markdown, want)
	}
}

func TestLabels(t *testing.T) {
	kernel := func(id, arch string, minor int) *corpus.Kernel {
		return &corpus.Kernel{ID: id, Arch: arch, Flavour: "generic", Version: corpus.Version{Major: 6, Minor: minor}}
	}
	all := []*corpus.Kernel{
		kernel("6.1.0", "x86_64", 1), kernel("6.2.0", "x86_64", 2), kernel("6.2.1", "x86_64", 2),
		kernel("6.2.0-arm64", "arm64", 2), kernel("6.2.0-s390x", "s390x", 2),
	}
	labels := NewLabels(all)
	for want, kernels := range map[string][]*corpus.Kernel{
		"all 5 kernels":                all,
		"6.1 to 6.2 x86_64":            all[:3],
		"6.1 to 6.2.0":                 all[:2],
		"6.2 x86_64, arm64, s390x":     all[1:],
		"6.2.1, 6.2 arm64":             all[2:4],
		"6.1 x86_64; 6.2 arm64, s390x": {all[4], all[0], all[3]},
	} {
		if got := labels.Of(kernels...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnUnknownVersionIsInNoRange(t *testing.T) {
	all := []*corpus.Kernel{{ID: "a", Version: corpus.Version{Major: 6, Minor: 1}}, {ID: "b", Version: corpus.Version{Major: 7, Minor: 3}}, {ID: "btf"}, {ID: "mine"}}
	if got, want := NewLabels(all).Of(all...), "6.1 to 7.3, btf, mine"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
