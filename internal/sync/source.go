package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/internal/sync/apt"
	"github.com/depcheck/depcheck/internal/sync/download"
	"github.com/depcheck/depcheck/internal/sync/pgp"
)

const (
	btfhubArchive = "https://github.com/aquasecurity/btfhub-archive/raw/main"
	btfhubSuffix  = ".btf.tar.xz"
)

// syncGroup is the least that a manifest can ask for: one path, one URL, one
// release from BTFHub, or for one architecture a pattern of packages, a tag or a distribution.
type syncGroup struct {
	// key names the group in the lock file and in errors.
	key    string
	source *manifestSource
	// arch and name are the words taken from the source's lists.
	arch, name string

	items []*syncItem
	// err is about all of its files or, if it has items, about further ones.
	err error
}

// syncItem is one file, or a local directory.
type syncItem struct {
	download.Request // URL is nil for a path, and where locate is set
	// file is as in [lockedFile].
	file string
	// path is where it is on this machine, once it is.
	path string
	// distro is the name of its distribution, if the source tells.
	distro string
	// locate lists its addresses, and is called only if the cache lacks it. client, if set, fetches from them.
	locate func() ([]*url.URL, error)
	client *download.Client
	// verify, if set, must pass the file before anything vouches for its sum.
	verify func(path string) error
	// unpack, if set, makes of the file another, which is the one to read.
	unpack func(path string, progress func(done, total int64)) (string, error)
	// locked says that Sum came from the lock file.
	locked bool
	// vouched says that the sum was known beforehand, or that the file gave a kernel.
	vouched          bool
	held, downloaded bool
	// withheld says that it is not read, for a fault that another part of its kernel reports.
	withheld bool
	err      error
}

// expandManifest returns the distinct groups, in the manifest's order.
func expandManifest(m *manifest) ([]*syncGroup, error) {
	var groups []*syncGroup
	seen := map[string]*syncGroup{}
	for i := range m.Sources {
		source := &m.Sources[i]
		arches, names := source.lists()
		if len(groups)+len(arches)*len(names) > maxManifestFiles {
			return nil, fmt.Errorf("it names more than the limit of %d files", maxManifestFiles)
		}
		for _, arch := range arches {
			for _, name := range names {
				g := &syncGroup{source: source, arch: arch, name: name}
				g.key = g.describe()
				if first := seen[g.key]; first == nil {
					seen[g.key], groups = g, append(groups, g)
				} else if first.source.origin() != source.origin() {
					return nil, fmt.Errorf("it has %s twice, with different sums, tokens, mirrors or keyrings", g.key)
				}
			}
		}
	}
	return groups, nil
}

// lists returns the words that the source has a group for each pair of.
func (s *manifestSource) lists() (arches, names []string) {
	switch {
	case s.Apt != nil:
		return s.Apt.Arch, s.Apt.Packages
	case s.RPM != nil:
		return s.RPM.Arch, s.RPM.Packages
	case s.OCI != nil:
		return s.OCI.Arch, s.OCI.Tags
	case s.Distro != nil:
		return s.Distro.Arch, []string{s.Distro.distro.Name}
	case s.BTFHub != nil:
		return s.BTFHub.Arch, s.BTFHub.Releases
	}
	return []string{""}, []string{""}
}

// origin is what a source says that its keys do not.
func (s *manifestSource) origin() string {
	switch {
	case s.Apt != nil:
		return s.Apt.Mirror + " " + s.Apt.Keyring
	case s.RPM != nil:
		return s.RPM.Keyring
	case s.OCI != nil:
		return s.OCI.Mirror
	case s.Distro != nil:
		return s.Distro.Mirror + " " + s.Distro.Keyring
	case s.BTFHub != nil:
		return s.BTFHub.Mirror
	}
	_, query, _ := strings.Cut(s.URL, "?")
	return s.SHA256 + " " + query
}

func (g *syncGroup) describe() string {
	newest := func(n int) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf(" newest %d", n)
	}
	list := func(name string, words []string) string {
		if len(words) == 0 {
			return ""
		}
		return " " + name + " " + strings.Join(words, ",")
	}
	switch s := g.source; {
	case s.Apt != nil:
		return fmt.Sprintf("apt %s/%s %s %s", s.Apt.Suite, s.Apt.Component, g.arch, g.name) + newest(s.Apt.Newest)
	case s.RPM != nil:
		return fmt.Sprintf("rpm %s %s %s", strings.TrimPrefix(urlKey(s.RPM.repository(g.arch).URL), "url "), g.arch, g.name) + newest(s.RPM.Newest)
	case s.OCI != nil:
		u, _ := download.ParseURL(s.OCI.Image) // checked with the manifest
		return fmt.Sprintf("oci %s%s %s %s", u.Host, u.Path, g.arch, g.name)
	case s.Distro != nil:
		return g.name + " " + g.arch + list("flavour", s.Distro.Flavours) + list("series", s.Distro.Series) + newest(s.Distro.Newest)
	case s.BTFHub != nil:
		return "btfhub " + g.nameHint()
	case s.URL != "":
		u, _ := download.ParseURL(s.URL) // checked with the manifest
		return urlKey(u)
	default:
		return "path " + s.Path
	}
}

var credential = regexp.MustCompile(`(?i)token|sig|auth|secret|pass|credential|expir|policy|jwt|(api|access).?key|key-pair|^x-(amz|goog)-|^s[eprtv]$`)

// urlKey names a URL without its query, which may hold a secret. The parameters that
// may choose the file count by their sum; those named like credentials may change freely.
func urlKey(u *url.URL) string {
	choosing := slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return parameter == "" || credential.MatchString(name)
	})
	if len(choosing) == 0 {
		return "url " + download.Public(u)
	}
	return fmt.Sprintf("url %s query %.8s", download.Public(u), download.SumOf([]byte(strings.Join(choosing, "&"))))
}

