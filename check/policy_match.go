package check

import (
	"path"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/depcheck/depcheck/internal/support/glob"
	"github.com/depcheck/depcheck/internal/support/safefile"
)

// checkedSubject is a program, a requirement or a mirror, with its result on each kernel.
type checkedSubject struct {
	subject
	results []*Result
	// paths spell its object from the policy's directory, as given and free of links.
	paths []string
}

// subjectIndex finds the subjects that an ignore or a group may be about, so
// that each of thousands costs no more than what it matches.
type subjectIndex struct {
	dir                                   string
	byProgram, byObject, bySymbol, byRule prefixIndex
}

func newSubjectIndex(dir string, results []Result) *subjectIndex {
	x := &subjectIndex{dir: dir}
	subjects, paths := map[subject]*checkedSubject{}, map[string][]string{"": nil}
	for i := range results {
		r := &results[i]
		s := subjects[r.subject()]
		if s == nil {
			if _, ok := paths[r.Object]; !ok {
				paths[r.Object] = spellings(dir, r.Object)
			}
			s = &checkedSubject{subject: r.subject(), paths: paths[r.Object]}
			subjects[r.subject()] = s
			x.byProgram.add(r.Program, s)
			for _, name := range s.paths {
				x.byObject.add(name, s)
				x.byObject.add(path.Base(name), s)
			}
		}
		s.results = append(s.results, r)
		for _, f := range r.Findings {
			x.bySymbol.add(f.Symbol, s)
			x.byRule.add(string(f.Rule), s)
		}
	}
	for _, index := range []prefixIndex{x.byProgram, x.byObject, x.bySymbol, x.byRule} {
		slices.SortStableFunc(index, func(a, b indexEntry) int { return strings.Compare(a.key, b.key) })
	}
	return x
}

// spellings lists the paths from dir to an object and, if it is one of several, to its file.
func spellings(dir, object string) []string {
	file, member := splitObject(object)
	var names []string
	for _, name := range []string{relativePath(dir, file), relativePath(safefile.Resolve(dir), safefile.Resolve(file))} {
		names = append(names, name, name+member)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// splitObject takes "#name" from the end of an object that is one of several in its file.
func splitObject(object string) (file, member string) {
	if i := strings.LastIndexByte(object, '#'); i > 0 && !safefile.Exists(object) {
		return object[:i], object[i:]
	}
	return object, ""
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

// prefixIndex is sorted by key.
type prefixIndex []indexEntry

type indexEntry struct {
	key     string
	subject *checkedSubject
}

func (x *prefixIndex) add(key string, s *checkedSubject) {
	if n := len(*x); n == 0 || (*x)[n-1] != (indexEntry{key, s}) {
		*x = append(*x, indexEntry{key, s})
	}
}

// narrow returns at least the entries whose keys match a glob.
func (x prefixIndex) narrow(pattern string) prefixIndex {
	prefix := glob.Pattern(pattern).Prefix()
	x = x[sort.Search(len(x), func(i int) bool { return x[i].key >= prefix }):]
	return x[:sort.Search(len(x), func(i int) bool { return !strings.HasPrefix(x[i].key, prefix) })]
}

// fewest returns the subjects of the shortest list, each once.
func fewest(lists ...prefixIndex) []*checkedSubject {
	var subjects []*checkedSubject
	seen := map[*checkedSubject]bool{}
	for _, e := range slices.MinFunc(lists, func(a, b prefixIndex) int { return len(a) - len(b) }) {
		if !seen[e.subject] {
			subjects, seen[e.subject] = append(subjects, e.subject), true
		}
	}
	return subjects
}

// objectPattern is a glob of file names or, if it was written with a slash, of the paths of files and directories.
type objectPattern struct {
	text   string
	isPath bool
}

func newObjectPattern(dir, text string) objectPattern {
	if filepath.IsAbs(text) {
		return objectPattern{relativePath(dir, text), true}
	}
	if text = filepath.ToSlash(text); strings.Contains(text, "/") {
		return objectPattern{path.Clean(text), true}
	}
	return objectPattern{text, false}
}

// objects returns at least the subjects that a pattern matches.
func (x *subjectIndex) objects(p objectPattern) prefixIndex {
	if p.text == "" || p.text == "." {
		return x.byProgram
	}
	return x.byObject.narrow(p.text)
}

// match is true for the empty pattern.
func (p objectPattern) match(paths []string) bool {
	return p.text == "" || slices.ContainsFunc(paths, func(name string) bool {
		if !p.isPath {
			return matchName(p.text, path.Base(name))
		}
		for ; ; name = path.Dir(name) {
			if ok, _ := path.Match(p.text, name); ok || p.text == name {
				return true
			}
			if name == path.Dir(name) || path.Base(name) == ".." {
				return false
			}
		}
	})
}

// matchName matches a name against a glob. The empty glob matches anything, and any glob matches its own text.
func matchName(pattern, name string) bool {
	return pattern == "" || pattern == name || glob.Pattern(pattern).Match(name)
}

// programMatcher matches the name of a program, or the text of a requirement or
// a mirror. In a C type, as in "f.d=struct dentry *", a star or a bracket stands for itself.
func programMatcher(pattern string) func(string) bool {
	symbol, rest, _ := strings.Cut(pattern, "=")
	if r, err := parseRequirement(pattern); err != nil || r.typ == nil {
		return func(name string) bool { return matchName(pattern, name) }
	}
	return func(name string) bool {
		name, ok := strings.CutSuffix(name, "="+rest)
		return ok && matchName(symbol, name)
	}
}
