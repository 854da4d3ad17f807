package reach

import (
	"cmp"
	"slices"
)

// kind says what is known of a value, and what its fields mean.
type kind uint8

const (
	unknown    kind = iota
	constant        // n; ref is 1 + an extern that has no address, if n stands for that, or 0
	nonZero         // an address that is not followed
	offset          // the result of the relocation at site, plus n
	field           // some address plus that
	context         // the program's context, plus the offset from site if there is one, plus n
	loaded          // what access ref read, plus n
	stack           // the stack address n
	looseStack      // perhaps a stack address, no lower than n
	data            // read-only section ref, plus n
	kconfig         // extern ref, plus n
	function        // function ref
	table           // map ref
)

// value is what a register or a stack cell holds. The zero value is unknown.
type value struct {
	n int64
	// ref is a position in a slice that the kind names.
	ref int32
	// site is 1 + the position of an instruction, or 0.
	site int32
	// doubt is 1 + the position among the questions asked of an open input
	// that would decide this value, or 0.
	doubt int32
	kind  kind
}

func number(n int64) value { return value{kind: constant, n: n} }

func (v value) zero() bool { return v.kind == constant && v.n == 0 }

func (v value) onStack() bool { return v.kind == stack || v.kind == looseStack }

// frameSize is how far apart the stack frames are put. The frame at depth d
// lies below the address -d*frameSize.
const frameSize = 1 << 16

// anywhere is below every stack address.
const anywhere = -(maxDepth + 1) * frameSize

func frameTop(address int64) int64 { return (address + 1) / frameSize * frameSize }

// join is what is known of a value that is a on one path and b on another.
// doubt is for a difference that an open input may cause.
func join(a, b value, doubt int32) value {
	switch {
	case a == b:
		return a
	case a.kind == constant && b.kind == constant && a.n == b.n:
		return number(a.n)
	case a.onStack() && b.onStack():
		if frameTop(a.n) != frameTop(b.n) || a.kind == looseStack && b.n < a.n {
			return value{kind: looseStack, n: anywhere}
		}
		return value{kind: looseStack, n: min(a.n, b.n)}
	case a.onStack():
		return value{kind: looseStack, n: a.n}
	case b.onStack():
		return value{kind: looseStack, n: b.n}
	case a.kind == unknown:
		return value{doubt: cmp.Or(a.doubt, b.doubt)}
	case b.kind == unknown:
		return b
	}
	return value{doubt: doubt}
}

// cell is a part of the stack of which something is known.
type cell struct {
	at, size int32
	value
}

const (
	lastArgument = 5
	framePointer = 10
)

// state is what is known at an instruction.
type state struct {
	regs [12]value
	// cells are in order and do not overlap. Unless owned, they must be copied before a change.
	cells   []cell
	owned   bool
	assumed *Assumption
}

// fork returns a copy that may change apart from s.
func (s *state) fork() state {
	s.owned = false
	return *s
}

// within returns the range of cells that overlap the bytes from start to end.
func (s *state) within(start, end int64) (from, to int) {
	from, _ = slices.BinarySearchFunc(s.cells, start, func(c cell, at int64) int {
		return cmp.Compare(int64(c.at+c.size)-1, at)
	})
	for to = from; to < len(s.cells) && int64(s.cells[to].at) < end; {
		to++
	}
	return from, to
}

// write puts a value in size bytes of the stack.
func (s *state) write(at, size int64, v value) {
	from, to := s.within(at, at+size)
	keep := v != value{} && size <= 8 && at > anywhere && at < 0
	if from == to && !keep {
		return
	}
	if !s.owned {
		s.cells, s.owned = append(make([]cell, 0, len(s.cells)+4), s.cells...), true
	}
	if keep {
		s.cells = slices.Replace(s.cells, from, to, cell{int32(at), int32(size), v})
	} else {
		s.cells = slices.Delete(s.cells, from, to)
	}
}

// extent is the bytes that can be reached through a stack address: up to the top of its frame.
func extent(address value) (start, end int64) {
	if address.n <= anywhere {
		return anywhere, 0
	}
	return address.n, frameTop(address.n)
}

// forget drops whatever a write of unknown size through an address could change.
func (s *state) forget(address value) {
	if address.onStack() {
		start, end := extent(address)
		s.write(start, end-start, value{})
	}
}

// absorb makes s hold for other's paths too, and reports whether that changed it.
func (s *state) absorb(other *state, doubt int32) bool {
	changed := false
	for i, v := range s.regs {
		s.regs[i] = join(v, other.regs[i], doubt)
		changed = changed || s.regs[i] != v
	}
	if slices.Equal(s.cells, other.cells) {
		return changed
	}
	cells := joinCells(s.cells, other.cells, doubt)
	changed = changed || !slices.Equal(cells, s.cells)
	s.cells, s.owned = cells, false
	return changed
}

func joinCells(a, b []cell, doubt int32) []cell {
	joined := make([]cell, 0, len(a))
	for len(a) > 0 || len(b) > 0 {
		var c cell
		switch {
		case len(a) > 0 && len(b) > 0 && a[0].at == b[0].at && a[0].size == b[0].size:
			c = cell{a[0].at, a[0].size, join(a[0].value, b[0].value, doubt)}
			a, b = a[1:], b[1:]
		case len(b) == 0 || len(a) > 0 && a[0].at <= b[0].at:
			c, a = cell{a[0].at, a[0].size, join(a[0].value, value{}, doubt)}, a[1:]
		default:
			c, b = cell{b[0].at, b[0].size, join(value{}, b[0].value, doubt)}, b[1:]
		}
		if n := len(joined); c.value != (value{}) && (n == 0 || joined[n-1].at+joined[n-1].size <= c.at) {
			joined = append(joined, c)
		}
	}
	return joined
}
