package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"sync"

	"github.com/depcheck/depcheck/internal/sync/apt"
	"github.com/depcheck/depcheck/internal/sync/download"
)

// aptResolver fetches each Release file and index once in a run.
type aptResolver struct {
	machine  *apt.Machine
	releases map[aptSuite]func() (*apt.Release, error)
	indexes  map[aptIndex]func() ([]apt.Package, error)
}

type aptSuite struct {
	mirror, name, keyring string
	allowExpired          bool
}

type aptIndex struct {
	aptSuite
	component, arch string
}

// resolveApt trusts the lock file where it has the group: its sums came from a signed index.
func (s *syncer) resolveApt(ctx context.Context, g *syncGroup, files []lockedFile) ([]*syncItem, error) {
	source, locked := g.source.Apt, len(files) > 0
	mirror, noMirror := s.aptMirror(source)
	if !locked {
		if noMirror != nil {
			return nil, noMirror
		}
		packages, err := s.aptPackages(ctx, mirror, source, g.arch)
		if err == nil {
			packages, err = apt.Select(packages, g.name, source.Newest)
		}
		if err != nil {
			return nil, err
		} else if len(packages) == 0 {
			return nil, fmt.Errorf("no package of %s has such a name", download.Public(mirror))
		}
		for _, p := range packages {
			files = append(files, lockedFile{File: p.File, Size: p.Size, SHA256: p.Sum})
		}
	}
	items := make([]*syncItem, len(files))
	for i, f := range files {
		items[i] = &syncItem{file: f.File, locked: locked, unreachable: noMirror}
		items[i].Request = download.Request{Name: source.Suite + "/" + path.Base(f.File), Sum: f.SHA256, Size: f.Size}
		if noMirror == nil {
			items[i].URL = download.Join(mirror, f.File)
		}
	}
	return items, nil
}

func (s *syncer) aptMirror(source *aptSource) (*url.URL, error) {
	if s.apt.machine == nil {
		s.apt = aptResolver{apt.ReadMachine("/"), map[aptSuite]func() (*apt.Release, error){}, map[aptIndex]func() ([]apt.Package, error){}}
	}
	if address := cmp.Or(source.Mirror, s.AptMirror); address != "" {
		return download.ParseURL(address)
	}
	mirror, err := s.apt.machine.Mirror(source.Suite, source.Component)
	if err != nil {
		return nil, fmt.Errorf("%w; give one with --apt-mirror or \"mirror:\"", err)
	}
	return mirror, nil
}

func (s *syncer) aptPackages(ctx context.Context, mirror *url.URL, source *aptSource, arch string) ([]apt.Package, error) {
	suite := aptSuite{mirror.String(), source.Suite, s.AptKeyring, source.AllowExpired}
	if source.Keyring != "" {
		suite.keyring = s.local(source.Keyring)
	}
	if s.apt.releases[suite] == nil {
		s.apt.releases[suite] = sync.OnceValues(func() (*apt.Release, error) { return s.aptRelease(ctx, mirror, suite) })
	}
	release, err := s.apt.releases[suite]()
	if err != nil {
		return nil, err
	}
	index := aptIndex{suite, source.Component, arch}
	if s.apt.indexes[index] == nil {
		s.apt.indexes[index] = sync.OnceValues(func() ([]apt.Package, error) { return release.Packages(ctx, source.Component, arch) })
	}
	return s.apt.indexes[index]()
}

func (s *syncer) aptRelease(ctx context.Context, mirror *url.URL, suite aptSuite) (release *apt.Release, err error) {
	repository := apt.Repository{Mirror: mirror, Suite: suite.name, AllowExpired: suite.allowExpired}
	if suite.keyring == "" {
		repository.Keys = s.apt.machine.Keys(mirror)
	} else if repository.Keys, err = apt.ReadKeyring(suite.keyring); err != nil {
		return nil, err
	}
	switch release, err = repository.Open(ctx, s.client); {
	case errors.Is(err, apt.ErrUntrusted):
		err = fmt.Errorf("%w; give the repository's key with --apt-keyring or \"keyring:\"", err)
	case errors.Is(err, apt.ErrExpired):
		err = fmt.Errorf("%w; use a current mirror or, for a snapshot, set \"allow-expired: true\"", err)
	case errors.Is(err, download.ErrNotFound):
		err = fmt.Errorf("%w; check the suite, or give another mirror with --apt-mirror or \"mirror:\"", err)
	}
	return release, err
}
