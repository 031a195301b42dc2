package neon

import (
	"fmt"
	"slices"
)

func (t element) unaries() {
	for _, op := range t.math().Unaries() {
		t.routine("unary["+op.Name+"]", func() {
			dst, x := t.param("dst"), t.param("x")
			t.sweep(t.length("dst"), []*register{dst, x}, []width{2, 1}, func(w width) { t.store(op.Of(t.load(x, w)), dst, w) })
		})
	}
}

func (t element) updates() {
	for _, u := range t.math().Updates() {
		t.routine(u.Field, func() {
			names, pointers := slices.Concat(u.Outputs, u.Inputs), []*register{}
			for _, name := range names {
				pointers = append(pointers, t.param(name))
			}
			body := u.Prepare(t.scalar)
			t.sweep(t.length(names[0]), pointers, []width{2, 1}, func(w width) {
				for i, v := range body(func(name string) value { return t.load(pointers[slices.Index(names, name)], w) }) {
					t.store(v, pointers[i], w)
				}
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

func (t element) binaryRows(f func(x, y value) value, xStep, yStep int) {
	dst, x, y, xRow, yRow := t.param("dst"), t.param("x"), t.param("y"), t.stride("xRow"), t.stride("yRow")
	t.repeat(t.param("rows"), 1, func() {
		pointers := []*register{dst}
		operand := func(row *register, step int) func(width) value {
			if step == 0 {
				v := t.broadcast(row)
				return func(width) value { return v }
			}
			p := t.clone(row)
			pointers = append(pointers, p)
			return func(w width) value { return t.load(p, w) }
		}
		left, right := operand(x, xStep), operand(y, yStep)
		t.sweep(t.param("cols"), pointers, []width{4, 1}, func(w width) { t.store(f(left(w), right(w)), dst, w) })
		t.advance(x, xRow)
		t.advance(y, yRow)
	})
}
