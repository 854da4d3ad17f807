package sync

import (
	"context"
	"errors"
	"net/url"
	"path"
	"strings"

	"github.com/depcheck/depcheck/internal/distro"
	"github.com/depcheck/depcheck/internal/sync/catalog"
	"github.com/depcheck/depcheck/internal/sync/download"
	"github.com/depcheck/depcheck/internal/sync/oci"
	"github.com/depcheck/depcheck/internal/sync/rpm"
)

// openImages lets a mirror replace the registry's host or, if it has a path, the whole address.
func (s *syncer) openImages(address, mirror string) (*oci.Repository, error) {
	u, err := oci.ParseAddress(address)
	if err == nil && mirror != "" {
		own := u.Path
		if u, err = oci.ParseAddress(mirror); err == nil && strings.Trim(u.Path, "/") == "" {
			u.Path = own
		}
	}
	if err != nil {
		return nil, err
	}
	return s.registries.get(u.String(), func() (*oci.Repository, error) { return oci.Open(s.client, u) })
}

func (s *syncer) resolveOCI(ctx context.Context, g *syncGroup, files []lockedFile) ([]*syncItem, error) {
	images, err := s.openImages(g.source.OCI.Image, g.source.OCI.Mirror)
	locked := len(files) > 0
	if err == nil && !locked {
		files = []lockedFile{{File: g.name}}
		files[0].SHA256, files[0].Size, err = images.Find(ctx, g.name, g.arch)
	}
	if err != nil {
		return nil, err
	}
	return s.imageItems(ctx, images, "oci/"+g.arch, files, locked), nil
}

// resolveTags takes a distribution's tags for the names of its packages.
func (s *syncer) resolveTags(ctx context.Context, g *syncGroup, d distro.Distro, mirror string, files []lockedFile) ([]*syncItem, error) {
	images, err := s.openImages(d.Mirror, mirror)
	locked := len(files) > 0
	if err == nil && !locked {
		files, err = findTags(ctx, images, g, d.Layout)
	}
	return s.imageItems(ctx, images, d.Name+"/"+g.arch, files, locked), err
}

// findTags passes over a series that is not built for the architecture, if another is.
func findTags(ctx context.Context, images *oci.Repository, g *syncGroup, layout distro.Layout) (files []lockedFile, err error) {
	tags, err := images.Tags(ctx)
	if err != nil {
		return nil, err
	}
	listed := catalog.Catalog{Compare: rpm.Compare}
	for _, tag := range tags {
		listed.Packages = append(listed.Packages, catalog.Package{Name: tag, Version: tag})
	}
	chosen, err := listed.Images(layout, g.source.Distro.Choice)
	if err != nil {
		return nil, err
	}
	for _, p := range chosen {
		sum, size, err := images.Find(ctx, p.Name, g.arch)
		if err == nil {
			files = append(files, lockedFile{File: p.Name, Size: size, SHA256: sum})
		} else if !errors.Is(err, oci.ErrNoPlatform) {
			return files, err
		}
	}
	if len(files) == 0 {
		return nil, oci.ErrNoPlatform
	}
	return files, nil
}

// imageItems stand for manifests, each of which has the sums of its layers.
func (s *syncer) imageItems(ctx context.Context, images *oci.Repository, folder string, files []lockedFile, locked bool) (items []*syncItem) {
	for _, f := range files {
		items = append(items, &syncItem{
			Request: download.Request{Name: folder + "/" + path.Base(f.File), Sum: f.SHA256, Size: f.Size},
			file:    f.File, locked: locked, client: images.Client,
			locate: func() ([]*url.URL, error) { return []*url.URL{images.Manifest("sha256:" + string(f.SHA256))}, nil },
			unpack: func(manifest string, progress func(done, total int64)) (string, error) {
				return images.Unpack(ctx, s.cache, manifest, progress)
			},
		})
	}
	return items
}
