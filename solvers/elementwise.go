package solvers

import (
	"github.com/basinopt/basin/internal/kernel"
)

// elementwise holds kernels that would allocate if looked up at each step.
type elementwise[T kernel.Float] struct {
	exp, log1p   func(dst, x []T)
	sign         func(dst, x []T) // never 0
	mul, differs func(dst, x, y []T, rows, cols, xRow, yRow int)
	zero         [1]T
}

func (e *elementwise[T]) loadKernels() {
	if e.exp == nil {
		e.exp, e.log1p, e.sign = kernel.UnaryFunc[T](kernel.Exp), kernel.UnaryFunc[T](kernel.Log1p), kernel.UnaryFunc[T](kernel.Sign)
		e.mul, e.differs = kernel.BinaryFunc[T](kernel.Mul, 1, 1), kernel.BinaryFunc[T](kernel.NotEqual, 1, 0)
	}
}

func (e *elementwise[T]) multiply(dst, x, y []T) { e.mul(dst, x, y, 1, len(dst), 0, 0) }

// signum replaces each element by −1, 0 or 1. scratch is as long as x.
func (e *elementwise[T]) signum(x, scratch []T) {
	e.differs(scratch, x, e.zero[:], 1, len(x), 0, 0)
	e.sign(x, x)
	e.multiply(x, x, scratch)
}
