package main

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
func (t element) sweep(n Register, outputs []Register, eachRow func(row func()), body func(read reader) []vec) {
	CMPQ(n, U8(width))
	unless(JGE, func() {
		mask := firstBytes(n)
		eachRow(func() {
			for i, v := range body(func(base Register) vec { return loadMasked(at(base), mask) }) {
				t.storeFirst(v, at(outputs[i]), n)
			}
		})
		leave()
	})
	compute := func(offset Register) []vec {
		return body(func(base Register) vec { return load(indexed(base, offset)) })
	}
	store := func(offset Register, results []vec) {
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

// unary lists its variants in the order of kernel.Unary.
func unary() {
	of := func(name string, f func(t element, x vec) vec) variant {
		return variant{name, func(t element) {
			x := param("x")
			t.sweep(t.bytes("n"), []Register{param("dst")}, once, func(read reader) []vec { return []vec{f(t, read(x))} })
		}}
	}
	round := func(mode U8) func(element, vec) vec {
		return func(t element, x vec) vec {
			pick(t, VROUNDPS, VROUNDPD)(mode, x, x)
			return x
		}
	}
	routine("unaryAVX2", "dst, x *byte, n int",
		of("neg", func(t element, x vec) vec { return xor(x, t.signBit()) }),
		of("abs", func(t element, x vec) vec { return t.abs(x) }),
		of("sign", func(t element, x vec) vec { return or(and(x, t.signBit()), t.constant(1)) }),
		of("ceil", round(10)),
		of("floor", round(9)),
		of("sin", element.sin),
		of("cos", element.cos),
		of("exp", element.exp),
		of("log", element.log),
		of("log2", element.log2),
		of("square", func(t element, x vec) vec { return t.mul(x, x) }),
		of("sqrt", func(t element, x vec) vec { return t.sqrt(x) }),
		of("inverse", func(t element, x vec) vec { return t.div(load(t.constant(1)), x) }),
		of("inverse sqrt", func(t element, x vec) vec { return t.div(load(t.constant(1)), t.sqrt(x)) }),
		of("cube", func(t element, x vec) vec { return t.mul(t.mul(x, x), x) }),
		of("tanh", element.tanh),
		of("sigmoid", element.sigmoid),
		of("log1p", element.log1p),
		of("expm1", element.expm1),
		of("softplus", element.softplus),
	)
}

// binary lists its variants in the order of kernel.Binary, each for the steps (0,0), (0,1), (1,0) and (1,1).
func binary() {
	type function = func(t element, x, y Op) vec
	holds := func(predicate int) function {
		return func(t element, x, y Op) vec { return and(t.compare(x, predicate, y), t.constant(1)) }
	}
	var variants []variant
	for _, op := range []struct {
		name string
		f    function
	}{
		{"add", element.add}, {"sub", element.sub}, {"mul", element.mul}, {"div", element.div}, {"pow", nil},
		{"less", holds(less)}, {"less or equal", holds(lessEq)}, {"greater", holds(greater)},
		{"greater or equal", holds(greaterEq)}, {"equal", holds(equal)}, {"not equal", holds(notEqual)},
		{"gate", func(t element, x, y Op) vec { return t.mul(x, holds(greaterEq)(t, y, t.constant(0))) }},
	} {
		for steps := range 4 {
			v := variant{name: fmt.Sprintf("%s with steps %d and %d", op.name, steps/2, steps%2)}
			if op.f != nil {
				v.emit = func(t element) { t.binaryRows(op.f, steps/2, steps%2) }
			}
			variants = append(variants, v)
		}
	}
	routine("binaryAVX2", "dst, x, y *byte, rows, cols, xRow, yRow int", variants...)
}

func (t element) binaryRows(f func(t element, x, y Op) vec, xStep, yStep int) {
	dst, x, y, count := param("dst"), param("x"), param("y"), param("rows")
	cols, xRow, yRow := t.bytes("cols"), t.bytes("xRow"), t.bytes("yRow")
	eachRow := func(row func()) {
		repeat(count, func() {
			row()
			ADDQ(cols, dst)
			ADDQ(xRow, x)
			ADDQ(yRow, y)
		})
	}
	t.sweep(cols, []Register{dst}, eachRow, func(read reader) []vec {
		operand := func(base Register, step int) vec {
			if step == 0 {
				return t.broadcast(at(base))
			}
			return read(base)
		}
		return []vec{f(t, operand(x, xStep), operand(y, yStep))}
	})
}
