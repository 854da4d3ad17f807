package download

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// The sum is from sha256sum.
const (
	content        = "hello world\n"
	contentSum Sum = "a948904f2f0f479b8f8197694b30184b0d2ed1c1cd2a1ec0fb85d299a192a447"
)

type rig struct {
	client   *Client
	cache    Cache
	url      *url.URL
	requests atomic.Int32
}

// newRig serves on loopback with a handler that is told which request it has, from 1.
func newRig(t *testing.T, s Settings, handle func(n int32, w http.ResponseWriter, r *http.Request)) *rig {
	g := &rig{cache: Cache(t.TempDir())}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(g.requests.Add(1), w, r) }))
	t.Cleanup(server.Close)
	g.url, _ = url.Parse(server.URL + "/file")
	if s.Timeout == 0 {
		s.Timeout = time.Minute
	}
	var err error
	if g.client, err = NewClient(s); err != nil {
		t.Fatal(err)
	}
	g.client.pause = time.Millisecond
	t.Cleanup(g.client.Close)
	return g
}

func serve(_ int32, w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "file", time.Time{}, strings.NewReader(content))
}

func serveHalf(w http.ResponseWriter) {
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write([]byte(content[:5]))
	w.(http.Flusher).Flush()
}

func (g *rig) fetch(ctx context.Context, sum Sum) (File, error) {
	return g.client.Fetch(ctx, g.cache, Request{URL: g.url, Name: "dir/file", Sum: sum})
}

