package apt

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/depcheck/depcheck/internal/sync/catalog"
	"github.com/depcheck/depcheck/internal/sync/download"
	"github.com/depcheck/depcheck/internal/sync/pgp"
)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// list reads a suite of testdata/repo from loopback, with some files under
// dists/ replaced, or missing where the replacement is empty.
func list(t *testing.T, r Repository, keyring string, replaced map[string]string) ([]catalog.Package, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch text, ok := replaced[strings.TrimPrefix(req.URL.Path, "/dists/")]; {
		case !ok:
			http.ServeFile(w, req, filepath.Join("testdata", "repo", req.URL.Path))
		case text == "":
			http.NotFound(w, req)
		default:
			_, _ = w.Write([]byte(text))
		}
	}))
	defer server.Close()
	client, err := download.NewClient(download.Settings{Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	r.Mirror, _ = url.Parse(server.URL)
	r.Keys = func() (pgp.Keys, error) { return pgp.ReadKeyring(filepath.Join("testdata", keyring)) }
	release, err := r.Open(t.Context(), client)
	if err != nil {
		return nil, err
	}
	return release.Packages(t.Context(), "main", "amd64")
}

func TestSignedRepository(t *testing.T) {
	index := read(t, "repo/dists/stable/main/binary-amd64/Packages.xz")
	for _, c := range []struct {
		Repository
		keyring  string
		replaced map[string]string
	}{
		{Repository{Suite: "stable"}, "trusted.gpg", nil},
		{Repository{Suite: "detached"}, "trusted.asc", nil},
		{Repository{Suite: "expired", AllowExpired: true}, "trusted.gpg", nil},
		{Repository{Suite: "stable"}, "trusted.gpg", map[string]string{
			"stable/main/binary-amd64/Packages.xz":                                             "",
			"stable/main/binary-amd64/by-hash/SHA256/" + string(download.SumOf([]byte(index))): index,
		}},
		{Repository{Suite: "stable"}, "trusted.gpg", map[string]string{
			"stable/InRelease": read(t, "repo/dists/stable/InRelease") + "\nSuite: unsigned\nSHA256:\n",
		}},
	} {
		packages, err := list(t, c.Repository, c.keyring, c.replaced)
		if err != nil || len(packages) != 3 {
			t.Errorf("%s: %d packages, %v", c.Suite, len(packages), err)
		}
		for _, p := range packages {
			if data := read(t, "repo/"+p.File); download.SumOf([]byte(data)) != p.Digest.Sum() || int64(len(data)) != p.Size {
				t.Errorf("%s: wrong sum or size in %v", c.Suite, p)
			}
		}
	}
}

func TestRefusedRepository(t *testing.T) {
	signed, plain := read(t, "repo/dists/stable/InRelease"), read(t, "repo/dists/detached/Release")
	for name, c := range map[string]struct {
		suite    string
		replaced map[string]string
		want     error
	}{
		"another key":        {"foreign", nil, pgp.ErrUntrusted},
		"SHA-1":              {"weak", nil, pgp.ErrUntrusted},
		"expired":            {"expired", nil, ErrExpired},
		"no suite":           {"missing", nil, download.ErrNotFound},
		"changed text":       {"stable", map[string]string{"stable/InRelease": strings.Replace(signed, "main", "mean", 1)}, pgp.ErrUntrusted},
		"unsigned InRelease": {"detached", map[string]string{"detached/InRelease": plain}, pgp.ErrUntrusted},
		"no Release.gpg":     {"detached", map[string]string{"detached/Release.gpg": ""}, pgp.ErrUntrusted},
		"changed Release":    {"detached", map[string]string{"detached/Release": plain + "A: b\n"}, pgp.ErrUntrusted},
		"changed index":      {"stable", map[string]string{"stable/main/binary-amd64/Packages.xz": "Package: a\n"}, download.ErrWrongSum},
	} {
		if _, err := list(t, Repository{Suite: c.suite}, "trusted.gpg", c.replaced); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	_, err := list(t, Repository{Suite: "detached"}, "trusted.gpg", map[string]string{"detached/InRelease": signed})
	if err == nil || !strings.Contains(err.Error(), `for the suite "stable"`) {
		t.Errorf("another suite's Release file: %v", err)
	}
}

func TestReleaseFromTheFuture(t *testing.T) {
	for ahead, refused := range map[time.Duration]bool{time.Minute: false, time.Hour: true} {
		if err := (Repository{}).check(map[string]string{"date": time.Now().Add(ahead).UTC().Format(time.RFC1123)}); (err != nil) != refused {
			t.Errorf("%s ahead: %v", ahead, err)
		}
	}
}

func TestIndexStaysOnTheMirror(t *testing.T) {
	packages, err := parseIndex([]byte("Package: a\nFilename: ./a\nDepends: b (>= 1), c | d, e\n\nPackage: b\nFilename: ../b\n"))
	if err != nil || packages[0].File != "a" || strings.Join(packages[0].Needs, " ") != "b e" || packages[1].File != "" {
		t.Errorf("got %v and %v", packages, err)
	}
}

func TestMachine(t *testing.T) {
	inline := " " + strings.ReplaceAll(strings.ReplaceAll(strings.TrimSpace(read(t, "trusted.asc")), "\n\n", "\n.\n"), "\n", "\n ")
	root := t.TempDir()
	for name, text := range map[string]string{
		"etc/apt/sources.list": "# deb http://comment.example old main\ndeb-src http://source.example old main\ndeb cdrom:[Disc 1]/ old main\n",
		"etc/apt/sources.list.d/a.list": "deb [ arch=amd64 signed-by=/keys/a.gpg ] http://vendor.example/ old stable # note\n" +
			"deb [signed-by=/keys/missing.gpg] http://own.example own main\r\n" +
			"deb [arch=arm64,s390x] http://ports.example old main\ndeb [arch-=amd64] http://ports.example own main\n",
		"etc/apt/sources.list.d/debian.sources": "Types: deb\nURIs: http://off.example\nSuites: new\nComponents: main\nEnabled: no\n\n" +
			"Types: deb\nURIs: http://off.example\nSuites: new\nComponents: main\nEnabled: False\n\n" +
			"Types: deb\nURIs: http://security.example\nSuites: old-security\nComponents: main\n\n" +
			"types: deb deb-src\narchitectures: amd64\nuris: mirror+file:///etc/apt/mirrors/main.list\nsuites: old old-updates\ncomponents: main\nSigned-By:\n" + inline + "\n",
		"etc/apt/mirrors/main.list":   "# first\nhttp://main.example/debian\n",
		"etc/apt/trusted.gpg.d/a.asc": read(t, "trusted.asc") + read(t, "trusted.asc"),
		"keys/a.gpg":                  read(t, "trusted.gpg"),
	} {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	machine := ReadMachine(root)
	for _, c := range []struct {
		suite, component, arch, host string
		keys                         int
	}{
		{"old", "main", "amd64", "main.example", 1},
		{"new", "main", "amd64", "main.example", 1},
		{"new-security", "main", "amd64", "security.example", 2},
		{"old", "stable", "amd64", "vendor.example", 1},
		{"old", "main", "s390x", "ports.example", 2},
		{"own", "main", "amd64", "own.example", 0},
	} {
		mirror, err := machine.Mirror(c.suite, c.component, c.arch)
		if err != nil {
			t.Fatal(err)
		}
		if keys := len(machine.Keys(mirror)); mirror.Host != c.host || keys != c.keys {
			t.Errorf("got %s with %d keys, want %v", mirror, keys, c)
		}
	}
	if _, err := ReadMachine(t.TempDir()).Mirror("old", "main", "amd64"); err == nil {
		t.Error("a machine without apt has a mirror")
	}
}

func FuzzSourcesLine(f *testing.F) {
	f.Add("deb [arch=amd64 signed-by=/a] http://a.example b c")
	f.Fuzz(func(t *testing.T, line string) {
		m := &Machine{root: t.TempDir()}
		if m.readLine(line, true); len(m.entries) > 0 && len(m.entries[0].suites) != 1 {
			t.Errorf("%q gives %v", line, m.entries)
		}
	})
}
