package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/depcheck/depcheck/internal/distro"
	"github.com/depcheck/depcheck/internal/support/lists"
	"github.com/depcheck/depcheck/internal/support/yamlfile"
	"github.com/depcheck/depcheck/internal/sync/catalog"
	"github.com/depcheck/depcheck/internal/sync/oci"
	"github.com/depcheck/depcheck/internal/sync/rpm"
)

func readOCI(d *yamlfile.Decoder, n *yaml.Node) (*source, error) {
	var image, mirror string
	var arches, tags []string
	d.Fields(n, "oci", yamlfile.Keys{
		"image": d.Into(&image, "image"), "mirror": d.Into(&mirror, "mirror"), "arch": words(d, &arches, "arch"), "tags": words(d, &tags, "tags"),
	})
	u, err := oci.ParseAddress(image)
	if err = cmp.Or(needKeys("oci", map[string]int{"image": len(image), "arch": len(arches)}), err); err != nil {
		return nil, err
	}
	// As docker pull takes it: a digest overrules a tag.
	repository, digest, _ := strings.Cut(u.Path, "@")
	repository, tag, _ := strings.Cut(repository, ":")
	if reference := cmp.Or(digest, tag); reference != "" {
		tags = append(tags, reference)
	}
	u.Path, u.RawPath, arches = repository, "", lists.Map(arches, usualArch)
	return &source{
		arches: arches, names: tags, origin: mirror,
		key: func(arch, tag string) string { return fmt.Sprintf("oci %s%s %s %s", u.Host, u.Path, arch, tag) },
		resolve: func(ctx context.Context, s *syncer, g *syncGroup, locked []lockedFile) ([]*syncItem, error) {
			return s.resolveImages(ctx, u.String(), mirror, "oci/"+g.arch, locked, func(images *oci.Repository) ([]lockedFile, error) {
				sum, size, err := images.Find(ctx, g.name, g.arch)
				if err != nil {
					return nil, err
				}
				return []lockedFile{{File: g.name, Size: size, SHA256: sum}}, nil
			})
		},
	}, cmp.Or(needKeys("oci", map[string]int{"tags": len(tags)}), checkNames(arches...), checkNames(tags...))
}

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

// findTags takes a distribution's tags for the names of its packages. It passes over a series that is not built for the architecture, if another is.
func findTags(ctx context.Context, images *oci.Repository, arch string, layout distro.Layout, choice catalog.Choice) (files []lockedFile, err error) {
	tags, err := images.Tags(ctx)
	if err != nil {
		return nil, err
	}
	packages := lists.Map(tags, func(tag string) catalog.Package { return catalog.Package{Name: tag, Version: tag} })
	chosen, err := catalog.Catalog{Packages: packages, Compare: rpm.Compare}.Images(layout, choice)
	if err != nil {
		return nil, err
	}
	for _, p := range chosen {
		sum, size, err := images.Find(ctx, p.Name, arch)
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

// resolveImages gives an item for each manifest, which has the sums of its layers: for those that are locked, or else for those that find lists.
func (s *syncer) resolveImages(ctx context.Context, address, mirror, folder string, files []lockedFile, find func(*oci.Repository) ([]lockedFile, error)) (items []*syncItem, err error) {
	images, err := s.openImages(address, mirror)
	if err != nil {
		return nil, err
	}
	locked := len(files) > 0
	if !locked {
		files, err = find(images)
	}
	for _, f := range files {
		item := f.item(folder, locked)
		item.client = images.Client
		item.locate = func() ([]*url.URL, error) { return []*url.URL{images.Manifest("sha256:" + string(f.SHA256))}, nil }
		item.unpack = func(manifest string, progress func(done, total int64)) (string, error) {
			return images.Unpack(ctx, s.cache, manifest, progress)
		}
		items = append(items, item)
	}
	return items, err
}
