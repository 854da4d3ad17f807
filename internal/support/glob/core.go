package glob

import "strings"

// Core is a text that every match contains: the longest before any bracket or backslash.
func (p Pattern) Core() string {
	var longest string
	for rest := string(p); ; {
		n := strings.IndexAny(rest+"*", Specials)
		if n > len(longest) {
			longest = rest[:n]
		}
		if n == len(rest) || rest[n] == '[' || rest[n] == '\\' {
			return longest
		}
		rest = rest[n+1:]
	}
}
