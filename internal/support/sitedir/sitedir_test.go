package sitedir

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func build(dir, text string, names ...string) error {
	d, err := Open(dir, names)
	if err != nil {
		return err
	}
	defer d.Close()
	for _, name := range names {
		if err := d.Write(name, bytes.NewBufferString(text)); err != nil {
			return err
		}
	}
	return d.Prune()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(name string) string {
	data, _ := os.ReadFile(name)
	return string(data)
}

func TestOnlyOwnFilesAreReplacedOrDeleted(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, build(".", "old", "index.html", "a.css", "p/kept.html", "p/stale.html", "p/edited.html"))
	theirs := map[string]string{
		"CNAME":         "example.test",
		"p/copy.html":   read("p/stale.html"),
		"p/edited.html": "my " + read("p/edited.html"),
		"p/empty.html":  "",
	}
	for name, text := range theirs {
		must(t, os.WriteFile(name, []byte(text), 0o666))
	}
	must(t, build(".", "new", "index.html", "a.css", "p/kept.html"))
	for name, want := range theirs {
		if got, err := os.ReadFile(name); err != nil || string(got) != want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
	if !strings.HasPrefix(read("p/kept.html"), "new") || !strings.HasPrefix(read("a.css"), "new/*") || read("p/stale.html") != "" {
		t.Error("own files were not brought up to date")
	}
}

func TestRefusalWritesNothing(t *testing.T) {
	elsewhere := t.TempDir()
	must(t, build(elsewhere, "old", "p/a.html"))
	for name, prepare := range map[string]func() error{
		"index.html": func() error { return os.WriteFile("index.html", []byte("mine"), 0o666) },
		"p":          func() error { return os.Symlink(filepath.Join(elsewhere, "p"), "p") },
		"b.css":      func() error { return os.Symlink("nowhere", "b.css") },
		"c.js":       func() error { return os.Mkdir("c.js", 0o777) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			if err := prepare(); err != nil {
				t.Skipf("cannot be made here: %v", err)
			}
			err := build(".", "new", "first.html", "index.html", "p/a.html", "b.css", "c.js")
			if err == nil || !strings.HasPrefix(err.Error(), name+" was not written by") {
				t.Errorf("got %v", err)
			}
			if entries, _ := os.ReadDir("."); len(entries) != 1 {
				t.Errorf("the directory holds %v", entries)
			}
		})
	}
}
