package glob

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.MkdirAll("top/a/b", 0o700), os.Mkdir("far", 0o700))
	for _, name := range []string{"top/1.o", "top/a/2.o", "top/a/b/3.o", "top/a/b/3.c", "far/4.o"} {
		err = errors.Join(err, os.WriteFile(name, nil, 0o600))
	}
	for link, target := range map[string]string{"top/far": "../far", "top/a/up": "..", "top/gone.o": "nowhere"} {
		err = errors.Join(err, os.Symlink(target, link))
	}
	if err != nil {
		t.Skip(err)
	}
	const all = "top/1.o top/a/2.o top/a/b/3.o top/far/4.o top/gone.o"
	for pattern, want := range map[string]string{
		"**/*.o": all, "**.o": all, "*.o": "top/1.o top/gone.o", "*/?.o": "top/a/2.o top/far/4.o",
		"a/**": "top/a", "**/b/3.c": "top/a/b/3.c", "../f*/4.o": "far/4.o", "none/**/*.o": "", "[": "",
	} {
		if got, err := Files("top", pattern); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, %v; want %s", pattern, got, err, want)
		}
	}
}
