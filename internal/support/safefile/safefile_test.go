package safefile

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
)

func TestWrite(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("file", []byte("old"), 0o600), os.Symlink("file", "link"), os.Symlink("gone", "dangling")); err != nil {
		t.Skip(err)
	}
	write := func(path, text string, result error) error {
		return Write(t.Context(), path, func(w io.Writer) error { _, err := io.WriteString(w, text); return errors.Join(err, result) })
	}
	content := func() string { data, _ := os.ReadFile("file"); return string(data) }
	if err := write("file", strings.Repeat("x", 1<<20), io.ErrShortWrite); err == nil || content() != "old" {
		t.Errorf("a failed write gave %v, and left %.10q", err, content())
	}
	if err := write("link", "new", nil); err != nil || content() != "new" {
		t.Errorf("a write through a link gave %v, and left %q", err, content())
	}
	if info, _ := os.Stat("file"); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode became %v", info.Mode())
	}
	if err := write("dangling", "new", nil); err == nil {
		t.Error("wrote through a dangling link")
	}
	if left, _ := os.ReadDir("."); len(left) != 3 {
		t.Errorf("the directory holds %v", left)
	}
}

func TestWithin(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.MkdirAll("project/sub", 0o700), os.Mkdir("other", 0o700), os.Symlink("../other", "project/out")); err != nil {
		t.Skip(err)
	}
	for path, want := range map[string]bool{
		"project": true, "project/sub/new/file": true, "other/../project/file": true,
		"project/../file": false, "project/out/new/file": false, "project/out/../file": false, "project2": false,
	} {
		if Within("project", path) != want {
			t.Errorf("%s is within: want %v", path, want)
		}
	}
}
