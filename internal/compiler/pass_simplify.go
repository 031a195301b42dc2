package compiler

import "github.com/basinopt/basin/internal/kernel"

// simplify replaces instructions by cheaper ones with the same result.
func simplify(c *code) {
	c.rewrite(func(v *value) {
		switch v.op {
		case opSum, opMax:
			if v.args[0].shape[1] == 1 {
				v.become(v.args[0])
			}
		case opUnary:
			if x := v.args[0]; v.unary == kernel.Neg && x.entire() && x.base.op == opUnary && x.base.unary == kernel.Neg {
				v.become(x.base.args[0])
			}
		case opBinary:
			simplifyBinary(c, v)
		}
	})
}

func simplifyBinary(c *code, v *value) {
	x, y := v.args[0], v.args[1]
	switch v.binary {
	case kernel.Mul:
		for range 2 {
			if is(y, 1) {
				v.become(x)
				return
			}
			// Rectify and its derivative multiply by a comparison with zero.
			if test := y.base; test.op == opBinary && test.binary == kernel.GreaterEq && is(test.args[1], 0) {
				if sign, ok := y.through(test.args[0]); ok && v.accepts(sign) {
					v.binary, v.args = kernel.Gate, []view{x, sign}
					return
				}
			}
			x, y = y, x
		}
	case kernel.Div:
		if is(y, 1) {
			v.become(x)
		}
	case kernel.Pow:
		switch {
		case is(y, 1):
			v.become(x)
		case is(y, 2):
			v.become(c.unary(kernel.Square, c.copy(x)).whole())
		case is(y, 3):
			v.become(c.unary(kernel.Cube, c.copy(x)).whole())
		}
	}
}

// is reports whether w is known to repeat the number x.
func is(w view, x float64) bool {
	w, ok := constantUnder(w)
	return ok && w.uniform() && w.base.data[w.offset] == x
}
