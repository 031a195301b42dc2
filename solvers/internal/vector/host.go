package vector

import "github.com/basinopt/basin/internal/kernel"

// This file has the operations that only solvers on the CPU need, so that a device need not offer them.

// Exp sets v = exp(x), on the CPU.
func (v Vector[T]) Exp(x Vector[T]) { functionsOf[T]().exp(v.Host(), x.Host()) }

// Log1p sets v = log(1 + x), on the CPU.
func (v Vector[T]) Log1p(x Vector[T]) { functionsOf[T]().log1p(v.Host(), x.Host()) }

// Multiply sets v = x·y, element by element, on the CPU.
func (v Vector[T]) Multiply(x, y Vector[T]) {
	functionsOf[T]().multiply(v.Host(), x.Host(), y.Host(), 1, v.Len(), 0, 0)
}

// Signum replaces each element by −1, 0 or 1, on the CPU. scratch is as long as v.
func (v Vector[T]) Signum(scratch Vector[T]) {
	f := functionsOf[T]()
	f.differs(scratch.Host(), v.Host(), f.zero[:], 1, v.Len(), 0, 0)
	v.Sign(v)
	v.Multiply(v, scratch)
}

// DescendRows is Momentum with no velocity, on the listed rows of a table on the CPU.
func (v Vector[T]) DescendRows(rows []int, width int, g Vector[T], s MomentumStep[T]) {
	for _, row := range rows {
		at := row * width
		kernel.Momentum(v.Host()[at:at+width], nil, g.data[at:], s)
	}
}

// AdamRows is Adam on the listed rows of a table on the CPU.
func (v Vector[T]) AdamRows(rows []int, width int, mean, square, g Vector[T], s AdamStep[T]) {
	for _, row := range rows {
		at := row * width
		kernel.Adam(v.Host()[at:at+width], mean.data[at:], square.data[at:], g.data[at:], s)
	}
}

// functions are the kernels that would allocate if looked up at each step.
type functions[T Float] struct {
	exp, log1p, sign  func(dst, x []T)
	multiply, differs func(dst, x, y []T, rows, cols, xRow, yRow int)
	zero              [1]T
}

var singleFunctions, doubleFunctions = lookUp[float32](), lookUp[float64]()

func lookUp[T Float]() *functions[T] {
	return &functions[T]{
		exp: kernel.UnaryFunc[T](kernel.Exp), log1p: kernel.UnaryFunc[T](kernel.Log1p), sign: kernel.UnaryFunc[T](kernel.Sign),
		multiply: kernel.BinaryFunc[T](kernel.Mul, 1, 1), differs: kernel.BinaryFunc[T](kernel.NotEqual, 1, 0),
	}
}

func functionsOf[T Float]() *functions[T] {
	if f, ok := any(singleFunctions).(*functions[T]); ok {
		return f
	}
	return any(doubleFunctions).(*functions[T])
}
