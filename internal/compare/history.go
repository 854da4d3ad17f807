package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/symbol"
)

// Axis is the respect in which two compared kernels differ.
type Axis uint8

// The axes.
const (
	Version Axis = iota
	Arch
	Flavour
	// Unplaced compares a kernel of unknown version with its neighbour in the set. Neither is the newer.
	Unplaced
)

func (a Axis) String() string {
	return [...]string{"version", "arch", "flavour", "unplaced"}[min(a, Unplaced)]
}

// Line is the kernels of one architecture and flavour.
type Line struct {
	Arch, Flavour string
	// Kernels are positions in the set's kernels, and so in [History.States], by version.
	Kernels []int
}

// Axes knows which kernels of a set are compared with which. It is safe for concurrent use.
type Axes struct {
	// Lines start with the baseline. Each kernel is in one.
	Lines []Line

	set    *corpus.Set
	builds *builds
	// against holds for each kernel off the baseline the baseline kernels of
	// the nearest series, best first.
	against [][]int
}

// NewAxes arranges the kernels of a set.
func NewAxes(set *corpus.Set) *Axes {
	a := &Axes{set: set, builds: newBuilds(set), against: make([][]int, len(set.Kernels))}
	at := map[[2]string]int{}
	for i, k := range set.Kernels {
		key := [2]string{k.Arch, k.Flavour}
		if _, ok := at[key]; !ok {
			at[key] = len(a.Lines)
			a.Lines = append(a.Lines, Line{Arch: k.Arch, Flavour: k.Flavour})
		}
		a.Lines[at[key]].Kernels = append(a.Lines[at[key]].Kernels, i)
	}
	arch, flavour := set.Baseline()
	order := func(l Line) string { // the baseline's own come first
		return strings.TrimPrefix(l.Arch+"\x00", arch+"\x00") + "\x01" + strings.TrimPrefix(l.Flavour+"\x00", flavour+"\x00")
	}
	slices.SortFunc(a.Lines, func(x, y Line) int { return strings.Compare(order(x), order(y)) })
	for _, line := range a.Lines[min(1, len(a.Lines)):] {
		for _, i := range line.Kernels {
			a.against[i] = a.nearest(set.Kernels[i])
		}
	}
	return a
}

// nearest returns the few baseline kernels that are closest to k, all of one series.
func (a *Axes) nearest(k *corpus.Kernel) []int {
	const window = 8
	kernels, base := a.set.Kernels, a.Lines[0].Kernels
	if n := slices.IndexFunc(base, func(i int) bool { return !versioned(kernels[i]) }); n > 0 {
		base = base[:n] // those of unknown version come last
	}
	if !versioned(k) {
		return base[len(base)-1:]
	}
	at, _ := slices.BinarySearchFunc(base, k, func(i int, k *corpus.Kernel) int {
		return cmp.Or(kernels[i].Version.Compare(k.Version), compareReleases(kernels[i].Release, k.Release))
	})
	near := slices.Clone(base[max(at-window, 0):min(at+window, len(base))])
	slices.Reverse(near[:min(at, window)]) // so that, of equals, the neighbours come first
	slices.SortStableFunc(near, func(i, j int) int {
		return slices.Compare(distance(kernels[i], k), distance(kernels[j], k))
	})
	series := kernels[near[0]].Version.Series()
	return slices.DeleteFunc(near, func(i int) bool { return kernels[i].Version.Series() != series })
}

// compareReleases orders two releases by the first number in which they differ.
func compareReleases(a, b string) int {
	n := commonPrefix(a, b)
	digits := func(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }
	return cmp.Or(digits(a[n:])-digits(b[n:]), strings.Compare(a, b))
}

func commonPrefix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// distance is how far a baseline kernel is from k, most telling figure first.
func distance(base, k *corpus.Kernel) []int {
	const minorsPerMajor = 20 // 3.19, 4.20, 5.19 and 6.19 were the last of theirs
	a, b := base.Version, k.Version
	if a.Series() != b.Series() {
		apart := (a.Major-b.Major)*minorsPerMajor + a.Minor - b.Minor
		return []int{1, max(apart, -apart), apart}
	}
	return []int{0, max(a.Patch-b.Patch, b.Patch-a.Patch), -commonPrefix(base.Release, k.Release)}
}

// History is what a set of kernels has of one target.
type History struct {
	Target symbol.Target
	// Lines arrange the states.
	Lines []Line
	// States has one entry for each kernel of the set, in the set's order.
	States []State
	// Shapes are the distinct layouts, in the order in which the lines first have them.
	Shapes []Shape
	// Families start with the main line; the others are its namesakes.
	Families []Family
	// Steps are the comparisons that found something: along each line, then across lines.
	Steps []Step
}

