// Package settings finds, reads and writes depcheck.yaml.
package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/depcheck/depcheck/check"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/support/yamlfile"
)

const (
	// Name is what the file is called.
	Name = "depcheck.yaml"
	// Version is the newest format that this package reads, and the one that it writes.
	Version = 1
)

// Settings is what a file says. Its paths start from the working directory,
// though in the file they start from the file's own.
type Settings struct {
	// Path is the file, or "" if there is none.
	Path string

	Kernels []string
	Corpus  string
	Sets    corpus.NamedSets

	// Objects may be globs; see [Settings.ObjectPaths].
	Objects      []Located
	Options      check.Options
	Requirements []check.Requirement
	// Mirrors have only the file's flags in their Compiler.
	Mirrors []check.Mirror

	FailOn   check.Verdict
	Baseline string
	Ignores  []check.Ignore
	Groups   []check.Group
}

// Located is a text as the file has it, with its line.
type Located struct {
	Text string
	Line int
}

// Dir is the directory of the file.
func (s *Settings) Dir() string { return filepath.Dir(s.Path) }

// Find returns the nearest settings file in the working directory or above it, or "".
func Find() (string, error) {
	start, err := os.Getwd()
	if err == nil {
		start, err = filepath.EvalSymlinks(start) // ".." leads to the real parent
	}
	if err != nil {
		return "", fmt.Errorf("look for %s: %w", Name, err)
	}
	for dir, up := start, "."; ; dir, up = filepath.Dir(dir), filepath.Join(up, "..") {
		var found []string
		for _, name := range []string{Name, "depcheck.yml"} {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				found = append(found, filepath.Join(up, name))
			}
		}
		switch {
		case len(found) > 1:
			return "", fmt.Errorf("both %s and %s exist: keep one", found[0], found[1])
		case len(found) == 1:
			return found[0], nil
		case dir == filepath.Dir(dir):
			return "", nil
		}
	}
}

// Load reads a settings file. Its error names the file and the line.
func Load(path string) (*Settings, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	return Parse(path, data)
}

// resolve turns a path of the file into one from the working directory.
func (s *Settings) resolve(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.Dir(), path)
}

// glob resolves a path, and expands it unless a file has that very name.
func (s *Settings) glob(pattern string) []string {
	path := s.resolve(pattern)
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return []string{path}
	}
	if !filepath.IsLocal(pattern) || strings.HasPrefix(pattern, "~/") {
		matches, _ := filepath.Glob(path) // a malformed pattern matches nothing
		return matches
	}
	// The name of the file's directory is no pattern.
	matches, _ := fs.Glob(os.DirFS(s.Dir()), filepath.ToSlash(filepath.Clean(pattern)))
	for i := range matches {
		matches[i] = filepath.Join(s.Dir(), matches[i])
	}
	return matches
}

// ObjectPaths expands Objects. An entry that names no file is an error.
func (s *Settings) ObjectPaths() ([]string, error) {
	var paths []string
	for _, o := range s.Objects {
		matches := s.glob(o.Text)
		if len(matches) == 0 {
			return nil, fmt.Errorf("%s:%d: objects: no file matches %s; build the programs first", s.Path, o.Line, o.Text)
		}
		paths = append(paths, matches...)
	}
	return paths, nil
}

// kernelSpecs turns an entry of kernels: into what -k would take.
func (s *Settings) kernelSpecs(entry string) []string {
	_, missing := os.Lstat(s.resolve(entry))
	_, here := os.Lstat(entry)
	spelt := strings.ContainsAny(entry, "/"+string(filepath.Separator)) || here != nil && corpus.IsPath(entry)
	if entry == corpus.Running || missing != nil && !spelt {
		return []string{entry}
	}
	if matches := s.glob(entry); len(matches) > 0 {
		return matches
	}
	if path := s.resolve(entry); corpus.IsPath(path) {
		return []string{path}
	}
	return []string{"." + string(filepath.Separator) + s.resolve(entry)} // so that it is reported as a missing file
}
