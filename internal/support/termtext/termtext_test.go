package termtext

import (
	"strings"
	"testing"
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
