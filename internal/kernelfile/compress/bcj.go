package compress

import "encoding/binary"

// Before compressing machine code, xz turns the relative targets of calls into
// absolute ones, which repeat. These filters turn them back. Each is given a
// whole block, and the position that its first byte was taken to have.

// codeFilters are by the ids that xz gives them.
var codeFilters = map[uint64]func(code []byte, position uint32){
	4:  unfilterX86,
	5:  eachWord(binary.BigEndian, unfilterPowerPC),
	7:  eachWord(binary.LittleEndian, unfilterARM),
	8:  unfilterThumb,
	10: eachWord(binary.LittleEndian, unfilterARM64),
	11: unfilterRISCV,
}

func eachWord(order binary.ByteOrder, convert func(word, pc uint32) uint32) func([]byte, uint32) {
	return func(code []byte, pc uint32) {
		for ; len(code) >= 4; code, pc = code[4:], pc+4 {
			order.PutUint32(code, convert(order.Uint32(code), pc))
		}
	}
}

// rebase subtracts from the bits of a word that are in field.
func rebase(word, field, by uint32) uint32 { return word&^field | (word&field-by)&field }

func unfilterPowerPC(word, pc uint32) uint32 {
	if word&0xfc000003 == 0x48000001 { // bl
		return rebase(word, 0x03fffffc, pc)
	}
	return word
}

func unfilterARM(word, pc uint32) uint32 {
	if word>>24 == 0xeb { // bl
		return rebase(word, 0x00ffffff, (pc+8)>>2)
	}
	return word
}

func unfilterARM64(word, pc uint32) uint32 {
	if word>>26 == 0x25 { // bl
		return rebase(word, 0x03ffffff, pc>>2)
	}
	// adrp, but only within 512 MiB: an 18-bit count of pages.
	pages := int32(word>>29&3|word>>3&0x1ffffc) << 11 >> 11
	if word&0x9f000000 != 0x90000000 || pages != pages<<14>>14 {
		return word
	}
	target := uint32((pages - int32(pc>>12)) << 14 >> 14)
	return word&0x9000001f | target&3<<29 | target&0x1ffffc<<3
}

func unfilterThumb(code []byte, position uint32) {
	le := binary.LittleEndian
	for i := 0; i+4 <= len(code); i += 2 {
		high, low := uint32(le.Uint16(code[i:])), uint32(le.Uint16(code[i+2:]))
		if high>>11 != 0x1e || low>>11 != 0x1f { // the two halves of bl
			continue
		}
		target := (high&0x7ff<<11 | low&0x7ff) - (position+uint32(i)+4)>>1
		le.PutUint16(code[i:], uint16(0xf000|target>>11&0x7ff))
		le.PutUint16(code[i+2:], uint16(0xf800|target&0x7ff))
		i += 2
	}
}

// unfilterX86 converts each call or jmp whose target's top byte is 00 or ff.
// Instructions have no alignment, so it remembers which of the last three bytes
// looked like such an opcode too, and holds back where they would overlap.
func unfilterX86(code []byte, position uint32) {
	near := func(top byte) bool { return top == 0 || top == 0xff }
	passed, last := uint(0), -4 // bit n: the byte n+1 back was an opcode that was left alone
	for i := 0; i+5 <= len(code); i++ {
		if code[i]&0xfe != 0xe8 {
			continue
		}
		passed, last = passed<<min(i-last-1, 3)&7, i
		back := int(passed >> 1) // the number of its bit, if only one is set
		overlaps := passed != 0 && (passed&(passed-1) != 0 || near(code[i+3-back]))
		if overlaps || !near(code[i+4]) {
			passed = passed<<1 | 1
			continue
		}
		pc := position + uint32(i) + 5
		target := binary.LittleEndian.Uint32(code[i+1:]) - pc
		if shift := 16 - 8*back; passed != 0 && near(byte(target>>shift)) {
			target = (target ^ (1<<(shift+8) - 1)) - pc
		}
		binary.LittleEndian.PutUint32(code[i+1:], uint32(int32(target)<<7>>7))
		i += 4
	}
}

func unfilterRISCV(code []byte, position uint32) {
	const jal, auipc = 0xef, 0x17
	le := binary.LittleEndian
	for i := 0; i+8 <= len(code); i += 2 {
		word, pc := le.Uint32(code[i:]), position+uint32(i)
		switch {
		case word&0xdff == jal: // linking through ra or t0; the target is stored highest byte first
			to := (word>>12&0xf<<17 | word>>16&0xff<<9 | word>>24<<1) - pc
			le.PutUint32(code[i:], word&0xfff|to&0xff000|to>>11&1<<20|to>>1&0x3ff<<21|to>>20&1<<31)
			i += 2
		case word&0x7f == auipc:
			i += unfilterAUIPC(code[i:], pc) - 2
		}
	}
}

// unfilterAUIPC handles an auipc and the instruction that uses its register,
// and returns how many bytes to move on. A converted pair is marked by the
// register x2; a pair that looked so by chance was swapped with the plain form.
func unfilterAUIPC(code []byte, pc uint32) int {
	const auipc, marked = 0x17, 0x17 | 2<<7
	le := binary.LittleEndian
	first, second := le.Uint32(code), le.Uint32(code[4:])
	if register := first >> 7 & 31; register&^2 != 0 {
		if second&3 != 3 || second>>15&31 != register {
			return 6
		}
		first, second = marked|second<<12, first&^0xfff+second>>20
	} else {
		if register = first >> 27; first&0x3fff != marked|3<<12 || register&^2 == 0 {
			return 4
		}
		to := binary.BigEndian.Uint32(code[4:]) - pc
		first, second = auipc|register<<7|(to+0x800)&^0xfff, first>>12|to<<20
	}
	le.PutUint32(code, first)
	le.PutUint32(code[4:], second)
	return 8
}
