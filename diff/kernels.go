package diff

import (
	"context"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/compare"
)

// Comparison is what changed between two kernels.
type Comparison struct {
	Results []Result
	// Unknown counts the symbols that one of the kernels cannot answer for. They may hide changes.
	Unknown int
	// Detail is what package report writes from. Its content may change in any version.
	Detail *compare.Comparison
}

// Result is one target in two kernels.
type Result struct {
	Target   corpus.Target
	Old, New corpus.Status
	Changes  []Change
}

// Kernels compares all the symbols of two kernels of a set. Only those that changed have a result.
func Kernels(ctx context.Context, set *corpus.Set, old, now *corpus.Kernel) (*Comparison, error) {
	return comparisonOf(compare.Kernels(ctx, set, old, now))
}

// Symbols compares some targets in two kernels of a set. Each has a result, changed or not.
func Symbols(ctx context.Context, set *corpus.Set, old, now *corpus.Kernel, targets []corpus.Target) (*Comparison, error) {
	return comparisonOf(compare.Symbols(ctx, set, old, now, targets))
}

func comparisonOf(found *compare.Comparison, err error) (*Comparison, error) {
	if err != nil {
		return nil, err
	}
	c := &Comparison{Detail: found}
	for _, r := range found.Results {
		c.Results = append(c.Results, Result{r.Target, r.Old.Status, r.New.Status, changesOf(r.Changes)})
	}
	for _, gap := range found.Unknown {
		c.Unknown += gap.Count
	}
	return c, nil
}
