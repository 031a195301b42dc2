package neon

import (
	"fmt"

	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// int8s emits the routines of kernel/int8.go. The left operand is split into signed bytes, x = 256·high + low, and a
// vector holds the high bytes of two quads and then their low bytes.
func (t element) int8s() {
	t.routine("widenInt8", t.widenInt8)
	t.routine("quantize", t.quantize)
	t.routine("int8Panel", func() { t.int8Panel([]int{2, 1}, t.emulatedDot) })
}

func (t element) widenInt8() {
	dst, x, scales := t.param("dst"), t.param("x"), t.load(t.param("scales"), 4)
	t.repeat(t.length("x"), table.QuadBytes/t.Size, func() {
		words := t.load(x, 4)
		for l := range 4 {
			t.store(t.Mul(t.do("scvtf", t.shiftRightSigned(t.ShiftLeft(words, 24-8*l), 24)), scales), dst, 4)
			t.skip(4*vectorBytes, dst)
		}
		t.skip(table.QuadBytes, x)
	})
}

func (t element) quantize() {
	dst, x := t.param("dst"), t.param("x")
	limit, least, magnitude := t.math().Constant(table.Int16Limit), t.math().Constant(table.LeastPeak), t.Pattern(1<<31-1)
	t.repeat(t.length("x"), 4*table.Quads, func() {
		values, peak := t.load(x, table.Quads), least
		for i := 0; i < len(values); i += 4 {
			peak = t.Max(peak, t.And(values[i:i+4], magnitude))
		}
		peak = t.Max(peak[:2], peak[2:])
		peak = t.Max(peak[:1], peak[1:])
		for range 2 {
			peak = t.do("fmaxp", peak, peak)
		}
		inverse := t.Div(limit, peak)
		for i := 0; i < len(values); i += 2 {
			rounded := t.each(0x4e21a800, syntax("fcvtns", "4s", 1), t.Mul(values[i:i+2], inverse))
			halves := t.each(0x4e401800, syntax("uzp1", "8h", 2), rounded[:1], rounded[1:])
			high := t.each(0x0f088c00, "rshrn v@.8b, v@.8h, #8", halves)
			t.store(t.into(high, 0x4e212800, "xtn2 v@.16b, v@.8h", halves), dst, 1)
			t.skip(vectorBytes, dst)
		}
		t.store(t.Div(peak, limit), dst, single)
		t.skip(table.Int16BlockBytes-table.Int16Scale, dst)
		t.skip(table.Quads*vectorBytes, x)
	})
}

// A dot adds to each lane of sums the inner product of that lane's four bytes in right, and those in one lane of x.
type dot func(sums, right value, x *register, lane int)

func (t element) signedDot(sums, right value, x *register, lane int) {
	t.into(sums, 0x4f80e000|uint32(lane>>1<<11|lane&1<<21), fmt.Sprintf("sdot v@.4s, v@.16b, v@.4b[%d]", lane), right, value{x})
}

// emulatedDot is for Armv8.0. Two products fit in 16 bits, as right holds no −128.
func (t element) emulatedDot(sums, right value, x *register, lane int) {
	bytes := t.spread(value{x}, lane)
	for j := 0; j < len(sums); j += 2 {
		low := t.each(0x0e20c000, "smull v@.8h, v@.8b, v@.8b", right[j:j+2], bytes)
		high := t.each(0x4e20c000, "smull2 v@.8h, v@.16b, v@.16b", right[j:j+2], bytes)
		t.into(sums[j:j+2], 0x4e606800, "sadalp v@.4s, v@.8h", t.each(0x4e60bc00, syntax("addp", "8h", 2), low, high))
	}
}

func (t element) int8Panel(heights []int, dot dot) {
	c, a, m, cRow, aRow := t.param("c"), t.param("a"), t.param("m"), t.stride("cRow"), t.param("blocks")
	t.op("MUL R@, R@", t.fetch(fmt.Sprint("$", table.Int16BlockBytes)), aRow)
	for _, height := range heights {
		t.take(m, height, func() {
			out, left := t.rows(c, cRow, height), t.rows(a, aRow, height)
			t.op("ADD R@, R@, R@", cRow, out[height-1], c)
			t.op("ADD R@, R@, R@", aRow, left[height-1], a)
			t.int8Tile(out, left, dot)
		})
	}
}

// int8Tile runs down the panel for a few rows. The registers hold a block's integer sums, so the totals stay in out.
func (t element) int8Tile(out, left []*register, dot dot) {
	b, nothing := t.param("b"), t.Pattern(0)
	for _, row := range out {
		t.store(nothing, row, 4)
	}
	t.repeat(t.param("blocks"), 1, func() {
		var high, low []value
		for range left {
			high, low = append(high, t.constants(0, 4)), append(low, t.constants(0, 4))
		}
		tile := t.clone(b)
		t.skip(table.QuadBytes, b)
		t.repeat(t.fetch(fmt.Sprint("$", table.Quads)), 2, func() {
			var xs value
			for _, row := range left {
				xs = append(xs, t.load(row, 1)...)
			}
			for q := range 2 {
				t.op(fmt.Sprintf("PRFM %d(R@), PLDL1KEEP", q*table.QuadBytes+table.Int8Ahead), b)
				right := t.loadFrom(b, q*table.QuadBytes, 4)
				for i, x := range xs {
					dot(high[i], right, x, q)
					dot(low[i], right, x, 2+q)
				}
			}
			t.skip(2*table.QuadBytes, b)
			t.skip(vectorBytes, left...)
		})
		scales := t.load(tile, 4)
		for i, row := range out {
			sums := t.do("scvtf", t.AddInt(t.ShiftLeft(high[i], 8), low[i]))
			t.store(t.Add(t.Mul(t.Mul(sums, scales), t.broadcast(left[i])), t.load(row, 4)), row, 4)
		}
		t.skip(table.Int16BlockBytes-table.Int16Scale, left...)
	})
}
