package csource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Source is where to look: directories, archives and single files.
//
// In a directory or an archive, files are chosen by their extension or by a
// "#!" line that names bpftrace. Symbolic links there are not followed.
type Source struct {
	Paths []string
	// Warn, if set, hears of each file that is skipped because it is not text.
	Warn func(error)
}

// Search lists the uses of the names that q picks, by name, path and line.
//
// A path starts below its directory, or below the one top directory of its
// archive. If there are several sources, that of the use comes first.
func (s Source) Search(ctx context.Context, q Query) ([]Use, error) {
	var all []Use
	for _, root := range s.Paths {
		var mu sync.Mutex
		var uses []Use
		top, err := s.walk(ctx, root, q, func(sc *scanner, path string, src []byte, lang Language) {
			found := sc.uses(src, lang)
			for i := range found {
				found[i].Path = path
			}
			mu.Lock()
			defer mu.Unlock()
			uses = append(uses, found...)
		})
		if err != nil {
			return nil, err
		}
		all = append(all, s.relocate(uses, root, top)...)
	}
	slices.SortFunc(all, func(a, b Use) int {
		if order := strings.Compare(a.Name, b.Name); order != 0 {
			return order
		} else if a.Path != b.Path {
			return strings.Compare(a.Path, b.Path)
		}
		return cmp.Or(a.Line-b.Line, strings.Compare(a.Text, b.Text))
	})
	return slices.Compact(all), nil
}

func (s Source) relocate(uses []Use, root, top string) []Use {
	for i := range uses {
		u := &uses[i]
		if u.Path = strings.TrimPrefix(u.Path, top); u.Path == "" || len(s.Paths) > 1 {
			u.Path = joinSlash(root, u.Path)
		}
	}
	return uses
}

// Vocabulary gives every name that q picks the roles that it has anywhere in the source.
func (s Source) Vocabulary(ctx context.Context, q Query) (map[string]Roles, error) {
	var mu sync.Mutex
	all := map[string]Roles{}
	for _, root := range s.Paths {
		_, err := s.walk(ctx, root, q, func(sc *scanner, _ string, src []byte, lang Language) {
			own := map[string]Roles{}
			sc.each(bytes.TrimPrefix(src, bom), lang, func(name []byte, _ int, _ Access, roles Roles) {
				if had := own[string(name)]; had|roles != had {
					own[string(name)] = had | roles
				}
			})
			mu.Lock()
			defer mu.Unlock()
			for name, roles := range own {
				all[name] |= roles
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// visitor takes one file. It runs on several goroutines, each with a scanner of its own.
type visitor func(sc *scanner, path string, src []byte, lang Language)

var errNoSource = errors.New("holds no C, C++ or bpftrace source; name a source tree, a tarball of one, or a file")

// walk visits the source files of root. It returns the directory, with its
// slash, that all of an archive's files are in, or "".
func (s Source) walk(ctx context.Context, root string, q Query, visit visitor) (top string, err error) {
	group, ctx := errgroup.WithContext(ctx)
	files := make(chan file, 16)
	var tally tally
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() error {
			sc := &scanner{Query: q}
			var buf bytes.Buffer
			for f := range files {
				src, err := f.content(&buf)
				if err != nil {
					return err
				}
				if lang, ok := f.language(src); ok && tally.admit(f.path, src) {
					visit(sc, f.path, src, lang)
				}
			}
			return nil
		})
	}
	group.Go(func() (err error) {
		defer close(files)
		top, err = list(root, func(f file) error {
			select {
			case files <- f:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
		return err
	})
	if err = group.Wait(); err == nil && tally.scanned == 0 {
		err = errNoSource
	}
	if err != nil {
		return "", sourceError(root, err)
	}
	slices.Sort(tally.binary)
	for _, path := range tally.binary {
		if s.Warn != nil {
			s.Warn(sourceError(joinSlash(root, path), errNotText))
		}
	}
	return top, nil
}

var errNotText = errors.New("skipped, as it has NUL bytes; if it is UTF-16, save it as UTF-8")

// tally counts the source files of one walk.
type tally struct {
	mu      sync.Mutex
	scanned int
	binary  []string
}

// admit counts a file, and reports whether it is text.
func (t *tally) admit(path string, src []byte) bool {
	text := bytes.IndexByte(src[:min(len(src), headSize)], 0) < 0
	t.mu.Lock()
	defer t.mu.Unlock()
	if text {
		t.scanned++
	} else {
		t.binary = append(t.binary, path)
	}
	return text
}
