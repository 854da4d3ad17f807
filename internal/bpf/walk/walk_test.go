package walk

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/cilium/ebpf/asm"

	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/core"
)

type insn = bpfobj.Insn

const (
	viaRegister = 0x08
	getRandom   = 7
)

var exit = insn{Op: uint8(asm.JumpClass) | uint8(asm.Exit)}

func move(dst uint8, n int64) insn {
	return insn{Op: uint8(asm.ALU64Class) | uint8(asm.Mov), Dst: dst, Imm: n}
}

// input moves the answer to a relocation into a register.
func input(dst uint8, index int32) insn {
	return insn{Op: uint8(asm.ALU64Class) | uint8(asm.Mov), Dst: dst, Relo: index + 1}
}

func skipIfZero(reg uint8, n int16) insn {
	return insn{Op: uint8(asm.JumpClass) | uint8(asm.JEq), Dst: reg, Off: n}
}

var callRandom = insn{Op: uint8(asm.JumpClass) | uint8(asm.Call), Imm: getRandom}

func callTo(f int) insn {
	return insn{Op: uint8(asm.JumpClass) | uint8(asm.Call), Src: 1, Ref: bpfobj.RefFunc, Target: int32(f)}
}

// walkerOf links functions, of which the first is the program. It has two relocations.
func walkerOf(funcs ...[]insn) *Walker {
	o := &bpfobj.Object{Order: binary.LittleEndian, Relos: []*core.Relo{{Kind: core.TypeSize}, {Kind: core.TypeSize}}}
	for _, code := range funcs {
		o.Funcs = append(o.Funcs, &bpfobj.Func{Start: len(o.Code), End: len(o.Code) + len(code)})
		o.Code = append(o.Code, code...)
	}
	return NewGraph(o).Walker(o.Funcs[0])
}

type answers [2]Answer

func (a answers) Answer(in Input) Answer { return a[in.Index] }

var bothOpen = answers{{Certainty: Open}, {Certainty: Open}}

func TestRunsAreSharedWhileTheInputsThatMatterAgree(t *testing.T) {
	w := walkerOf([]insn{input(1, 0), skipIfZero(1, 1), input(2, 1), exit})
	first := w.Walk(answers{{Known, 0}, {Known, 1}}, Quick)
	if first.Reached(2) || w.Walk(answers{{Known, 0}, {Known, 2}}, Quick) != first {
		t.Error("an input in dead code made a difference")
	}
	if !w.Walk(answers{{Known, 1}, {Known, 1}}, Quick).Reached(2) {
		t.Error("the guard made no difference")
	}
}

func TestAssumptionsEndWhereAllSidesMeet(t *testing.T) {
	run := walkerOf([]insn{
		input(6, 0), input(7, 1), move(8, 0),
		skipIfZero(6, 3), skipIfZero(7, 2), callRandom, move(8, 1),
		callRandom,
		skipIfZero(8, 1), callRandom, exit,
	}).Walk(bothOpen, Quick)
	if a := run.Assumed(5); a == nil || a.Input.Index != 1 || a.Before == nil || a.Before.Input.Index != 0 {
		t.Errorf("inside both branches: %+v", a)
	}
	if a := run.Assumed(7); a != nil {
		t.Errorf("after both branches: %+v", a)
	}
	if run.Assumed(9) == nil {
		t.Error("a flag that was set under an assumption counts as certain")
	}
}

func TestWalksGiveUpOnEndlessWork(t *testing.T) {
	// Each function calls the next ten times, with a pointer to a counter that it changes.
	var funcs [][]insn
	for i := range 12 {
		var code []insn
		for range 10 {
			code = append(code, insn{Op: uint8(asm.ALU64Class) | uint8(asm.Mov) | viaRegister, Dst: 1, Src: framePointer}, callTo(i+1))
		}
		funcs = append(funcs, append(code, exit))
	}
	for name, w := range map[string]*Walker{
		"a wide tree of calls": walkerOf(append(funcs, []insn{exit})...),
		"recursion":            walkerOf([]insn{callTo(0), exit}),
	} {
		if run := w.Walk(bothOpen, Quick); !run.Limited || !run.Reached(1) {
			t.Errorf("%s: limited is %v", name, run.Limited)
		}
	}
}

