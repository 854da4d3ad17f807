package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/depcheck/depcheck/internal/support/safefile"
	"github.com/depcheck/depcheck/internal/support/yamlfile"
	"github.com/depcheck/depcheck/internal/sync/download"
)

const sumsLockVersion = 1

// sumsLock is a manifest's lock file: the files that each of its sources stood
// for when it was first synced. It names no mirror, so it holds for all.
type sumsLock map[string][]lockedFile

type lockedFile struct {
	// Source is the key of a [syncGroup].
	Source string `yaml:"source"`
	// File is its path on a mirror or from the manifest, and empty for a URL.
	File   string       `yaml:"file,omitempty"`
	Size   int64        `yaml:"size"`
	SHA256 download.Sum `yaml:"sha256"`
}

type sumsLockFile struct {
	Version int          `yaml:"version"`
	Files   []lockedFile `yaml:"files"`
}

// sumsLockPath gives corpus.lock for corpus.yaml.
func sumsLockPath(manifest string) string {
	if ext := filepath.Ext(manifest); strings.EqualFold(ext, ".yaml") || strings.EqualFold(ext, ".yml") {
		manifest = strings.TrimSuffix(manifest, ext)
	}
	return manifest + ".lock"
}

// readSumsLock takes a missing file for an empty one. It reports whether a source spells out a URL's query.
func readSumsLock(path string) (lock sumsLock, secrets bool, err error) {
	lock = sumsLock{}
	data, err := yamlfile.Read(path)
	if err == nil {
		err = yamlfile.Parse(path, data, sumsLockVersion, func(d *yamlfile.Decoder) yamlfile.Keys {
			return yamlfile.Keys{"files": d.Each(func(n *yaml.Node) {
				f := readLockedFile(d, n)
				if address, ok := strings.CutPrefix(f.Source, "url "); ok && strings.ContainsAny(address, "?#") {
					if u, err := download.ParseURL(address); err == nil {
						f.Source, secrets = urlKey(u), true
					}
				}
				lock[f.Source] = append(lock[f.Source], f)
			})}
		})
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, false, fmt.Errorf("%w; restore it, or delete it to lock today's files", err)
	}
	return lock, secrets, nil
}

func readLockedFile(d *yamlfile.Decoder, n *yaml.Node) (f lockedFile) {
	var sum string
	d.Fields(n, "a file", yamlfile.Keys{
		"source": d.Into(&f.Source, "source"), "file": d.Into(&f.File, "file"), "sha256": d.Into(&sum, "sha256"),
		"size": func(n *yaml.Node) { f.Size = d.Number(n, "size", 0) },
	})
	var err error
	f.SHA256, err = download.ParseSum(sum)
	d.Check(n, err)
	return f
}

func (l sumsLock) sorted() []lockedFile {
	files := slices.Concat(slices.Collect(maps.Values(l))...)
	slices.SortFunc(files, func(a, b lockedFile) int {
		return cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(a.File, b.File))
	})
	return files
}

func (l sumsLock) equal(other sumsLock) bool { return slices.Equal(l.sorted(), other.sorted()) }

func (l sumsLock) write(ctx context.Context, path string) error {
	return safefile.Write(ctx, path, func(w io.Writer) error {
		fmt.Fprintln(w, "# Written by depcheck corpus sync. Commit it beside its manifest.")
		encoder := yaml.NewEncoder(w)
		encoder.SetIndent(2)
		return errors.Join(encoder.Encode(sumsLockFile{sumsLockVersion, l.sorted()}), encoder.Close())
	})
}
