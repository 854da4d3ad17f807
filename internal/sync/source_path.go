package sync

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/depcheck/depcheck/internal/support/safefile"
	"github.com/depcheck/depcheck/internal/support/yamlfile"
	"github.com/depcheck/depcheck/internal/sync/download"
)

func readPath(d *yamlfile.Decoder, n *yaml.Node) (*source, error) {
	pattern := d.Text(n, "path")
	if isURL(pattern) {
		return nil, errors.New(`an address goes after "url:", not "path:"`)
	}
	return &source{
		arches: []string{""}, names: []string{pattern}, local: true, resolve: resolvePath,
		key:      func(_, _ string) string { return "path " + pattern },
		nameHint: func(_, _ string) string { return pattern },
	}, nil
}

// resolvePath sums each file that a path or a glob names. A directory has no sum.
func resolvePath(ctx context.Context, s *syncer, g *syncGroup, locked []lockedFile) ([]*syncItem, error) {
	from := func(dir string) string {
		if filepath.IsAbs(g.name) {
			return g.name // not cleaned, since lock files have it as it is spelt
		}
		return safefile.From(dir, g.name)
	}
	paths := []string{from(s.dir)}
	if _, missing := os.Stat(paths[0]); missing != nil {
		// Brackets in the manifest's own directory are no pattern.
		quoted := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(s.dir)
		if paths, _ = filepath.Glob(from(quoted)); len(paths) == 0 {
			return nil, missing
		}
	}
	sums := map[string]download.Sum{}
	for _, f := range locked {
		sums[f.File] = f.SHA256
	}
	base, _ := safefile.Start(s.dir, g.name)
	var items []*syncItem
	for _, path := range paths {
		item := &syncItem{path: path, file: filepath.ToSlash(path)}
		// The lock file holds for a checkout, or a home, in any place.
		if relative, err := filepath.Rel(base, path); err == nil && !filepath.IsAbs(g.name) {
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
				return nil, OptionUpdate.errorf("%s: %w; %s", item.file, err, updateAdvice)
			}
			item.Sum, item.Size = file.Sum, file.Size
		}
		items = append(items, item)
	}
	return items, nil
}
