package glob

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Files returns the paths that match a pattern which starts from dir, sorted.
// "**" stands for any number of directories, those behind links included. Unlike
// [filepath.Glob], it fails on a directory that it cannot read.
func Files(dir, pattern string) ([]string, error) {
	var parts []string
	for part := range strings.SplitSeq(filepath.ToSlash(pattern), "/") {
		if rest := strings.TrimLeft(part, "*"); strings.HasPrefix(part, "**") && rest != "" {
			parts, part = append(parts, "**"), "*"+rest
		}
		parts = append(parts, part)
	}
	s := search{visited: map[visit]bool{}}
	err := s.from(dir, parts)
	slices.Sort(s.found)
	return slices.Compact(s.found), err
}

type search struct {
	found   []string
	visited map[visit]bool // by "**", since links may lead in circles
}

type visit struct {
	dir       string
	partsLeft int
}

func (s *search) from(path string, parts []string) error {
	if len(parts) == 0 || len(parts) == 1 && parts[0] == "**" { // a directory stands for all that is below it
		_, err := os.Lstat(path)
		if err == nil {
			s.found = append(s.found, path)
		}
		return unlessMissing(err)
	}
	part, rest := Pattern(parts[0]), parts[1:]
	if part.Literal() {
		return s.from(filepath.Join(path, string(part)), rest)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return unlessMissing(err)
	}
	if part == "**" {
		resolved, _ := filepath.EvalSymlinks(path) // Stat has followed it
		resolved, _ = filepath.Abs(resolved)
		if s.visited[visit{resolved, len(parts)}] || filepath.Base(path) == ".git" {
			return nil
		}
		s.visited[visit{resolved, len(parts)}] = true
		if err := s.from(path, rest); err != nil {
			return err
		}
		rest = parts
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if err == nil && part.Match(entry.Name()) {
			err = s.from(filepath.Join(path, entry.Name()), rest)
		}
	}
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}
