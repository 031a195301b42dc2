package solvers

import "github.com/basinopt/basin/internal/kernel"

// elementwise holds kernels that would allocate if looked up at each step.
type elementwise[T kernel.Float] struct {
	exp, log1p func(dst, x []T)
	mul        func(dst, x, y []T, rows, cols, xRow, yRow int)
}

func (e *elementwise[T]) loadKernels() {
	if e.exp == nil {
		*e = elementwise[T]{kernel.UnaryFunc[T](kernel.Exp), kernel.UnaryFunc[T](kernel.Log1p), kernel.BinaryFunc[T](kernel.Mul, 1, 1)}
	}
}

func (e *elementwise[T]) multiply(dst, x, y []T) { e.mul(dst, x, y, 1, len(dst), 0, 0) }
