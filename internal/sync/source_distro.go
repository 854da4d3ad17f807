package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/depcheck/depcheck/internal/distro"
	"github.com/depcheck/depcheck/internal/sync/catalog"
	"github.com/depcheck/depcheck/internal/sync/download"
	"github.com/depcheck/depcheck/internal/sync/pgp"
)

const maxKeyringSize = 16 << 20

// site is where one architecture of a distribution is served.
type site struct {
	distro.Distro
	arch string // as rpm spells it
	root string
	// replaced says that root is the user's mirror. No host of the distribution's own is then contacted.
	replaced bool
}

func (s *syncer) resolveDistro(ctx context.Context, g *syncGroup, locked []lockedFile) (items []*syncItem, err error) {
	source := g.source.Distro
	d, mirror := source.distro, cmp.Or(source.Mirror, s.Mirror)
	if d.StandsFor() != "" && distro.Same(source.Name, d.StandsFor()) {
		s.note("%s has no public packages, so its rebuild %s is taken", d.StandsFor(), d.Name)
	}
	if d.Format == distro.OCI {
		items, err = s.resolveTags(ctx, g, d, mirror, locked)
	} else if err = checkOptionalURL(mirror); err == nil {
		choose := func(c catalog.Catalog) ([]catalog.Package, error) { return c.Kernels(d.Layout, source.Choice) }
		items, err = s.resolvePackages(ctx, g, locked, d.Name, s.archiveOf(ctx, source, newSite(d, rpmArch(g.arch), mirror)), choose)
	}
	for _, item := range items {
		item.distro = d.Name
	}
	return items, err
}

func newSite(d distro.Distro, arch, mirror string) site {
	own := d.Mirror
	if arch != "x86_64" {
		own = cmp.Or(d.Ports, own)
	}
	return site{d, arch, cmp.Or(mirror, own), mirror != ""}
}

func isAbsolute(address string) bool { return strings.Contains(address, "://") }

// url expands one of the distribution's addresses, all of which are valid.
func (s site) url(pattern string) *url.URL {
	address := s.Expand(pattern, s.arch)
	if isAbsolute(address) {
		u, _ := download.ParseURL(address)
		return u
	}
	root, _ := download.ParseURL(s.root)
	return download.Join(root, address)
}

func (s *syncer) archiveOf(ctx context.Context, source *distroSource, at site) archive {
	keys := s.keyring(source.Keyring, s.Keyring)
	if keys.read == nil && len(at.Fingerprints) > 0 {
		keys = trust{at.Name, sync.OnceValues(func() (pgp.Keys, error) { return s.pinnedKeys(ctx, at) })}
	} else if keys.read == nil {
		keys = s.keyring("", s.AptKeyring)
	}
	if at.Format == distro.Apt {
		a := aptArchive{s: s, trust: keys, mirror: cmp.Or(at.root, s.AptMirror), component: "main", arch: debianArch(at.arch), allowExpired: source.AllowExpired}
		for _, r := range at.Repositories {
			a.suites = append(a.suites, at.Expand(r.Path, at.arch))
		}
		return a
	}
	a := rpmArchive{s: s, trust: keys, arch: at.arch}
	for _, r := range at.Repositories {
		if r.List == "" || at.replaced && isAbsolute(r.List) {
			a.repositories = append(a.repositories, rpmRepository{at.url(r.Path), false})
		} else {
			a.repositories = append(a.repositories, rpmRepository{at.url(r.List), true})
		}
	}
	if at.replaced {
		a.instead = at.url("")
	}
	return a
}

// pinnedKeys fetches the distribution's keys, and believes nothing but their fingerprints.
func (s *syncer) pinnedKeys(ctx context.Context, at site) (keys pgp.Keys, err error) {
	for _, address := range at.Keys {
		if under, ok := strings.CutPrefix(address, at.Mirror+"/"); ok && at.replaced {
			address = under
		} else if isAbsolute(address) && at.replaced {
			address = path.Base(address)
		}
		u := at.url(address)
		data, fault := s.client.Bytes(ctx, u, maxKeyringSize)
		pinned := pgp.ParseKeys(data).Pinned(at.Fingerprints)
		if fault == nil && len(pinned) == 0 {
			fault = fmt.Errorf("%s has none with the fingerprint %s", download.Public(u), strings.Join(at.Fingerprints, " or "))
		}
		keys, err = append(keys, pinned...), cmp.Or(err, fault)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%w: %s", errNoKey, err.Error()) // not wrapped: a missing key is no missing repository
	}
	return keys, nil
}

var errNoKey = errors.New("the distribution's key could not be fetched")
