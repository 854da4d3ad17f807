package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/depcheck/depcheck/internal/dev/testenv"
)

func TestSyncKeepsNoSecretAndNoErrorPage(t *testing.T) {
	const secret = "s3cr3t"
	var mended atomic.Bool
	kernel := testenv.Root("internal/sync/apt/testdata/repo/pool/linux-image-6.1.9+toy-amd64_6.1.9-1_amd64.deb")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Referer() != "":
			t.Errorf("the Referer is %s", r.Referer())
		case r.URL.Path == "/a.deb" && r.FormValue("t") == secret:
			http.Redirect(w, r, "/stored", http.StatusFound)
		case r.URL.Path == "/astray.deb":
			w.Header().Set("Location", "http://[?t="+secret)
			w.WriteHeader(http.StatusFound)
		case r.URL.Path != "/stored":
			http.NotFound(w, r)
		case mended.Load():
			http.ServeFile(w, r, kernel)
		default:
			w.Header().Set("Content-Type", "application/octet-stream")
			fmt.Fprint(w, "<html>Please sign in</html>")
		}
	}))
	defer server.Close()
	dir := t.TempDir()
	sync := func(want int, names ...string) (files string) {
		t.Helper()
		manifest := "sources:\n"
		for _, name := range names {
			manifest += fmt.Sprintf("- url: http://me:%s@%s/%s?t=%[1]s\n", secret, server.Listener.Addr(), name)
		}
		path := filepath.Join(dir, "m.yaml")
		var out bytes.Buffer
		err := os.WriteFile(path, []byte(manifest), 0o600)
		got := run(t.Context(), []string{"corpus", "sync", path, "--retries=0", "--corpus", filepath.Join(dir, "c"), "--cache-dir", dir}, &out, &out)
		err = errors.Join(err, os.Remove(path), filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); err == nil && !d.IsDir() {
				files += path + string(data)
			}
			return err
		}))
		if err != nil || got != want || strings.Contains(files+out.String(), secret) {
			t.Fatalf("status %d, %v, or the secret is out: %s", got, err, &out)
		}
		return files
	}
	if files := sync(exitBadInput, "a.deb", "gone.deb", "astray.deb"); files != "" {
		t.Errorf("a failed sync kept %q", files)
	}
	mended.Store(true)
	if files := sync(exitOK, "a.deb"); !strings.Contains(files, "sha256: ") {
		t.Error("the kernel was not locked")
	}
}
