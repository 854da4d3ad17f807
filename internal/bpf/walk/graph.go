package walk

import (
	"github.com/cilium/ebpf/asm"

	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
)

// Graph is the control flow of an object's functions. It is read-only.
type Graph struct {
	object *bpfobj.Object
	// meets marks the instructions at which paths may come together.
	meets bitset
	// finished numbers instructions in postorder: outside loops, each has a
	// greater number than those that it leads to.
	finished []int32
	loops    map[*bpfobj.Func]int
}

// NewGraph prepares an object for walking.
func NewGraph(o *bpfobj.Object) *Graph {
	g := &Graph{object: o, meets: newBitset(len(o.Code)), finished: make([]int32, len(o.Code)), loops: map[*bpfobj.Func]int{}}
	for _, f := range o.Funcs {
		g.order(f)
	}
	return g
}

// Loop returns an instruction that closes a loop in a function.
func (g *Graph) Loop(f *bpfobj.Func) (at int, ok bool) {
	at, ok = g.loops[f]
	return at, ok
}

// successor returns the first or the second instruction that another leads to.
func (g *Graph) successor(f *bpfobj.Func, at int, second bool) (int, bool) {
	in := g.object.Code[at]
	if !second {
		return in.Branch(at)
	}
	stops := in.Jump() && (in.JumpOp() == asm.Ja || in.JumpOp() == asm.Exit)
	return at + 1, !stops && at+1 < f.End
}

// order searches a function depth first.
func (g *Graph) order(f *bpfobj.Func) {
	const open = -1
	type visit struct{ at, tried int }
	var count int32
	g.finished[f.Start] = open
	for path := []visit{{at: f.Start}}; len(path) > 0; {
		top := &path[len(path)-1]
		if top.tried == 2 {
			count++
			g.finished[top.at], path = count, path[:len(path)-1]
			continue
		}
		top.tried++
		next, ok := g.successor(f, top.at, top.tried == 2)
		switch {
		case !ok:
		case g.finished[next] == 0:
			g.finished[next], path = open, append(path, visit{at: next})
		case g.finished[next] == open:
			g.loops[f] = top.at
			fallthrough
		default:
			g.meets.add(next)
		}
	}
}
