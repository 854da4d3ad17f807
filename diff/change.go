// Package diff says what changed between kernels, and whom that hurts.
//
// [Kernels] and [Symbols] compare two kernels, and [Axes] follows a symbol
// through many. docs/compatibility.md defines the terms.
package diff

import "github.com/depcheck/depcheck/internal/compare"

// Impact says whom a change hurts. A greater one is worse.
type Impact uint8

// The impacts.
const (
	Benign   = Impact(compare.Benign)   // hurts nobody
	Layout   = Impact(compare.Layout)   // hurts only code with fixed offsets
	Misreads = Impact(compare.Misreads) // code that names the thing loads, and can get wrong data
	Breaks   = Impact(compare.Breaks)   // such code no longer compiles, relocates or attaches
)

func (i Impact) String() string { return compare.Impact(i).String() }

// Change is one difference between two definitions.
type Change struct {
	// Kind is as in JSON, such as "field-type". It says what Old and New hold.
	Kind   string
	Impact Impact
	// Path is the old name of the field, value or parameter, and empty for the symbol itself.
	Path     string
	Old, New string
	// Namesake tells which definition is meant, by its modules, where a kernel has several.
	Namesake string
}

func changesOf(found []compare.Change) (changes []Change) {
	for _, c := range found {
		changes = append(changes, Change{c.Kind.String(), Impact(c.Impact), c.Path, c.Old, c.New, c.Namesake})
	}
	return changes
}
