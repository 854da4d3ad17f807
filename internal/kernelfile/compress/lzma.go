package compress

import "errors"

// This is a decoder of LZMA2, the compression inside xz. It is our own for two
// reasons: no Go library has the filters of arm64 and riscv kernels, and a
// package of 4,000 modules spends most of its time here. It decodes a whole
// chunk at a time, straight into the output, which is also the dictionary.

const (
	maxPacked = 1 << 16 // bytes of one chunk

	states     = 12
	literalEnd = 7 // the states before it follow a literal
	posStates  = 16
	minMatch   = 2
)

// The positions of the probabilities.
const (
	lengthChoice  = 0
	lengthChoice2 = 1
	lengthLow     = 2
	lengthMid     = lengthLow + posStates*8
	lengthHigh    = lengthMid + posStates*8
	lengthSize    = lengthHigh + 256

	isMatch     = 0
	isRep       = isMatch + states*posStates
	isRep0      = isRep + states
	isRep1      = isRep0 + states
	isRep2      = isRep1 + states
	isRep0Long  = isRep2 + states
	distSlot    = isRep0Long + states*posStates
	distSpecial = distSlot + 4*64
	distAlign   = distSpecial + 128
	matchLength = distAlign + 16
	repLength   = matchLength + lengthSize
	literals    = repLength + lengthSize
	literalSize = 0x300

	// probMask covers the 16 sets of literals that LZMA2 allows. Masking an
	// index spares the check of its bounds.
	probMask = 1<<14 - 1
)

var errCorrupt = errors.New("invalid compressed bytes")

// lzma is the state that lasts from chunk to chunk.
type lzma struct {
	probs [probMask + 1]uint16
	in    [maxPacked]byte

	lc, lpMask, pbMask uint32
	state              uint32
	rep                [4]uint32 // recent distances, less one
}

func (z *lzma) setProperties(b byte) error {
	lc, lp, pb := b%9, b/9%5, b/45
	if pb > 4 || lc+lp > 4 {
		return errCorrupt
	}
	z.lc, z.lpMask, z.pbMask = uint32(lc), 1<<lp-1, 1<<pb-1
	return nil
}

func (z *lzma) resetState() {
	z.state, z.rep = 0, [4]uint32{}
	used := z.probs[:literals+literalSize*(z.lpMask+1)<<z.lc]
	for i := range used {
		used[i] = 1024
	}
}

func (z *lzma) prob(i uint32) *uint16 { return &z.probs[i&probMask] }

// coder is a range decoder. It is passed by value, and its methods are small
// enough to inline, so that it lives in registers.
type coder struct {
	span, code uint32
	at         uint32 // may run past the chunk, which its end then shows
}

func (c coder) fill(z *lzma) coder {
	if c.span < 1<<24 {
		return coder{c.span << 8, c.code<<8 | uint32(z.in[uint16(c.at)]), c.at + 1}
	}
	return c
}

// flag decodes a bit on which the caller will branch.
func (c coder) flag(p *uint16) (coder, bool) {
	bound := c.span >> 11 * uint32(*p)
	if c.code < bound {
		*p += (2048 - *p) >> 5
		return coder{bound, c.code, c.at}, false
	}
	*p -= *p >> 5
	return coder{c.span - bound, c.code - bound, c.at}, true
}

// split decodes a bit without branching, as all ones or all zeros: the bits of
// a number are too random to predict.
func (c coder) split(prob uint32) (coder, uint32) {
	bound := c.span >> 11 * prob
	one := ^uint32((uint64(c.code) - uint64(bound)) >> 32)
	return coder{bound + (c.span-2*bound)&one, c.code - bound&one, c.at}, one
}

// adapt moves a probability towards the bit that split gave.
func adapt(prob, one uint32) uint16 {
	return uint16(int32(prob) - int32(prob-2017&^one)>>5)
}

// tree decodes a number below limit, highest bit first. It fetches both of the
// next probabilities before it knows which it needs.
func (z *lzma) tree(c coder, base, limit uint32) (coder, uint32) {
	n, prob := uint32(1), uint32(*z.prob(base + 1))
	for n < limit {
		var one uint32
		ifZero, ifOne := uint32(*z.prob(base + 2*n)), uint32(*z.prob(base + 2*n + 1))
		c, one = c.fill(z).split(prob)
		*z.prob(base + n) = adapt(prob, one)
		n, prob = 2*n-one, ifZero^(ifZero^ifOne)&one
	}
	return c, n - limit
}

// reverseTree decodes so many bits, lowest first.
func (z *lzma) reverseTree(c coder, base, bits uint32) (coder, uint32) {
	n, value := uint32(1), uint32(0)
	for i := range bits {
		var one uint32
		p := z.prob(base + n)
		c, one = c.fill(z).split(uint32(*p))
		*p = adapt(uint32(*p), one)
		n, value = 2*n-one, value|one&(1<<(i&31))
	}
	return c, value
}

// matchedLiteral decodes a byte in the light of the one that the last match
// would have gone on with, for as long as their bits agree.
func (z *lzma) matchedLiteral(c coder, base, expected uint32) (coder, uint32) {
	n, agree := uint32(1), uint32(0x100)
	for n < 0x100 {
		var one uint32
		expected <<= 1
		bit := expected & agree
		p := z.prob(base + agree + bit + n)
		c, one = c.fill(z).split(uint32(*p))
		*p = adapt(uint32(*p), one)
		n, agree = 2*n-one, agree&^(bit^one)
	}
	return c, n
}