// nameHint is what is known of the names of the group's files before it is resolved.
func (g *syncGroup) nameHint() string {
	switch s := g.source; {
	case s.Apt != nil:
		return g.name + "_" + g.arch + ".deb"
	case s.RPM != nil:
		return g.name + "-*." + g.arch + ".rpm"
	case s.BTFHub != nil:
		return strings.Join([]string{s.BTFHub.Distro, s.BTFHub.Version, g.arch, g.name + btfhubSuffix}, "/")
	default:
		return s.Path
	}
}

// nameOfURL keeps as much of an address as may tell a kernel's distribution,
// architecture and release.
func nameOfURL(u *url.URL) string {
	parts := slices.DeleteFunc(strings.Split(u.Hostname()+"/"+u.Path, "/"), func(part string) bool { return part == "" })
	return strings.Join(parts[max(0, len(parts)-4):], "/")
}

// resolve finds the files of each group: in the lock file or, failing that, at the source.
func (s *syncer) resolve(ctx context.Context) {
	for _, g := range s.groups {
		locked := s.lock[g.key]
		if s.Update {
			locked = nil
		}
		var err error
		switch source := g.source; {
		case source.Apt != nil:
			g.items, err = s.resolveApt(ctx, g, locked)
		case source.RPM != nil:
			g.items, err = s.resolveRPM(ctx, g, locked)
		case source.OCI != nil:
			g.items, err = s.resolveOCI(ctx, g, locked)
		case source.Distro != nil:
			g.items, err = s.resolveDistro(ctx, g, locked)
		case source.BTFHub != nil:
			mirror, _ := download.ParseURL(cmp.Or(source.BTFHub.Mirror, s.BTFHubMirror, btfhubArchive))
			g.items = oneDownload(download.Request{URL: download.Join(mirror, g.nameHint()), Name: g.nameHint()}, locked)
		case source.URL != "":
			u, _ := download.ParseURL(source.URL)
			g.items = oneDownload(download.Request{URL: u, Name: nameOfURL(u), Sum: download.Sum(source.SHA256)}, locked)
		default:
			g.items, err = s.resolvePath(ctx, source.Path, locked)
		}
		for _, item := range g.items {
			item.vouched = item.Sum != "" && g.source.Path == "" && item.verify == nil
		}
		if err != nil {
			g.err = fmt.Errorf("%s: %w", g.key, g.advise(err))
		}
	}
}

// advise adds what to try to a repository's error.
func (g *syncGroup) advise(err error) error {
	flag := "--"
	if g.source.Apt != nil {
		flag = "--apt-"
	}
	switch {
	case errors.Is(err, pgp.ErrUntrusted), errors.Is(err, errNoKey):
		return fmt.Errorf("%w; if it should have another key, give that with %skeyring or \"keyring:\"", err, flag)
	case errors.Is(err, apt.ErrExpired):
		return fmt.Errorf("%w; use a current mirror or, for a snapshot, set \"allow-expired: true\"", err)
	case errors.Is(err, apt.ErrNoMirror):
		return fmt.Errorf("%w; give one with %smirror or \"mirror:\"", err, flag)
	case errors.Is(err, download.ErrNotFound) && (g.source.Apt != nil || g.source.Distro != nil):
		return fmt.Errorf("%w; check the name and the architecture, or give another mirror with %smirror or \"mirror:\"", err, flag)
	}
	return err
}

// oneDownload lets a sum in the manifest overrule the lock file's.
func oneDownload(r download.Request, locked []lockedFile) []*syncItem {
	item := &syncItem{Request: r}
	if len(locked) > 0 && (r.Sum == "" || r.Sum == locked[0].SHA256) {
		item.Sum, item.Size, item.locked = locked[0].SHA256, locked[0].Size, r.Sum == ""
	}
	return []*syncItem{item}
}

// local places a path of the manifest on this machine.
func (s *syncer) local(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

// resolvePath sums each file that a path or a glob names. A directory has no sum.
func (s *syncer) resolvePath(ctx context.Context, pattern string, locked []lockedFile) ([]*syncItem, error) {
	paths := []string{s.local(pattern)}
	if _, missing := os.Stat(paths[0]); missing != nil {
		// Brackets in the manifest's own directory are no pattern.
		quoted := syncer{dir: strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(s.dir)}
		if paths, _ = filepath.Glob(quoted.local(pattern)); len(paths) == 0 {
			return nil, missing
		}
	}
	sums := map[string]download.Sum{}
	for _, f := range locked {
		sums[f.File] = f.SHA256
	}
	var items []*syncItem
	for _, path := range paths {
		item := &syncItem{path: path, file: filepath.ToSlash(path)}
		// The lock file holds for a checkout, or a home, in any place.
		base := s.dir
		if strings.HasPrefix(pattern, "~/") {
			base = s.local("~/")
		}
		if relative, err := filepath.Rel(base, path); err == nil && !filepath.IsAbs(pattern) {
			item.file = filepath.ToSlash(relative)
		}
		item.Name = item.file
		if info, err := os.Stat(path); err != nil {
			return nil, err
		} else if info.Mode().IsRegular() {
			file, err := download.Stat(ctx, path)
			if err != nil {
				return nil, err
			}
			if err := file.Sum.Check(sums[item.file]); err != nil {
				return nil, fmt.Errorf("%s: %w; %s", item.file, err, updateAdvice)
			}
			item.Sum, item.Size = file.Sum, file.Size
		}
		items = append(items, item)
	}
	return items, nil
}

const updateAdvice = "if it was meant to change, sync with --update"
