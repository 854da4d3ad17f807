// Package progress lets a library tell its caller how far a task has come.
package progress

// Start starts a meter for a task of total steps. It may be nil, or return nil.
type Start func(task string, total int64) Meter

// Meter shows the progress of one task. Add must be safe for concurrent use.
type Meter = interface {
	Add(steps int64)
	Done()
}

// Meter is like calling start, but always gives a meter.
func (start Start) Meter(task string, total int64) Meter {
	if start != nil {
		if m := start(task, total); m != nil {
			return m
		}
	}
	return silent{}
}

type silent struct{}

func (silent) Add(int64) {}
func (silent) Done()     {}
