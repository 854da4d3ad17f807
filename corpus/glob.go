package corpus

import patterns "github.com/depcheck/depcheck/internal/support/glob"

// glob is a name, or a pattern with *, ? and [...].
type glob patterns.Pattern

func (g glob) literal() bool          { return patterns.Pattern(g).Literal() }
func (g glob) prefix() string         { return patterns.Pattern(g).Prefix() }
func (g glob) core() string           { return patterns.Pattern(g).Core() }
func (g glob) valid() bool            { return patterns.Pattern(g).Valid() }
func (g glob) match(name string) bool { return patterns.Pattern(g).Match(name) }
