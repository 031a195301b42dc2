package kernel

import "math"

// A bfloat16 is the upper half of a float32. The routines here are for float32 alone, and keep a pair of bfloat16s
// in the bits of one element.

// roundBits rounds to the nearest bfloat16, ties to even, and keeps NaN.
func roundBits(x float32) uint32 {
	bits := math.Float32bits(x)
	if x != x {
		return (bits | 1<<22) &^ 0xffff
	}
	return (bits + 0x7fff + bits>>16&1) &^ 0xffff
}

func roundGo(dst, x []float32) {
	for i, v := range x[:len(dst)] {
		dst[i] = math.Float32frombits(roundBits(v))
	}
}

func pairGo(dst, low, high []float32) {
	for i := range dst {
		dst[i] = math.Float32frombits(roundBits(low[i])>>16 | roundBits(high[i]))
	}
}

func widenGo(low, high, x []float32) {
	high = high[:len(low)]
	for i, v := range x[:len(low)] {
		bits := math.Float32bits(v)
		low[i], high[i] = math.Float32frombits(bits<<16), math.Float32frombits(bits&^0xffff)
	}
}

// pairHalves rounds x, and sets dst[i] to the pair of x[i] and x[len(dst)+i]. dst may be the start of x.
func (t *table[T]) pairHalves(dst, x []T) {
	n := len(dst)
	t.pair(operand(dst, n), operand(x, n), operand(x[n:], n))
}

// widenHalves is the reverse of pairHalves. The slices must not overlap.
func (t *table[T]) widenHalves(dst, pairs []T) {
	n := len(pairs)
	t.widen(operand(dst, n), operand(dst[n:], n), operand(pairs, n))
}
