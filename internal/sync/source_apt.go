package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/depcheck/depcheck/internal/sync/apt"
	"github.com/depcheck/depcheck/internal/sync/catalog"
	"github.com/depcheck/depcheck/internal/sync/download"
	"github.com/depcheck/depcheck/internal/sync/pgp"
)

// aptArchive is the suites that a machine would have in its sources.list.
type aptArchive struct {
	s *syncer
	// Without a mirror or a trust, this machine's serve.
	trust
	mirror          string
	suites          []string
	component, arch string
	allowExpired    bool
}

func (s *syncer) resolveApt(ctx context.Context, g *syncGroup, locked []lockedFile) ([]*syncItem, error) {
	source := g.source.Apt
	from := aptArchive{
		s: s, trust: s.keyring(source.Keyring, s.AptKeyring), mirror: cmp.Or(source.Mirror, s.AptMirror),
		suites: []string{source.Suite}, component: source.Component, arch: g.arch, allowExpired: source.AllowExpired,
	}
	return s.resolvePackages(ctx, g, locked, source.Suite, from, byPattern(g.name, source.Newest, false))
}

func (a aptArchive) mirrorOf(suite string) (*url.URL, error) {
	if a.mirror != "" {
		return download.ParseURL(a.mirror)
	}
	return a.s.machine().Mirror(suite, a.component, a.arch)
}

func (a aptArchive) locate(_ context.Context, file string) (urls []*url.URL, err error) {
	for _, suite := range a.suites {
		mirror, err := a.mirrorOf(suite)
		if err != nil {
			return nil, err
		}
		urls = append(urls, download.Join(mirror, file))
	}
	return urls, nil
}

// catalog passes over a suite that the mirror lacks, if it has another.
func (a aptArchive) catalog(ctx context.Context) (catalog.Catalog, error) {
	c := catalog.Catalog{Compare: apt.Compare}
	var missing []string
	var absence error
	for _, suite := range a.suites {
		release, key, err := a.release(ctx, suite)
		if errors.Is(err, download.ErrNotFound) {
			missing, absence = append(missing, suite), err
			continue
		} else if err != nil {
			return c, err
		}
		packages, err := a.s.indexes.get(fmt.Sprintln(key, a.component, a.arch), func() ([]catalog.Package, error) {
			return release.Packages(ctx, a.component, a.arch)
		})
		if err != nil {
			return c, err
		}
		c.Packages = slices.Concat(c.Packages, packages)
	}
	if len(missing) == len(a.suites) {
		return c, absence
	}
	a.s.noteMissing(missing)
	return c, nil
}

func (a aptArchive) release(ctx context.Context, suite string) (_ *apt.Release, key string, err error) {
	mirror, err := a.mirrorOf(suite)
	if err != nil {
		return nil, "", err
	}
	repository := apt.Repository{Mirror: mirror, Suite: suite, Keys: a.read, AllowExpired: a.allowExpired}
	if a.read == nil {
		repository.Keys = func() (pgp.Keys, error) { return a.s.machine().Keys(mirror), nil }
	}
	key = fmt.Sprintln("apt", mirror, suite, a.name, a.allowExpired)
	release, err := a.s.releases.get(key, func() (*apt.Release, error) { return repository.Open(ctx, a.s.client) })
	return release, key, err
}
