package x86

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// int8s emits the routines of kernel/int8.go. A quad of the left operand is in the order 0, 2, 1, 3, since shifts
// part the even bytes of the right operand from the odd ones.
func int8s() {
	f32.routine("widenInt8", widenInt8)
	f32.routine("quantize", quantize)
	f32.routine("int8Panel", int8Panel)
}

func widenInt8() {
	dst, x, p, quads := param("dst"), param("x"), param("scales"), count("x")
	scales := []vec{load(at(p)), load(at(p).Offset(width))}
	SHRQ(U8(4), quads)
	repeat(quads, func() {
		for j, scale := range scales {
			words := load(at(x).Offset(j * width))
			for l := range 4 {
				values := emit(VPSRAD, U8(24), f32.shiftLeft(words, 24-8*l))
				VMOVUPS(f32.mul(emit(VCVTDQ2PS, values), scale), at(dst).Offset((2*l+j)*width))
			}
		}
		ADDQ(U8(table.QuadBytes), x)
		ADDQ(U32(4*table.QuadBytes), dst)
	})
}

func quantize() {
	dst, x, blocks, limit := param("dst"), param("x"), count("x"), load(f32.constant(table.Int16Limit))
	order := readOnly(0x0706030205040100, 0x0f0e0b0a0d0c0908, 0x0706030205040100, 0x0f0e0b0a0d0c0908)
	SHRQ(U8(6), blocks)
	repeat(blocks, func() {
		// As integers, magnitudes keep their order, and NaN is the largest.
		peak, across := load(f32.constant(table.LeastPeak)), YMM()
		for i := range 8 {
			VPMAXSD(and(at(x).Offset(i*width), f32.pattern(1<<31-1)), peak, peak)
		}
		VPERM2F128(U8(1), peak, peak, across)
		VPMAXSD(across, peak, peak)
		VPMAXSD(emit(VPSHUFD, U8(0x4e), peak), peak, peak)
		VPMAXSD(emit(VPSHUFD, U8(0xb1), peak), peak, peak)
		inverse := f32.div(limit, peak)
		VMOVSS(f32.div(peak, limit).AsX(), at(dst).Offset(table.Int16Scale))
		rounded := func(i int) vec { return emit(VCVTPS2DQ, f32.mul(inverse, at(x).Offset(i*width))) }
		for i := range 4 {
			inOrder := emit(VPERMQ, U8(0xd8), emit(VPACKSSDW, rounded(2*i+1), rounded(2*i)))
			VMOVUPS(emit(VPSHUFB, order, inOrder), at(dst).Offset(i*width))
		}
		ADDQ(U32(8*width), x)
		ADDQ(U32(table.Int16BlockBytes), dst)
	})
}

func int8Panel() {
	c, a, m, cRow, aRow := param("c"), param("a"), param("m"), f32.bytes("cRow"), GP64()
	IMUL3Q(U32(table.Int16BlockBytes), param("blocks"), aRow)
	aRow3, cRow3 := triple(aRow), triple(cRow)
	for _, height := range []int{4, 2, 1} {
		loop := label("tile")
		here(loop)
		CMPQ(m, U8(height))
		unless(JLT, func() {
			int8Tile(newRows(c, cRow, cRow3, height), newRows(a, aRow, aRow3, height), height)
			LEAQ(Mem{Base: a, Index: aRow, Scale: uint8(height)}, a)
			LEAQ(Mem{Base: c, Index: cRow, Scale: uint8(height)}, c)
			SUBQ(U8(height), m)
			JMP(loop)
		})
	}
}

// int8Tile runs down the panel for a few rows. The registers hold a block's integer sums, so the totals stay in c.
func int8Tile(c, a rows, height int) {
	const unrolled = 4 // quads
	b, nothing := param("b"), zero()
	for i := range 2 * height {
		VMOVUPS(nothing, c.row(i/2).Offset(i%2*width))
	}
	repeat(param("blocks"), func() {
		scales, sums := clone(b), zeros(height, 2)
		PREFETCHT0(at(b).Offset(table.Int8Ahead))
		ADDQ(U8(table.QuadBytes), b)
		repeat(clone(U32(table.Quads/unrolled)), func() {
			for q := range unrolled {
				PREFETCHT0(at(b).Offset(q*table.QuadBytes + table.Int8Ahead))
				for odd := range 2 {
					// Read a byte early, the even bytes are upper halves too. The scales come first, so that is in bounds.
					from := at(b).Offset(q*table.QuadBytes + odd - 1)
					right := []vec{emit(VPSRAW, U8(8), load(from)), emit(VPSRAW, U8(8), load(from.Offset(width)))}
					for i, row := range sums {
						x := f32.broadcast(a.row(i).Offset(8*q + 4*odd))
						for j, sum := range row {
							VPADDD(emit(VPMADDWD, right[j], x), sum, sum)
						}
					}
				}
			}
			ADDQ(U32(unrolled*table.QuadBytes), b)
			a.advance(U8(8 * unrolled))
		})
		for i, row := range sums {
			scale := f32.broadcast(a.row(i))
			for j, sum := range row {
				total := c.row(i).Offset(j * width)
				VMOVUPS(f32.add(f32.mul(f32.mul(emit(VCVTDQ2PS, sum), at(scales).Offset(j*width)), scale), total), total)
			}
		}
		a.advance(U8(table.Int16BlockBytes - table.Int16Scale))
	})
}
