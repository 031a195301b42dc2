package passes

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// simplify replaces instructions by cheaper ones with the same result.
func simplify(c *ir.Code, t Target) {
	c.Rewrite(func(v *ir.Value) {
		switch v.Op {
		case ir.OpSum, ir.OpMax:
			if v.Args[0].Shape[1] == 1 {
				v.Become(v.Args[0])
			}
		case ir.OpUnary:
			if x := v.Args[0]; v.Unary == kernel.Neg && x.Entire() && x.Base.Op == ir.OpUnary && x.Base.Unary == kernel.Neg {
				v.Become(x.Base.Args[0])
			}
		case ir.OpBinary:
			simplifyBinary(c, t, v)
		}
	})
}

func simplifyBinary(c *ir.Code, t Target, v *ir.Value) {
	x, y := v.Args[0], v.Args[1]
	switch v.Binary {
	case kernel.Mul:
		for range 2 {
			if is(y, 1) {
				v.Become(x)
				return
			}
			// Rectify and its derivative multiply by a comparison with zero.
			if test := y.Base; test.Op == ir.OpBinary && test.Binary == kernel.GreaterEq && is(test.Args[1], 0) {
				if sign, ok := y.Through(test.Args[0]); ok && t.Accepts(v, sign) {
					v.Binary, v.Args = kernel.Gate, []ir.View{x, sign}
					return
				}
			}
			x, y = y, x
		}
	case kernel.Div:
		if is(y, 1) {
			v.Become(x)
		}
	case kernel.Pow:
		switch {
		case is(y, 1):
			v.Become(x)
		case is(y, 2):
			v.Become(c.Unary(kernel.Square, c.Copy(x)).Whole())
		case is(y, 3):
			v.Become(c.Unary(kernel.Cube, c.Copy(x)).Whole())
		}
	}
}

// is reports whether w is known to repeat the number x.
func is(w ir.View, x float64) bool {
	w, ok := constantUnder(w)
	return ok && w.Uniform() && w.Base.Data[w.Offset] == x
}
