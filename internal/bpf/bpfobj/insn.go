package bpfobj

import (
	"encoding/binary"

	"github.com/cilium/ebpf/asm"
)

const insnSize = 8

// Insn is one instruction slot. A wide load keeps its whole constant in its
// first slot, and its second slot is zero.
type Insn struct {
	Op       uint8
	Dst, Src uint8
	// Ref says what Target is a position in.
	Ref    Ref
	Off    int16
	Target int32
	// Relo is 1 + a position in [Object.Relos], or 0.
	Relo int32
	// Imm is sign-extended. With [RefData] it is the offset in the section.
	Imm int64
}

// Ref is the kind of thing that an instruction refers to.
type Ref uint8

// The kinds of reference, each named for a slice of [Object].
const (
	RefNone Ref = iota
	RefFunc
	RefMap
	RefData
	RefExtern
	// RefOther is an address in a section that is none of these.
	RefOther
)

// The operations of an atomic instruction, besides the arithmetic ones.
const (
	AtomicFetch  = 0x01
	LoadAcquire  = 0x100
	StoreRelease = 0x110
)

const (
	opLoadWide = uint8(asm.LdClass) | uint8(asm.ImmMode) | uint8(asm.DWord)
	opCall     = uint8(asm.JumpClass) | uint8(asm.Call)
	pseudoCall = uint8(asm.PseudoCall)
)

// Class is the instruction's class. RFC 9669 defines the encoding.
func (in Insn) Class() asm.Class { return asm.Class(in.Op & 0x07) }

// ALUOp is the operation of an arithmetic instruction, whatever Off adds to it.
func (in Insn) ALUOp() asm.ALUOp { return asm.ALUOp(in.Op & 0xf0) }

// JumpOp is the kind of a jump.
func (in Insn) JumpOp() asm.JumpOp { return asm.JumpOp(in.Op & 0xf0) }

// Mode is the mode of a load or store.
func (in Insn) Mode() asm.Mode { return asm.Mode(in.Op & 0xe0) }

// UsesSrc reports whether the second operand is a register and not Imm.
func (in Insn) UsesSrc() bool { return in.Op&0x08 != 0 }

// Size is how many bytes a load or store moves.
func (in Insn) Size() int { return [...]int{4, 2, 1, 8}[in.Op>>3&3] }

// Wide reports whether the instruction takes two slots.
func (in Insn) Wide() bool { return in.Op == opLoadWide }

// Memory reports whether the instruction loads or stores at an offset from a register.
func (in Insn) Memory() bool { return in.Class() >= asm.LdXClass && in.Class() <= asm.StXClass }

// Jump reports whether the instruction is a jump, a call or an exit.
func (in Insn) Jump() bool { return in.Class() == asm.JumpClass || in.Class() == asm.Jump32Class }

// Calls reports whether the instruction calls a helper, a function or a kfunc.
func (in Insn) Calls() bool { return in.Op == opCall }

// CallsRegister reports whether the instruction calls the address in a register.
func (in Insn) CallsRegister() bool { return in.Op == opCall|0x08 }

// Helper reports whether the instruction calls the helper numbered Imm.
func (in Insn) Helper() bool { return in.Calls() && in.Src == 0 && in.Ref == RefNone }

// Branch returns where a jump at a position leads. It reports false for any
// other instruction, and for a jump through a register.
func (in Insn) Branch(at int) (int, bool) {
	switch op := in.JumpOp(); {
	case !in.Jump(), op == asm.Call, op == asm.Exit, op == asm.Ja && in.UsesSrc():
		return 0, false
	case op == asm.Ja && in.Class() == asm.Jump32Class:
		return at + 1 + int(in.Imm), true
	}
	return at + 1 + int(in.Off), true
}

func appendInsns(code []Insn, data []byte, order binary.ByteOrder) []Insn {
	for ; len(data) >= insnSize; data = data[insnSize:] {
		in := Insn{
			Op: data[0], Dst: data[1] & 0xf, Src: data[1] >> 4,
			Off: int16(order.Uint16(data[2:])), Imm: int64(int32(order.Uint32(data[4:]))),
		}
		if order == binary.BigEndian {
			in.Dst, in.Src = in.Src, in.Dst
		}
		if !in.Wide() || len(data) < 2*insnSize {
			code = append(code, in)
			continue
		}
		data = data[insnSize:]
		in.Imm = int64(uint32(in.Imm)) | int64(order.Uint32(data[4:]))<<32
		code = append(code, in, Insn{})
	}
	return code
}
