package corpus

import (
	"fmt"
	"strings"
)

// Query is a symbol as a user writes it.
type Query struct {
	// Kinds is [UserKinds] unless a kind was given.
	Kinds Kinds
	// Name may be a glob.
	Name string
	// Path names a field, value or parameter, with dots between levels; it may be empty.
	Path string
}

// ParseQuery reads "rdma_counter", "struct rdma_counter", "rdma_counter.port",
// "rdma_counter->port", "ib_pma_*", "func:vfs_unlink" and the like.
func ParseQuery(text string) (Query, error) {
	q := Query{Kinds: UserKinds}
	rest := strings.Join(strings.Fields(text), " ")
	word, after, found := strings.Cut(rest, ":")
	if !found {
		word, after, found = strings.Cut(rest, " ")
		found = found && kindsNamed(word) != 0
	}
	if found {
		if q.Kinds, rest = kindsNamed(strings.TrimSpace(word)), after; q.Kinds == 0 {
			return q, fmt.Errorf("symbol %q: no kind %q; use struct, union, enum, typedef, func, tracepoint, lsm, kfunc, syscall, config or var", text, word)
		}
	}
	if q.Kinds == KindsOf(Tracepoint) { // a category may come first
		rest = rest[strings.LastIndexAny(rest, ":/")+1:]
	}
	levels := strings.Split(strings.ReplaceAll(rest, "->", "."), ".")
	for i := range levels {
		levels[i] = strings.TrimSpace(levels[i])
		if levels[i] == "" || strings.ContainsAny(levels[i], " :") || !glob(levels[i]).valid() {
			return q, fmt.Errorf("symbol %q: write a name or a glob, such as task_struct, task_struct.pid or 'func:vfs_*'", text)
		}
	}
	q.Name, q.Path = levels[0], strings.Join(levels[1:], ".")
	if q.Kinds == KindsOf(Config) && !strings.HasPrefix(q.Name, "CONFIG_") {
		q.Name = "CONFIG_" + strings.TrimPrefix(strings.ToUpper(q.Name), "CONFIG_")
	}
	return q, nil
}

func kindsNamed(word string) Kinds {
	var kinds Kinds
	for k := range Var + 1 {
		if strings.EqualFold(word, k.String()) {
			kinds |= 1 << k
		}
	}
	return kinds
}

// IsGlob reports whether the name may match more than itself.
func (q Query) IsGlob() bool { return !glob(q.Name).literal() }

// onlyKind returns the kind that was given, if one was.
func (q Query) onlyKind() (Kind, bool) {
	for kind := range Var + 1 {
		if q.Kinds&^(1<<Enumerator) == 1<<kind {
			return kind, true
		}
	}
	return 0, false
}

// categorised is a query, with the category that a tracepoint was given in.
type categorised struct {
	Query
	category string
}

func parseCategorised(text string) (q categorised, err error) {
	q.Query, err = ParseQuery(text)
	if parts := strings.Split(strings.ReplaceAll(text, "/", ":"), ":"); q.Kinds == KindsOf(Tracepoint) && len(parts) > 2 {
		q.category = strings.TrimSpace(parts[len(parts)-2])
	}
	return q, err
}
