package corpus

import (
	"path"
	"strings"
)

// glob is a name, or a pattern with *, ? and [...].
type glob string

const globSpecials = `*?[\`

func (g glob) literal() bool { return !strings.ContainsAny(string(g), globSpecials) }

// prefix is what every match starts with.
func (g glob) prefix() string {
	if i := strings.IndexAny(string(g), globSpecials); i >= 0 {
		return string(g[:i])
	}
	return string(g)
}

func (g glob) valid() bool {
	_, err := path.Match(string(g), "")
	return err == nil
}

func (g glob) match(name string) bool {
	if g == "*" {
		return true
	}
	if !strings.HasPrefix(name, g.prefix()) {
		return false
	}
	// A slash is nothing special in these names, as it is to path.Match.
	ok, _ := path.Match(strings.ReplaceAll(string(g), "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return ok
}
