package diff

import (
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/compare"
)

// Axes knows which kernels of a set are compared with which. It is safe for concurrent use.
type Axes struct{ axes *compare.Axes }

// NewAxes arranges the kernels of a set.
func NewAxes(set *corpus.Set) *Axes { return &Axes{compare.NewAxes(set)} }

// History is how one target changes through a set of kernels.
type History struct {
	// Steps are the comparisons that found something.
	Steps []Step
	// Unknown are the kernels that cannot answer for the target, or lack its type. They may hide changes.
	Unknown []*corpus.Kernel
}

// Step is what changed from one kernel to another.
type Step struct {
	// Axis is the respect in which the two differ, such as "version" or "arch".
	Axis     string
	From, To *corpus.Kernel
	Changes  []Change
}

// History compares each version with the last one before it for which the answer is known,
// and each other architecture and flavour with the baseline.
func (a *Axes) History(target corpus.Target) (*History, error) {
	found, err := a.axes.History(target)
	if err != nil {
		return nil, err
	}
	var h History
	for _, s := range found.Steps {
		h.Steps = append(h.Steps, Step{s.Axis.String(), s.From, s.To, changesOf(s.Changes)})
	}
	for _, s := range found.States {
		if s.Status == corpus.Unknown || s.Untyped() != "" {
			h.Unknown = append(h.Unknown, s.Kernel)
		}
	}
	return &h, nil
}