// Step is what changed from one kernel to another.
type Step struct {
	Axis     Axis
	From, To *corpus.Kernel
	Changes  []Change
	// Pairs say which definition was compared with which, and divide the changes among them.
	Pairs []Pair
}

// History follows a target along the axes. Each version is compared with the
// last one before it for which the answer is known.
func (a *Axes) History(target symbol.Target) (*History, error) {
	t := tracker{set: a.set, target: target, builds: a.builds}
	h := &History{Target: target, Lines: a.Lines, States: make([]State, len(a.set.Kernels))}
	for i, k := range a.set.Kernels {
		var err error
		if h.States[i], err = t.stateOf(k); err != nil {
			return nil, err
		}
	}
	t.findShapes(h)
	kin := newKindred(len(h.Shapes))
	for _, c := range a.comparisons(h.States) {
		pairs, err := t.between(c.from, c.to)
		if err != nil {
			return nil, err
		}
		for i, p := range pairs {
			if p.Old.Definition != nil && p.New.Definition != nil {
				kin.join(h.Shapes, p.Old.Shape, p.New.Shape)
			}
			if c.bridge {
				pairs[i].Changes = slices.DeleteFunc(slices.Clone(p.Changes), func(change Change) bool { return !t.needsType(change) })
			}
		}
		if changes := changesOf(pairs); len(changes) > 0 {
			h.Steps = append(h.Steps, Step{c.axis, c.from.Kernel, c.to.Kernel, changes, pairs})
		}
	}
	kin.families(h)
	return h, nil
}

type statePair struct {
	axis     Axis
	from, to *State
	// bridge marks a pair that is compared only for what the kernels between them did not give.
	bridge bool
}

// needsType reports whether a change is of the sort that [State.Untyped] hides.
func (t *tracker) needsType(c Change) bool {
	if t.target.Kind == symbol.Tracepoint || t.target.Kind == symbol.Var {
		return c.Kind == Size || FieldAdded <= c.Kind && c.Kind <= FieldOffset
	}
	return c.Kind >= ParamAdded
}

func (a *Axes) comparisons(states []State) []statePair {
	var pairs []statePair
	known := func(i int) bool { return states[i].Status != corpus.Unknown }
	for _, line := range a.Lines {
		axis := Arch
		if line.Arch == a.Lines[0].Arch {
			axis = Flavour
		}
		var last, lastTyped *State
		for _, i := range line.Kernels {
			if !known(i) {
				continue
			}
			s := &states[i]
			along := Version
			if last != nil && versioned(last.Kernel) != versioned(s.Kernel) {
				along = Unplaced
			}
			if last != nil {
				pairs = append(pairs, statePair{along, last, s, false})
			}
			if s.Untyped() == "" {
				if lastTyped != last && lastTyped != nil && lastTyped.Status == corpus.Present && s.Status == corpus.Present {
					pairs = append(pairs, statePair{along, lastTyped, s, true})
				}
				lastTyped = s
			}
			if at := slices.IndexFunc(a.against[i], known); at >= 0 {
				pairs = append(pairs, statePair{axis, &states[a.against[i][at]], s, false})
			}
			last = s
		}
	}
	slices.SortStableFunc(pairs, func(x, y statePair) int { return cmp.Compare(x.axis, y.axis) })
	return pairs
}

// Count is the number of kernels that give this answer.
func (h *History) Count(status corpus.Status) int {
	n := 0
	for i := range h.States {
		if h.States[i].Status == status {
			n++
		}
	}
	return n
}

// Transitions groups the steps that have the same axis and the same changes,
// so that a report can give those changes once.
func (h *History) Transitions() [][]Step {
	type list struct {
		first  *Change
		length int
	}
	type group struct {
		axis    Axis
		changes uint64
	}
	var groups [][]Step
	hashes, at := map[list]uint64{}, map[group]int{}
	for _, step := range h.Steps {
		shared := list{&step.Changes[0], len(step.Changes)}
		if _, ok := hashes[shared]; !ok {
			hashes[shared] = hashChanges(step.Changes)
		}
		key := group{step.Axis, hashes[shared]}
		if _, ok := at[key]; !ok {
			at[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[at[key]] = append(groups[at[key]], step)
	}
	return groups
}

func hashChanges(changes []Change) uint64 {
	var b []byte
	for i := range changes {
		c := &changes[i]
		b = append(b, byte(c.Kind), byte(c.Impact))
		for _, text := range [...]string{c.Path, c.Old, c.New, c.Namesake, c.Note} {
			b = append(append(b, text...), 0)
		}
	}
	return xxhash.Sum64(b)
}
