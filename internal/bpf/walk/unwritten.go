package walk

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
)

// Unwritten is an instruction that reads, or has a helper read, a byte of the stack that no path to it has written.
type Unwritten struct {
	At int
	// Offset counts from the frame pointer.
	Offset int64
	// Beyond says that the byte lies in a deeper slot of 8 bytes than any that is written.
	Beyond bool
}

// stackSize is how many bytes of a frame a program may use.
const stackSize = 512

// span is the addresses of the stack from start up to end.
type span struct{ start, end int64 }

// stackBytes has a bit for each byte of each frame, the deepest byte first. Calls at one depth share a frame.
type stackBytes [maxDepth + 1][stackSize / 64]uint64

// locate gives the frame of a span and its bits there, which are none if it lies outside.
func (s span) locate() (frame, from, to int64) {
	top := frameTop(s.start)
	if s.start >= 0 || s.start <= anywhere {
		return 0, 0, 0
	}
	return -top / frameSize, max(s.start-top+stackSize, 0), min(s.end-top+stackSize, stackSize)
}

func (b *stackBytes) add(s span) {
	frame, from, to := s.locate()
	for ; from < to; from = from&^63 + 64 {
		b[frame][from/64] |= ^uint64(0) >> (64 - min(to-from, 64)) << (from % 64)
	}
}

// lacks finds the first byte of a span that is not in the set.
func (b *stackBytes) lacks(s span) (u Unwritten, found bool) {
	frame, from, to := s.locate()
	for words := b[frame][:]; from < to; from++ {
		if word := words[from/64]; word>>(from%64)&1 == 0 {
			deeper := word<<(63-(from|7)%64) != 0 || slices.ContainsFunc(words[:from/64], func(w uint64) bool { return w != 0 })
			return Unwritten{Offset: from - stackSize, Beyond: !deeper}, true
		}
	}
	return Unwritten{}, false
}

// mayWrite notes a write through what may be an address of the stack.
func (m *machine) mayWrite(address, size value) {
	if address.region == stack && size.isNumber() {
		m.written.add(span{address.n, address.n + int64(uint32(size.n))})
	} else if address.onStack() {
		m.escapes(address)
	}
}

// escapes takes the whole frame for written if the walk may lose sight of an address in it.
func (m *machine) escapes(address value) {
	if !address.onStack() {
		return
	}
	for top := int64(0); top > anywhere; top -= frameSize {
		if address.n <= anywhere || top == frameTop(address.n) {
			m.written.add(span{top - stackSize, top})
		}
	}
}

func (m *machine) reads(at int, address, size value) {
	if address.region != stack || !size.isNumber() {
		return
	}
	if u, lacks := m.written.lacks(span{address.n, address.n + int64(uint32(size.n))}); lacks && !m.readsUnwritten.has(at) {
		m.readsUnwritten.add(at)
		u.At = at
		m.Unwritten = append(m.Unwritten, u)
	}
}

// handToGlobal notes that a global function may read, and then write, all that its parameters point to.
func (m *machine) handToGlobal(at int, f *bpfobj.Func, args []value) {
	if f.Type != nil {
		args = args[:min(len(args), len(f.Type.Members))]
		for i, arg := range args {
			t := f.Type.Members[i].Type.Underlying()
			if t.Kind != btfscan.Pointer || arg.region != stack {
				continue
			}
			if t = t.Elem.Underlying(); t.Opaque && t.Name != "" {
				t = cmp.Or(m.object.Types.First(t.Kind, t.Name), t)
			}
			m.reads(at, arg, number(int64(t.Size)))
		}
	}
	for _, arg := range args {
		m.escapes(arg)
	}
}

// handOver notes what a helper or a kfunc does with the stack.
func (m *machine) handOver(at int, helper asm.BuiltinFunc, args []value) {
	switch helper {
	case asm.FnProbeRead, asm.FnProbeReadKernel, asm.FnProbeReadUser, asm.FnProbeReadStr, asm.FnProbeReadKernelStr, asm.FnProbeReadUserStr, asm.FnGetCurrentComm:
		m.mayWrite(args[0], args[1])
	case asm.FnMapLookupElem, asm.FnMapUpdateElem, asm.FnMapDeleteElem:
		for i := 1; i < min(len(args), 3) && args[0].region == table; i++ {
			m.reads(at, args[i], number(m.bufferSize(args, i)))
		}
	case asm.FnPerfEventOutput:
		m.reads(at, args[3], args[4])
	case asm.FnRingbufOutput:
		m.reads(at, args[1], args[2])
	default:
		for _, arg := range args {
			m.escapes(arg)
		}
	}
}