// randomFunc makes code that computes with r0 to r7, and holds stack addresses in r8 and r9.
func randomFunc(r *rand.Rand, callee int) []insn {
	const length = 36
	pick := func(from ...uint8) uint8 { return from[r.IntN(len(from))] }
	number := func() int64 { return []int64{0, 0, 1, 2, -1, 8, 32, 255, -1 << 31}[r.IntN(9)] }
	data := func() uint8 { return pick(0, 6, 7) }
	copyOf := func(dst, src uint8) insn {
		return insn{Op: uint8(asm.ALU64Class) | uint8(asm.Mov) | viaRegister, Dst: dst, Src: src}
	}
	code := []insn{copyOf(8, framePointer), copyOf(9, 1), move(0, number()), move(6, number()), input(7, 0)}
	if callee != 0 {
		code[1] = copyOf(9, framePointer)
	}
	for len(code) < length {
		memory := insn{Op: uint8(asm.MemMode) | pick(0, 8, 16, 24, 24), Off: int16(-8*(1+r.IntN(2)) + 4*r.IntN(2)*r.IntN(2)), Imm: number()}
		if memory.Size() == 8 {
			memory.Off &^= 7
		}
		switch r.IntN(12) {
		case 0:
			code = append(code, input(data(), r.Int32N(2)))
		case 1:
			code = append(code, callRandom)
		case 2, 3:
			op := pick(uint8(asm.Add), uint8(asm.Sub), uint8(asm.Mul), uint8(asm.Or), uint8(asm.And), uint8(asm.LSh), uint8(asm.RSh), uint8(asm.Xor), uint8(asm.Mov), uint8(asm.ArSh))
			code = append(code, insn{Op: op | pick(uint8(asm.ALUClass), uint8(asm.ALU64Class)) | pick(0, viaRegister), Dst: data(), Src: data(), Imm: number()})
		case 4, 5:
			memory.Op, memory.Dst, memory.Src = memory.Op|pick(uint8(asm.StClass), uint8(asm.StXClass)), pick(8, 9, framePointer), data()
			code = append(code, memory)
		case 6, 7:
			memory.Op, memory.Dst, memory.Src = memory.Op|uint8(asm.LdXClass), data(), pick(8, 9, framePointer)
			code = append(code, memory)
		case 8:
			code = append(code, []insn{copyOf(8, 9), copyOf(8, framePointer), {Op: uint8(asm.ALU64Class) | uint8(asm.Add), Dst: 8, Imm: -8}}[r.IntN(3)])
		case 9:
			if callee != 0 {
				code = append(code, copyOf(1, 8), callTo(callee))
			}
		default:
			op := pick(uint8(asm.JEq), uint8(asm.JNE), uint8(asm.JGT), uint8(asm.JGE), uint8(asm.JSet), uint8(asm.JSGT), uint8(asm.JLT), uint8(asm.JSLE))
			to := min(max(len(code)+r.IntN(10)-1, 5), length)
			code = append(code, insn{
				Op: op | pick(uint8(asm.JumpClass), uint8(asm.Jump32Class)) | pick(0, viaRegister), Dst: data(), Src: data(),
				Imm: number(), Off: int16(to - len(code) - 1),
			})
		}
	}
	for at, in := range code { // no jump may land between a call and its argument
		if to, ok := in.Branch(at); ok && to < len(code) && code[to].Ref == bpfobj.RefFunc {
			code[at].Off--
		}
	}
	return append(code, exit)
}

// processor runs code for real, after RFC 9669, with none of the interpreter's arithmetic.
type processor struct {
	*bpfobj.Object
	inputs  [2]uint64
	random  *rand.Rand
	memory  [1 << 14]byte
	fuel    int
	visited map[int]bool
}

