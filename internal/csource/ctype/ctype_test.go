package ctype

import (
	"strings"
	"testing"

	"github.com/depcheck/depcheck/btfscan"
)

func scalar(name string, size btfscan.Bytes, signed bool) *btfscan.Type {
	return btfscan.New(btfscan.Type{Kind: btfscan.Int, Name: name, Size: size, Signed: signed})
}

func derived(kind btfscan.Kind, name string, elem *btfscan.Type) *btfscan.Type {
	return btfscan.New(btfscan.Type{Kind: kind, Name: name, Elem: elem, Size: 8})
}

func TestSatisfies(t *testing.T) {
	var (
		u32    = derived(btfscan.Typedef, "u32", scalar("unsigned int", 4, false))
		be32   = derived(btfscan.Typedef, "__be32", u32)
		pid    = derived(btfscan.Typedef, "pid_t", scalar("int", 4, true))
		ulong  = scalar("long unsigned int", 8, false)
		char   = scalar("char", 1, false)
		text   = derived(btfscan.Pointer, "", derived(btfscan.Const, "", char))
		file   = derived(btfscan.Pointer, "", btfscan.New(btfscan.Type{Kind: btfscan.Struct, Name: "file", Opaque: true}))
		state  = btfscan.New(btfscan.Type{Kind: btfscan.Enum, Name: "state", Size: 4})
		words  = btfscan.New(btfscan.Type{Kind: btfscan.Array, Len: 6, Elem: u32})
		body   = btfscan.New(btfscan.Type{Kind: btfscan.Struct, Size: 4, Members: []btfscan.Member{{Name: "n", Type: pid}}})
		atomic = derived(btfscan.Typedef, "atomic_t", body)
		kuid   = derived(btfscan.Typedef, "kuid_t", body)
		rename = btfscan.New(btfscan.Type{Kind: btfscan.Func, Elem: pid, Members: []btfscan.Member{{Name: "old", Type: file}, {Name: "new", Type: file}}})
	)
	scope := Scope{Word: 8, Typedef: func(name string) *btfscan.Type {
		return map[string]*btfscan.Type{"pid_t": pid, "kuid_t": kuid}[name]
	}}
	for _, c := range []struct {
		got     *btfscan.Type
		yes, no string // separated by semicolons
	}{
		{u32, "u32; uint32_t; __u32; unsigned; const unsigned int", "u8; s32; int; u64; __be32; pid_t; enum state; u32 *; no_such_t"},
		{be32, "__be32; ib_net32_t; uint32_t", "__le32; __be16"},
		{pid, "pid_t; int; s32; int32_t; signed", "u32; long"},
		{scalar("int", 4, true), "pid_t", "bool; float"},
		{ulong, "unsigned long; u64; unsigned long long; long unsigned int", "long; void *"},
		{char, "char; u8; s8", "bool; short"},
		{text, "char *; const char __user *", "void *; char; char **"},
		{file, "struct file *; struct file*const", "struct inode *; union file *; void *"},
		{state, "enum state", "u32; enum other"},
		{words, "u32[6]; uint32_t [2][3]", "u32[5]; u32[]; u32; s32[6]"},
		{atomic, "atomic_t; struct {...}", "kuid_t; int"},
		{rename, "int (struct file *, struct file *); pid_t f(struct file *old, struct file *to)",
			"int (struct file *new, struct file *old); int (struct file *); void (struct file *, struct file *); int (struct file *, struct file *, ...)"},
		{derived(btfscan.Pointer, "", rename), "int (*)(struct file *, struct file *)", "int *(struct file *, struct file *)"},
	} {
		for want, texts := range map[bool]string{true: c.yes, false: c.no} {
			for text := range strings.SplitSeq(texts, "; ") {
				parsed, err := Parse(text)
				if err != nil {
					t.Fatalf("%s: %v", text, err)
				}
				if scope.Satisfies(c.got, parsed) != want {
					t.Errorf("%s satisfies %s: want %v", c.got, text, want)
				}
			}
		}
	}
}

func TestLongFollowsTheWord(t *testing.T) {
	want, _ := Parse("unsigned long")
	if got := scalar("unsigned int", 4, false); !(Scope{Word: 4}).Satisfies(got, want) || (Scope{Word: 8}).Satisfies(got, want) {
		t.Error("a long should take 4 bytes on a 32-bit kernel, and only there")
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", "*", "u32 port", "struct", "int[", "int[x]", "int (*", "int (int,)", "u32;", "32", strings.Repeat("*", MaxLength+1)} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%.20q parsed as %s", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"u32", "const char *[4]", "int (*(*)(struct a *b, ...))[2]", "union {...}"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if err != nil || len(parsed.String()) > MaxLength {
			return
		}
		if again, err := Parse(parsed.String()); err == nil && again.String() != parsed.String() {
			t.Errorf("%q reads as %s, and that as %s", text, parsed, again)
		}
	})
}
