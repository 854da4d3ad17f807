package check

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/depcheck/depcheck/corpus"
)

// Ignore sets aside the findings that match all of its fields. An empty field
// matches anything, and the texts may be globs.
type Ignore struct {
	Rule    string
	Symbol  string
	Program string
	// Object is a file name or, if it has a slash, the path of a file or a directory.
	Object string
	// Kernels says which kernels the ignore is for.
	Kernels func(*corpus.Kernel) bool

	Reason string
	// Expires is the last day on which the ignore holds, in UTC, or zero.
	Expires time.Time
	// Place says where the ignore was written, such as "depcheck.yaml:12".
	Place string
}

// applyIgnore marks the findings that an ignore matches. It returns a note if the ignore is stale.
func (p *Policy) applyIgnore(ig *Ignore, rulings []Ruling, paths *pathMatcher) string {
	if !ig.Expires.IsZero() && !p.Now.Before(ig.Expires.AddDate(0, 0, 1)) {
		return fmt.Sprintf("%s: this ignore expired on %s and no longer applies: %s",
			ig.Place, ig.Expires.Format(time.DateOnly), ig.Reason)
	}
	used := false
	matches := func(f Finding) bool { return matchName(ig.Rule, string(f.Rule)) && matchName(ig.Symbol, f.Symbol) }
	for i := range rulings {
		r := &rulings[i]
		if len(r.Findings) == 0 || !matchName(ig.Program, r.Program) || !paths.match(ig.Object, r.Object) ||
			ig.Kernels != nil && !ig.Kernels(r.Kernel) {
			continue
		}
		for _, f := range r.Findings { // it is in use even if an earlier ignore matched too
			used = used || matches(f.Finding)
		}
		r.excuse(Ignored, ig.Reason, matches)
	}
	if used || p.Partial {
		return ""
	}
	return fmt.Sprintf("%s: this ignore is unused, as no finding matches it: %s", ig.Place, ig.Reason)
}

// matchName matches a name against a glob, to which a slash is nothing special.
// The empty glob matches anything, and any glob matches its own text.
func matchName(pattern, name string) bool {
	if pattern == "" || pattern == name {
		return true
	}
	ok, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return ok
}

// pathMatcher matches the paths of objects, as given, against patterns that start from dir.
type pathMatcher struct {
	dir     string
	answers map[[2]string]bool
}

func newPathMatcher(dir string) *pathMatcher {
	return &pathMatcher{dir: dir, answers: map[[2]string]bool{}}
}

func (m *pathMatcher) match(pattern, object string) bool {
	if pattern == "" || object == "" {
		return pattern == ""
	}
	key := [2]string{pattern, object}
	answer, ok := m.answers[key]
	if !ok {
		answer = m.matchPath(filepath.ToSlash(pattern), object)
		if i := strings.LastIndexByte(object, '#'); i > 0 && !answer { // one of several in a file
			answer = m.matchPath(filepath.ToSlash(pattern), object[:i])
		}
		m.answers[key] = answer
	}
	return answer
}

func (m *pathMatcher) matchPath(pattern, object string) bool {
	if !strings.Contains(pattern, "/") {
		return matchName(pattern, filepath.Base(object))
	}
	if filepath.IsAbs(pattern) {
		pattern = relativePath(m.dir, pattern)
	}
	pattern = path.Clean(pattern)
	for name := relativePath(m.dir, object); ; name = path.Dir(name) {
		if ok, _ := path.Match(pattern, name); ok || pattern == name {
			return true
		}
		if name == path.Dir(name) || path.Base(name) == ".." {
			return false
		}
	}
}

// relativePath spells name as seen from dir, with slashes. Both start from the working directory.
func relativePath(dir, name string) string {
	absDir, dirErr := filepath.Abs(dir)
	absName, nameErr := filepath.Abs(name)
	if rel, err := filepath.Rel(absDir, absName); dirErr == nil && nameErr == nil && err == nil {
		name = rel
	}
	return filepath.ToSlash(name)
}
