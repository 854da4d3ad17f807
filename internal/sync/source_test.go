package sync

import (
	"archive/tar"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/distro"
	"github.com/depcheck/depcheck/internal/kernelfile/pkgfile"
	"github.com/depcheck/depcheck/internal/sync/download"
	"github.com/depcheck/depcheck/internal/sync/pgp"
)

// The files of testdata/mirror.
const (
	rockyRepo    = "9/BaseOS/x86_64/os/"
	rockyCore    = rockyRepo + "Packages/kernel-core-6.1.10-1.el9.x86_64.rpm"
	rockyModules = rockyRepo + "Packages/kernel-modules-6.1.10-1.el9.x86_64.rpm"
	amazonList   = "core/mirrors/latest/x86_64/mirror.list"
	amazonExtra  = "blobstore/kernel6.1-modules-extra-6.1.10-1.el9.x86_64.rpm"

	newToy  = "[6.1.10+toy-amd64]"
	nothing = "[] held 0 downloaded 0 online true"
)

func serveText(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func newDistroRig(t *testing.T, names ...string) *syncRig {
	g := newSyncRig(t, filepath.Join("testdata", "mirror"))
	g.names, g.wish.Arch = names, []string{"amd64"}
	g.opts.Keyring, _ = filepath.Abs(filepath.Join("testdata", "trusted.asc"))
	g.serve(amazonList, serveText("# a comment\r\n"+g.url+"/gone/\r\n"+g.url+"/guids/$basearch/\r\n"))
	return g
}

func (g *syncRig) mirrored(name string) string {
	return g.read(filepath.Join("testdata", "mirror", name))
}

func (g *syncRig) wantModule() {
	g.Helper()
	if found, err := g.kernels()[0].Lookup(corpus.Symbol{Kind: corpus.Struct, Name: "toy_device"}); err != nil || len(found) != 1 {
		g.Errorf("the module's type: %v, %v", found, err)
	}
}

func TestDistroByName(t *testing.T) {
	for name, want := range map[string]struct {
		label, note string
		files       int
	}{
		"RHEL9":       {"rocky-9", "its rebuild rocky-9", 3},
		"almalinux-9": {"alma-9", "", 3},
		"al2023":      {"amazon-2023", "", 2},
		"noble":       {"ubuntu-24.04", "no noble-updates", 3},
	} {
		g := newDistroRig(t, name)
		g.want(fmt.Sprintf("%s held 0 downloaded %d online true", newToy, want.files))
		g.wantModule()
		label, notes := g.kernels()[0].Distro, strings.Join(g.notes, "\n")
		if label != want.label || !strings.Contains(notes, want.note) || want.note == "" && notes != "" {
			t.Errorf("%s gives %q and notes %q", name, label, notes)
		}
		g.want(fmt.Sprintf("[] held %d downloaded 0 online true", want.files))
		g.remove(g.path("k.corpus"))
		g.opts.Offline = true
		g.want(newToy + " held 0 downloaded 0 online false")
	}
}

func TestMirrorMayBeTheRepository(t *testing.T) {
	g := newDistroRig(t, "fedora-44")
	g.want(nothing, "[Mirror]")
	g.opts.Mirror += "/" + rockyRepo
	g.want(newToy + " held 0 downloaded 3 online true")
}

func TestEachFaultGivesOneErrorAndLosesNothing(t *testing.T) {
	files := newDistroRig(t)
	stall := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	changed := func(name string) http.HandlerFunc {
		data := []byte(files.mirrored(name))
		data[len(data)-20] ^= 1
		return serveText(string(data))
	}
	for _, c := range []struct {
		name, file string
		instead    http.HandlerFunc
		want       string
	}{
		{"rocky-9", rockyRepo + "repodata/repomd.xml", changed(rockyRepo + "repodata/repomd.xml"), "not signed by a trusted key"},
		{"rocky-9", rockyRepo + "repodata/repomd.xml.asc", http.NotFound, "it has no signature"},
		{"rocky-9", rockyRepo + "repodata/primary.xml.gz", changed(rockyRepo + "repodata/primary.xml.gz"), "wrong SHA-256"},
		{"rocky-9", rockyRepo + "repodata/primary.xml.gz", http.NotFound, "listed but not served"},
		{"rocky-9", rockyCore, changed(rockyCore), "wrong SHA-256"},
		{"rocky-9", rockyModules, http.NotFound, "held back"},
		{"rocky-9", rockyModules, stall, "timed out"},
		{"amazon-2023", amazonExtra, changed(amazonExtra), "wrong SHA-512"},
		{"amazon-2023", amazonList, serveText("<html/>"), "lists no http"},
		{"ubuntu-24.04", "dists/noble/Release", changed("dists/noble/Release"), "not signed by a trusted key"},
		{"ubuntu-24.04", "pool/linux-modules-extra-6.1.10-1-generic_1_amd64.deb", http.NotFound, "held back"},
	} {
		t.Run(c.name+" "+c.want, func(t *testing.T) {
			g := newDistroRig(t)
			g.sources("path: "+toyRepo(toyOld), "distro: {name: "+c.name+", arch: x86_64}")
			usual := g.instead[c.file]
			if g.serve(c.file, c.instead); c.want == "timed out" {
				g.opts.Timeout = time.Second
			}
			r, err := g.try(t.Context())
			if err != nil || len(r.Failed) != 1 || !strings.Contains(r.Failed[0].Error(), c.want) || !slices.Equal(g.outcome.Added, []string{"6.1.9+toy-amd64"}) {
				t.Fatalf("added %q, with %q and %v", g.outcome.Added, r.Failed, err)
			}
			g.serve(c.file, usual)
			if r, err = g.try(t.Context()); err != nil || len(r.Failed) > 0 || len(g.kernels()) != 2 {
				t.Fatalf("once mended: %q and %v", r.Failed, err)
			}
			if _, err := corpus.Remove(t.Context(), g.path("k.corpus"), []string{"6.1.9+toy-amd64"}, corpus.Options{}); err != nil {
				t.Fatal(err)
			}
			g.wantModule()
		})
	}
}

func TestKernelThatLacksAPartIsLeftOut(t *testing.T) {
	g := newDistroRig(t, "rocky-9")
	g.wish.Newest = 2
	g.want(newToy+" held 0 downloaded 3 online true", "kernel-core 6.1.9-1.el9 is not added, since the repository lacks its kernel-modules")
}

func TestOnlyAPinnedKeyIsTrusted(t *testing.T) {
	g := newDistroRig(t, "rocky-9")
	keys, _ := pgp.ReadKeyring(g.opts.Keyring)
	g.serve("RPM-GPG-KEY-Rocky-9", serveText(g.read(g.opts.Keyring)))
	g.opts.Keyring = ""
	g.want(nothing, "has none with the fingerprint")

	rocky, _ := distro.Find("rocky-9")
	defer func(pinned string) { rocky.Fingerprints[0] = pinned }(rocky.Fingerprints[0])
	rocky.Fingerprints[0] = fmt.Sprintf("%X", keys[0].PrimaryKey.Fingerprint)
	g.want(newToy + " held 0 downloaded 3 online true")

	g.names, g.opts.Keyring = []string{"amazon-2023"}, toyRepo("..", "trusted.gpg")
	g.want(nothing, "no key that signed it is in the keyring")
}

func TestRPMSource(t *testing.T) {
	g := newDistroRig(t)
	g.serve("metalink", serveText(`<metalink><files><file><resources><url>rsync://a.example/</url><url>`+
		g.url+"/"+rockyRepo+`repodata/repomd.xml</url></resources></file></files></metalink>`))
	g.sources("rpm: {mirrorlist: $URL/metalink, arch: amd64, packages: kernel-*}")
	g.want(newToy + " held 0 downloaded 3 online true")
	g.sources("rpm: {url: $URL/9/BaseOS/$basearch/os, arch: amd64, packages: kernel-*, newest: 2}")
	g.want("[6.1.9+toy-amd64] held 3 downloaded 1 online true")

	g.remove(g.path("k.corpus"))
	g.opts.CacheDir, g.opts.Keyring, g.opts.Locked = t.TempDir(), "", true
	g.want("[6.1.10+toy-amd64 6.1.9+toy-amd64] held 0 downloaded 4 online true")
}

func TestReleasedLockTakesANewKernel(t *testing.T) {
	g := newDistroRig(t)
	released := g.read(filepath.Join("testdata", "released.lock"))
	g.write("m.lock", released)
	g.serve(toyOld, serveToy(toyOld))
	g.sources("apt: {suite: stable, arch: amd64, packages: linux-image-6.1.9*, newest: 1}", "distro: {name: rocky-9, arch: amd64}")
	g.want("[6.1.10+toy-amd64 6.1.9+toy-amd64] held 0 downloaded 4 online true")
	if lock := g.read(g.path("m.lock")); !strings.HasPrefix(lock, released) || !strings.Contains(lock, "source: rocky-9 x86_64\n") {
		t.Errorf("the lock file is now:\n%s", lock)
	}
}

// layer packs the files of a toy package, and further empty ones.
func layer(t *testing.T, deb string, empty ...string) string {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	w := tar.NewWriter(z)
	f, err := os.Open(toyRepo(deb))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	err = pkgfile.Walk(f, func(m pkgfile.Member) error {
		noHeader := w.WriteHeader(&tar.Header{Name: m.Path, Size: m.Size})
		_, err := io.Copy(w, m)
		return cmp.Or(noHeader, err)
	})
	for _, name := range empty {
		err = cmp.Or(err, w.WriteHeader(&tar.Header{Name: name}))
	}
	if err = cmp.Or(err, w.Close(), z.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

// serveImages plays a registry that wants a token. It returns the path of a layer, and the digest of the image.
func (g *syncRig) serveImages() (layerPath, digest string) {
	g.Setenv("DOCKER_CONFIG", g.dir)
	g.write("config.json", "{}")
	g.serve("token", serveText(`{"token": "t0ken"}`))
	guarded := func(name, text string) {
		g.serve(name, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer t0ken" {
				w.Header().Set("WWW-Authenticate", `Bearer realm="`+g.url+`/token",service="test"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			serveText(text)(w, r)
		})
	}
	const api = "v2/cilium/ci-kernels/"
	put := func(kind, text, more string) json.RawMessage {
		digest = "sha256:" + string(download.SumOf([]byte(text)))
		guarded(api+kind+"/"+digest, text)
		return fmt.Appendf(nil, `{"digest": %q, "size": %d%s}`, digest, len(text), more)
	}
	guarded("v2/", "{}")
	guarded(api+"tags/list", `{"tags": ["4.19", "6.1.9", "6.1.10", "6.1.10-debug", "6.6", "stable"]}`)
	config := put("blobs", `{"os": "linux", "architecture": "amd64"}`, "")
	old, image := put("blobs", layer(g.T, toyOld), ""), put("blobs", layer(g.T, toyNew, "boot/.wh.vmlinuz-6.1.9+toy-amd64"), "")
	modules := put("blobs", layer(g.T, toyModules), "")
	layerPath = api + "blobs/" + digest
	guarded(api+"manifests/6.1.9", fmt.Sprintf(`{"config": %s, "layers": [%s]}`, config, old))
	other := put("manifests", "{}", `, "platform": {"os": "linux", "architecture": "arm64"}`)
	guarded(api+"manifests/6.6", fmt.Sprintf(`{"manifests": [%s]}`, other))
	manifest := put("manifests", fmt.Sprintf(`{"config": %s, "layers": [%s, %s, %s]}`, config, old, image, modules), `, "platform": {"os": "linux", "architecture": "amd64"}`)
	guarded(api+"manifests/6.1.10", fmt.Sprintf(`{"manifests": [%s, %s]}`, other, manifest))
	return layerPath, digest
}

func TestImages(t *testing.T) {
	g := newDistroRig(t, "mainline")
	layerPath, digest := g.serveImages()
	intact := g.instead[layerPath]
	g.serve(layerPath, serveText("changed"))
	g.want(nothing, "wrong SHA-256")
	g.serve(layerPath, intact)
	g.want(newToy + " held 0 downloaded 0 online true")
	g.wantModule()

	g.names = nil
	g.sources("oci: {image: '$URL/cilium/ci-kernels:6.1.9', arch: arm64}", "oci: {image: '$URL/cilium/ci-kernels', tags: 6.1.10, arch: amd64}")
	g.want("[] held 0 downloaded 1 online true", "not built for this architecture")
	if lock := g.read(g.path("m.lock")); !strings.Contains(lock, strings.Replace(digest, ":", ": ", 1)) {
		t.Errorf("the lock file lacks %s:\n%s", digest, lock)
	}
	g.remove(g.path("k.corpus"))
	g.opts.Offline = true
	g.want(newToy+" held 0 downloaded 0 online false", "turned off")
}

func TestDistrosAreWellFormed(t *testing.T) {
	for _, d := range distro.All() {
		if found, _ := distro.Find(d.Name); found.Name != d.Name {
			t.Errorf("%s finds %s", d.Name, found.Name)
		}
		if d.Format != distro.OCI && d.Mirror != "" && (len(d.Keys) == 0 || len(d.Fingerprints) == 0) {
			t.Errorf("%s has no pinned key", d.Name)
		}
		addresses := slices.Clone(d.Keys)
		for _, r := range d.Repositories {
			addresses = append(addresses, r.Path, r.List)
		}
		for _, address := range addresses {
			if u := newSite(d, "aarch64", "http://mirror.example").url(address); u == nil || strings.Contains(u.String(), "$") {
				t.Errorf("%s: %s gives %s", d.Name, address, u)
			}
		}
	}
}