func (g *rig) files() (paths []string) {
	_ = filepath.WalkDir(string(g.cache), func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	return paths
}

func (g *rig) wantContent(t *testing.T, file File, err error, requests int32) {
	t.Helper()
	data, _ := os.ReadFile(file.Path)
	if err != nil || string(data) != content || file.Sum != contentSum || len(g.files()) != 1 || g.requests.Load() != requests {
		t.Errorf("got %q and %v after %d requests, leaving %q", data, err, g.requests.Load(), g.files())
	}
}

func TestFetchAndFind(t *testing.T) {
	g := newRig(t, Settings{}, serve)
	file, err := g.fetch(t.Context(), "")
	g.wantContent(t, file, err, 1)
	request := Request{Name: "dir/file", Sum: contentSum}
	if found, ok := g.cache.Find(t.Context(), request); !ok || found != file {
		t.Errorf("found %v, want %v", found, file)
	}
	if err := os.WriteFile(file.Path, []byte("rot"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, ok := g.cache.Find(t.Context(), request); ok {
		t.Error("a damaged copy was found")
	}
}

func TestRetryResumesOnlyWithASum(t *testing.T) {
	for sum, wantRange := range map[Sum]string{"": "", contentSum: "bytes=5-"} {
		g := newRig(t, Settings{Retries: 2}, func(n int32, w http.ResponseWriter, r *http.Request) {
			switch n {
			case 1:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 2:
				serveHalf(w)
			default:
				if got := r.Header.Get("Range"); got != wantRange {
					t.Errorf("asked for the range %q, want %q", got, wantRange)
				}
				serve(n, w, r)
			}
		})
		file, err := g.fetch(t.Context(), sum)
		g.wantContent(t, file, err, 3)
	}
}

func TestWrongRangeStartsAfresh(t *testing.T) {
	g := newRig(t, Settings{Retries: 2}, func(n int32, w http.ResponseWriter, r *http.Request) {
		if n == 1 {
			serveHalf(w)
			return
		}
		if r.Header.Get("Range") != "" {
			r.Header.Set("Range", "bytes=2-6")
		}
		serve(n, w, r)
	})
	file, err := g.fetch(t.Context(), contentSum)
	g.wantContent(t, file, err, 3)
}

func TestFailuresLeaveNothing(t *testing.T) {
	status := func(code int) func(int32, http.ResponseWriter, *http.Request) {
		return func(_ int32, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for want, c := range map[string]struct {
		Settings
		sum      Sum
		handle   func(int32, http.ResponseWriter, *http.Request)
		requests int32
	}{
		"wrong SHA-256":   {Settings{Retries: 2}, SumOf(nil), serve, 1},
		"no such file":    {Settings{Retries: 2}, "", status(404), 1},
		"403 Forbidden":   {Settings{Retries: 2}, "", status(403), 1},
		"(tried 3 times)": {Settings{Retries: 2}, "", status(500), 3},
		"turned off":      {Settings{Offline: true}, "", serve, 0},
		"timed out": {Settings{Timeout: time.Second}, "", func(_ int32, w http.ResponseWriter, r *http.Request) {
			serveHalf(w)
			<-r.Context().Done()
		}, 1},
		"bytes allowed": {Settings{}, "", func(_ int32, w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.FormatInt(MaxFileSize+1, 10))
		}, 1},
		"too many redirects": {Settings{Retries: 2}, "", func(_ int32, w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/file", http.StatusFound)
		}, 10},
	} {
		g := newRig(t, c.Settings, c.handle)
		g.url.User = url.UserPassword("user", "secret")
		_, err := g.fetch(t.Context(), c.sum)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q and no password", err, want)
		}
		if len(g.files()) != 0 || g.requests.Load() != c.requests {
			t.Errorf("%s: %d requests left %q", want, g.requests.Load(), g.files())
		}
	}
}

func TestInterruptionLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	g := newRig(t, Settings{Retries: 2}, func(_ int32, w http.ResponseWriter, r *http.Request) {
		serveHalf(w)
		<-r.Context().Done()
	})
	_, err := g.client.Fetch(ctx, g.cache, Request{URL: g.url, Name: "file", Progress: func(int64, int64) { cancel() }})
	if !errors.Is(err, context.Canceled) || len(g.files()) != 0 {
		t.Errorf("got %v, leaving %q", err, g.files())
	}
}

func TestProxy(t *testing.T) {
	origin := newRig(t, Settings{}, serve)
	proxy := newRig(t, Settings{}, func(n int32, w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != origin.url.String() {
			t.Errorf("the proxy was asked for %s", r.RequestURI)
		}
		serve(n, w, r)
	})
	client, err := NewClient(Settings{Proxy: "http://" + proxy.url.Host, Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	data, err := client.Bytes(t.Context(), origin.url, 100)
	if err != nil || !bytes.Equal(data, []byte(content)) || origin.requests.Load() != 0 {
		t.Errorf("got %q and %v, with %d direct requests", data, err, origin.requests.Load())
	}
}

func TestHTTPS(t *testing.T) {
	g := newRig(t, Settings{Retries: 2}, serve)
	secure := httptest.NewTLSServer(http.RedirectHandler(g.url.String(), http.StatusFound))
	defer secure.Close()
	g.url, _ = url.Parse(secure.URL)
	if _, err := g.fetch(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with an unknown certificate: %v", err)
	}
	g.client.http.Transport = secure.Client().Transport
	if _, err := g.fetch(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "plain HTTP") || g.requests.Load() != 0 {
		t.Errorf("with a redirect to HTTP: %v", err)
	}
}

func TestNamesStayInside(t *testing.T) {
	if got, want := Cache("c").path("s", `../a\..\b/./C:x`), filepath.Join("c", "files", "s", "_", "a_.._b", "_", "C_x"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	mirror, _ := url.Parse("http://mirror.example/debian/")
	if got := Join(mirror, "../pool/a+b c.deb").String(); got != "http://mirror.example/debian/pool/a%2Bb%20c.deb" {
		t.Errorf("got %s", got)
	}
}

func TestRetryAfter(t *testing.T) {
	for text, want := range map[string]time.Duration{"7": 7 * time.Second, "Tue, 09 Jan 2024 00:00:30 GMT": 30 * time.Second, "soon": 0} {
		if got := retryAfter(http.Header{"Retry-After": {text}, "Date": {"Tue, 09 Jan 2024 00:00:00 GMT"}}); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}
