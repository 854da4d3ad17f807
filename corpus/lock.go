package corpus

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natefinch/atomic"
	"gopkg.in/yaml.v3"

	"github.com/depcheck/depcheck/internal/download"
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
	Version wholeNumber  `yaml:"version"`
	Files   []lockedFile `yaml:"files"`
}

// sumsLockPath gives corpus.lock for corpus.yaml.
func sumsLockPath(manifest string) string {
	if ext := filepath.Ext(manifest); strings.EqualFold(ext, ".yaml") || strings.EqualFold(ext, ".yml") {
		manifest = strings.TrimSuffix(manifest, ext)
	}
	return manifest + ".lock"
}

// readSumsLock takes a missing file for an empty one.
func readSumsLock(path string) (sumsLock, error) {
	var file sumsLockFile
	if err := readVersionedYAML(path, sumsLockVersion, &file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; restore it, or delete it to lock today's files", err)
	}
	lock := sumsLock{}
	for _, f := range file.Files {
		var err error
		if f.SHA256, err = download.ParseSum(string(f.SHA256)); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", path, f.Source, err)
		}
		lock[f.Source] = append(lock[f.Source], f)
	}
	return lock, nil
}

func (l sumsLock) sorted() []lockedFile {
	var files []lockedFile
	for _, group := range l {
		files = append(files, group...)
	}
	slices.SortFunc(files, func(a, b lockedFile) int {
		return cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(a.File, b.File))
	})
	return files
}

func (l sumsLock) equal(other sumsLock) bool { return slices.Equal(l.sorted(), other.sorted()) }

func (l sumsLock) write(path string) error {
	text := bytes.NewBufferString("# Written by depcheck corpus sync. Commit it beside its manifest.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(sumsLockFile{sumsLockVersion, l.sorted()}), encoder.Close()); err != nil {
		return err
	}
	_, missing := os.Stat(path)
	if err := atomic.WriteFile(path, text); err != nil || missing == nil {
		return err
	}
	return os.Chmod(path, 0o644) // a new file has the mode of a temporary one
}