func (p *processor) run(f *bpfobj.Func, argument, frame uint64) uint64 {
	regs := [11]uint64{1: argument, framePointer: frame}
	for at := f.Start; p.fuel > 0; at++ {
		p.fuel--
		p.visited[at] = true
		in := p.Code[at]
		operand := uint64(in.Imm)
		if in.Relo != 0 {
			operand = p.inputs[in.Relo-1]
		} else if in.Class() == asm.StXClass || !in.Memory() && in.UsesSrc() {
			operand = regs[in.Src]
		}
		var word [8]byte
		switch {
		case in == exit:
			return regs[0]
		case in.Helper():
			regs[0] = p.random.Uint64N(3)
		case in.Calls():
			regs[0] = p.run(p.Funcs[in.Target], regs[1], frame-4096)
		case in.Class() == asm.LdXClass:
			copy(word[:in.Size()], p.memory[regs[in.Src]+uint64(in.Off):])
			regs[in.Dst] = binary.LittleEndian.Uint64(word[:])
		case in.Memory():
			binary.LittleEndian.PutUint64(word[:], operand)
			copy(p.memory[regs[in.Dst]+uint64(in.Off):], word[:in.Size()])
		case in.Class() == asm.ALU64Class:
			regs[in.Dst] = operate[uint64, int64](in.Op&0xf0, regs[in.Dst], operand, 63)
		case in.Class() == asm.ALUClass:
			regs[in.Dst] = uint64(operate[uint32, int32](in.Op&0xf0, uint32(regs[in.Dst]), uint32(operand), 31))
		case in.Class() == asm.JumpClass && jumps[uint64, int64](in.Op&0xf0, regs[in.Dst], operand),
			in.Class() == asm.Jump32Class && jumps[uint32, int32](in.Op&0xf0, uint32(regs[in.Dst]), uint32(operand)):
			at += int(in.Off)
		}
	}
	return 0
}

func operate[U uint32 | uint64, S int32 | int64](op uint8, a, b, mask U) U {
	return [...]U{
		uint8(asm.Add): a + b, uint8(asm.Sub): a - b, uint8(asm.Mul): a * b, uint8(asm.Or): a | b, uint8(asm.And): a & b, uint8(asm.Xor): a ^ b,
		uint8(asm.LSh): a << (b & mask), uint8(asm.RSh): a >> (b & mask), uint8(asm.ArSh): U(S(a) >> (b & mask)), uint8(asm.Mov): b,
	}[op]
}

func jumps[U uint32 | uint64, S int32 | int64](op uint8, a, b U) bool {
	return [...]bool{
		uint8(asm.JEq): a == b, uint8(asm.JNE): a != b, uint8(asm.JGT): a > b, uint8(asm.JGE): a >= b, uint8(asm.JLT): a < b,
		uint8(asm.JSet): a&b != 0, uint8(asm.JSGT): S(a) > S(b), uint8(asm.JSLE): S(a) <= S(b),
	}[op]
}

func TestWhateverRunsIsReached(t *testing.T) {
	dead := 0
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 1))
		w := walkerOf(randomFunc(r, 1), randomFunc(r, 0))
		p := &processor{Object: w.graph.object, inputs: [2]uint64{r.Uint64N(3), r.Uint64N(3)}, random: r, visited: map[int]bool{}}
		for range 8 {
			p.fuel = 300
			p.run(w.program, 0, uint64(len(p.memory)))
		}
		known := answers{{Known, p.inputs[0]}, {Known, p.inputs[1]}}
		for at := range p.Code {
			if w.Reaches(known, at) != w.Walk(known, Thorough).Reached(at) {
				t.Fatalf("seed %d: a single path reaches instruction %d, which is dead", seed, at)
			}
		}
		for i, run := range []*Run{w.Walk(known, Quick), w.Walk(known, Thorough), w.Walk(bothOpen, Quick)} {
			for at := range p.Code {
				if p.visited[at] && !run.Reached(at) {
					t.Fatalf("seed %d: walk %d missed instruction %d", seed, i, at)
				}
				if !run.Reached(at) {
					dead++
				}
			}
		}
	}
	if dead < 5000 {
		t.Errorf("only %d instructions were found dead, so the test shows little", dead)
	}
}