func (z *lzma) distance(c coder, length uint32) (coder, uint32) {
	c, slot := z.tree(c, distSlot+min(length-minMatch, 3)*64, 64)
	if slot < 4 {
		return c, slot
	}
	bits := slot>>1 - 1
	dist := 2 | slot&1
	if slot < 14 {
		c, low := z.reverseTree(c, distSpecial+dist<<bits-slot, bits)
		return c, dist<<bits + low
	}
	for range bits - 4 {
		c = c.fill(z)
		c.span >>= 1
		zero := uint32(int32(c.code-c.span) >> 31)
		c.code -= c.span &^ zero
		dist = dist<<1 + zero + 1
	}
	c, low := z.reverseTree(c, distAlign, 4)
	return c, dist<<4 + low
}

var afterLiteral = [16]uint8{0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 4, 5}

// after picks the next state by whether the last symbol was a literal.
func (z *lzma) after(literal, match uint32) {
	if z.state >= literalEnd {
		literal = match
	}
	z.state = literal
}

// decode fills out[pos:] from the first packed bytes of z.in. out[:pos] is the
// dictionary, and must start a multiple of 16 bytes after its last reset.
func (z *lzma) decode(out []byte, pos int, packed uint32) error {
	if packed < 5 || z.in[0] != 0 {
		return errCorrupt
	}
	c := coder{span: 1<<32 - 1, code: uint32(z.in[1])<<24 | uint32(z.in[2])<<16 | uint32(z.in[3])<<8 | uint32(z.in[4]), at: 5}
	for pos < len(out) {
		var set bool
		var n uint32
		posState := uint32(pos) & z.pbMask
		if c, set = c.fill(z).flag(z.prob(isMatch + z.state*posStates + posState)); !set {
			var previous uint32
			if pos > 0 {
				previous = uint32(out[pos-1])
			}
			base := literals + literalSize*((uint32(pos)&z.lpMask)<<(z.lc&7)+previous<<(z.lc&7)>>8)
			switch {
			case z.state < literalEnd:
				c, n = z.tree(c, base, 0x100)
			case uint64(z.rep[0]) < uint64(pos):
				c, n = z.matchedLiteral(c, base, uint32(out[pos-1-int(z.rep[0])]))
			default:
				return errCorrupt
			}
			out[pos] = byte(n)
			pos++
			z.state = uint32(afterLiteral[z.state&15])
			continue
		}
		c, n = z.match(c, posState)
		if uint64(z.rep[0]) >= uint64(pos) || int(n) > len(out)-pos {
			return errCorrupt
		}
		repeat(out, pos, int(z.rep[0])+1, int(n))
		pos += int(n)
	}
	if c = c.fill(z); c.at != packed || c.code != 0 {
		return errCorrupt
	}
	return nil
}

// match decodes a match's length, and puts its distance in z.rep[0].
func (z *lzma) match(c coder, posState uint32) (_ coder, length uint32) {
	var repeated, set bool
	lengths := uint32(repLength)
	if c, repeated = c.fill(z).flag(z.prob(isRep + z.state)); !repeated {
		lengths = matchLength
	} else if c, set = c.fill(z).flag(z.prob(isRep0 + z.state)); !set {
		if c, set = c.fill(z).flag(z.prob(isRep0Long + z.state*posStates + posState)); !set {
			z.after(9, 11)
			return c, 1
		}
	} else if c, set = c.fill(z).flag(z.prob(isRep1 + z.state)); !set {
		z.rep[0], z.rep[1] = z.rep[1], z.rep[0]
	} else if c, set = c.fill(z).flag(z.prob(isRep2 + z.state)); !set {
		z.rep[0], z.rep[1], z.rep[2] = z.rep[2], z.rep[0], z.rep[1]
	} else {
		z.rep[0], z.rep[1], z.rep[2], z.rep[3] = z.rep[3], z.rep[0], z.rep[1], z.rep[2]
	}

	if c, set = c.fill(z).flag(z.prob(lengths + lengthChoice)); !set {
		c, length = z.tree(c, lengths+lengthLow+posState*8, 8)
	} else if c, set = c.fill(z).flag(z.prob(lengths + lengthChoice2)); !set {
		c, length = z.tree(c, lengths+lengthMid+posState*8, 8)
		length += 8
	} else {
		c, length = z.tree(c, lengths+lengthHigh, 256)
		length += 16
	}
	length += minMatch

	if repeated {
		z.after(8, 11)
		return c, length
	}
	z.after(7, 10)
	z.rep[1], z.rep[2], z.rep[3] = z.rep[0], z.rep[1], z.rep[2]
	c, z.rep[0] = z.distance(c, length)
	return c, length
}

// repeat copies length bytes to out[pos:] from dist bytes back. It may spoil
// some of the bytes after them.
func repeat(out []byte, pos, dist, length int) {
	const stride = 16
	from, end := pos-dist, pos+length
	if dist >= stride && end+stride <= len(out) {
		for ; pos < end; pos, from = pos+stride, from+stride {
			*(*[stride]byte)(out[pos:]) = *(*[stride]byte)(out[from:])
		}
		return
	}
	for pos < end { // each round doubles what there is to copy from
		pos += copy(out[pos:end], out[from:pos])
	}
}
