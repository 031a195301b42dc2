package x86

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A reader loads the current vector of the array that starts at base.
type reader func(base Register) vec

// sweep stores the vectors that body computes over n > 0 bytes of each output. eachRow, given the code of one row,
// may repeat it. The last vector overlaps the one before; it is computed first, so an output may be an input.
func (t element) sweep(n Register, outputs []Register, eachRow func(row func()), body func(read reader) []Op) {
	if width == 64 {
		CMPQ(n, U32(shortestWideRow))
		unless(JGE, leaveToAVX2)
	} else {
		CMPQ(n, U8(width))
		unless(JGE, func() {
			mask := firstBytes(n)
			eachRow(func() {
				for i, v := range body(func(base Register) vec { return loadMasked(at(base), mask) }) {
					t.storeFirst(load(v), at(outputs[i]), n)
				}
			})
			leave()
		})
	}
	compute := func(offset Register) []Op {
		return body(func(base Register) vec { return load(indexed(base, offset)) })
	}
	store := func(offset Register, results []Op) {
		for i, v := range results {
			VMOVUPS(v, indexed(outputs[i], offset))
		}
	}
	last := minus(n, width)
	eachRow(func() {
		tail, offset, loop := compute(last), zeroed(), label("loop")
		TESTQ(last, last)
		unless(JZ, func() {
			here(loop)
			store(offset, compute(offset))
			ADDQ(U8(width), offset)
			CMPQ(offset, last)
			JLT(loop)
		})
		store(last, tail)
	})
}

func once(row func()) { row() }

func (t element) unaries() {
	for _, op := range t.math().Unaries() {
		t.routine("unary["+op.Name+"]", func() {
			x := param("x")
			t.sweep(t.bytes("dst"), []Register{param("dst")}, once, func(read reader) []Op { return []Op{op.Of(read(x))} })
		})
	}
}

func (t element) updates() {
	for _, u := range t.math().Updates() {
		t.routine(u.Field, func() {
			bases, outputs := map[string]Register{}, []Register{}
			for _, name := range u.Outputs {
				bases[name] = param(name)
				outputs = append(outputs, bases[name])
			}
			for _, name := range u.Inputs {
				bases[name] = param(name)
			}
			body := u.Prepare(func(name string) Op { return t.broadcast(argument(name)) })
			t.sweep(t.bytes(u.Outputs[0]), outputs, once, func(read reader) []Op {
				return body(func(name string) Op { return read(bases[name]) })
			})
		})
	}
}

func (t element) binaries() {
	for _, op := range t.math().Binaries() {
		for steps := range 4 {
			t.routine(fmt.Sprintf("binary[%s][%d][%d]", op.Name, steps/2, steps%2), func() { t.binaryRows(op.Of, steps/2, steps%2) })
		}
	}
}

func (t element) binaryRows(f func(x, y Op) Op, xStep, yStep int) {
	dst, x, y, height := param("dst"), param("x"), param("y"), param("rows")
	cols, xRow, yRow := t.bytes("cols"), t.bytes("xRow"), t.bytes("yRow")
	eachRow := func(row func()) {
		repeat(height, func() {
			row()
			ADDQ(cols, dst)
			ADDQ(xRow, x)
			ADDQ(yRow, y)
		})
	}
	t.sweep(cols, []Register{dst}, eachRow, func(read reader) []Op {
		operand := func(base Register, step int) vec {
			if step == 0 {
				return t.broadcast(at(base))
			}
			return read(base)
		}
		return []Op{f(operand(x, xStep), operand(y, yStep))}
	})
}
