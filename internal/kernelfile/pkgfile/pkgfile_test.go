package pkgfile

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fixtures are the packages that testdata/make.sh makes, all of the same files.
func fixtures(t testing.TB, patterns ...string) map[string][]byte {
	found := map[string][]byte{}
	for _, pattern := range patterns {
		names, _ := filepath.Glob(filepath.Join("testdata", pattern))
		if len(names) == 0 {
			t.Fatalf("no fixture matches %s", pattern)
		}
		for _, name := range names {
			data, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			found[filepath.Base(name)] = data
		}
	}
	return found
}

func readAll(data []byte) (map[string]string, error) {
	files := map[string]string{}
	err := Walk(bytes.NewReader(data), func(m Member) error {
		content, err := io.ReadAll(io.LimitReader(m, 1<<20))
		if err == nil && int64(len(content)) != min(m.Size, 1<<20) {
			panic(fmt.Sprintf("%s has %d bytes of %d, and no error", m.Path, len(content), m.Size))
		}
		files[m.Path] = string(content)
		return err
	})
	return files, err
}

func skip(Member) error { return nil }

func TestWalk(t *testing.T) {
	var numbers strings.Builder
	for i := range 300 {
		fmt.Fprintln(&numbers, i+1)
	}
	formats := map[string]Format{".deb": Deb, ".rpm": RPM, ".tar": Tar}
	for name, data := range fixtures(t, "*.deb", "*.rpm", "*.tar") {
		format := formats[filepath.Ext(name)]
		if got := Detect(data[:HeadSize]); got != format {
			t.Errorf("%s is detected as a %s", name, got)
		}
		want := map[string]string{"boot/vmlinuz": "image\n", "lib/modules/a.ko": numbers.String(), "lib/modules/empty": ""}
		if format == RPM {
			want["lib/modules/hard2"] = "twice"
		} else {
			want["lib/modules/hard1"] = "twice"
		}
		if got, err := readAll(data); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		if err := Walk(bytes.NewReader(data), skip); err != nil {
			t.Errorf("%s, with members unread: %v", name, err)
		}
	}
}

func TestCutShort(t *testing.T) {
	for name, data := range fixtures(t, "*.deb", "*.rpm", "*.tar") {
		step := 1
		if !strings.HasPrefix(name, "none") && !strings.HasSuffix(name, ".tar") {
			step = 7 // decompressors are slow to start
		}
		// The last byte of a .deb may be padding.
		for n := len(data) - 2; n >= 0; n -= step {
			err := Walk(bytes.NewReader(data[:n]), skip)
			if err == nil || n >= HeadSize && step == 1 && !errors.Is(err, ErrCutShort) && !strings.Contains(err.Error(), "SHA-256") {
				t.Fatalf("%s cut to %d bytes of %d: %v", name, n, len(data), err)
			}
		}
	}
}

func TestDamageNeverChangesFiles(t *testing.T) {
	for name, data := range fixtures(t, "gzip.deb", "xz.deb", "zstd.deb", "zstd.rpm", "none.rpm") {
		want, _ := readAll(data)
		for at := 0; at < len(data); at += 5 {
			data[at] ^= 0x10
			if got, err := readAll(data); err == nil && !maps.Equal(got, want) {
				t.Errorf("%s with byte %d changed gives other files, and no error", name, at)
			}
			data[at] ^= 0x10
		}
	}
}

func TestVisitErrorIsReturned(t *testing.T) {
	for name, data := range fixtures(t, "xz.*") {
		visits := 0
		err := Walk(bytes.NewReader(data), func(Member) error { visits++; return io.ErrUnexpectedEOF })
		if !errors.Is(err, io.ErrUnexpectedEOF) || visits != 1 {
			t.Errorf("%s: %v after %d visits", name, err, visits)
		}
	}
}

func TestPathsStayInside(t *testing.T) {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, name := range []string{"../../a", "/b", "./c//d/../e", ".."} {
		if err := w.WriteHeader(&tar.Header{Name: name}); err != nil {
			t.Fatal(err)
		}
	}
	w.Close()
	got, err := readAll(buf.Bytes())
	if want := map[string]string{"a": "", "b": "", "c/e": ""}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLimits(t *testing.T) {
	var huge bytes.Buffer
	if err := tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "huge", Size: MaxUnpacked + 1}); err != nil {
		t.Fatal(err)
	}
	if _, err := readAll(huge.Bytes()); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a huge file: %v", err)
	}
	const firstHeaderSize = 96 + 8
	rpm := fixtures(t, "none.rpm")["none.rpm"]
	copy(rpm[firstHeaderSize:], "\xff\xff\xff\xff")
	if _, err := readAll(rpm); err == nil || !strings.Contains(err.Error(), "out of range") {
		t.Errorf("a huge header: %v", err)
	}
}

func fuzzWalk(f *testing.F, pattern string) {
	for _, data := range fixtures(f, pattern) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		files, _ := readAll(data)
		for name := range files {
			if name == "" || name[0] == '/' || strings.Contains("/"+name+"/", "/../") {
				t.Errorf("unclean path %q", name)
			}
		}
	})
}

func FuzzDeb(f *testing.F) { fuzzWalk(f, "*.deb") }
func FuzzRPM(f *testing.F) { fuzzWalk(f, "*.rpm") }
