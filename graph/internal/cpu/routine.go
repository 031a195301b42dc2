package cpu

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// A routine does an instruction's work, or a tile of it, on one of the program's threads.
// Each slice starts at its first element. With one operand, y is x.
type routine[T kernel.Float] func(thread int, dst, x, y []T)

// divisible binds an instruction that could be in a chain, and is not.
func (p *executable[T]) divisible(v *ir.Value) func() {
	if flat := p.flat(v); flat != nil {
		return flat
	}
	views := v.Loop().Views
	run := newRoutine[T](v, views, []*kernel.Pool{p.pool})
	dst, x, y := p.operand(views[0]), p.operand(views[1]), p.operand(views[len(views)-1])
	return func() { run(0, dst.data(), x.data(), y.data()) }
}

// flat binds an elementwise instruction whose operands are dense or repeat one element,
// and returns nil for any other. Most instructions of a recurrent model are such.
func (p *executable[T]) flat(v *ir.Value) func() {
	if !v.Elementwise() {
		return nil
	}
	var steps [2]int
	for i, w := range v.Args {
		if w.Dense() {
			steps[i] = 1
		} else if !w.Uniform() {
			return nil
		}
	}
	size, dst, x := v.Size(), operand[T]{buffer: p.of[v]}, p.operand(v.Args[0])
	if v.Op == ir.OpUnary {
		f := kernel.UnaryFunc[T](v.Unary)
		return func() { f(dst.data()[:size], x.data()) }
	}
	f, y := kernel.BinaryFunc[T](v.Binary, steps[0], steps[1]), p.operand(v.Args[1])
	return func() { f(dst.data(), x.data(), y.data(), 1, size, 0, 0) }
}

// newRoutine picks v's kernel for the views of its Loop, or of a part of it along the
// first axis. pools has one for each thread that may call the routine.
func newRoutine[T kernel.Float](v *ir.Value, views []ir.View, pools []*kernel.Pool) routine[T] {
	switch v.Op {
	case ir.OpUnary:
		f, size := kernel.UnaryFunc[T](v.Unary), views[0].Size()
		return func(_ int, dst, x, _ []T) { f(dst[:size], x) }
	case ir.OpBinary:
		return combiner[T](v.Binary, views)
	case ir.OpSum, ir.OpMax:
		return reducer[T](v.Op, views[1].Shape)
	case ir.OpProduct:
		return multiplier[T](views, pools)
	case ir.OpMaxPool, ir.OpMaxPoolGrad:
		return pooler[T](v, views[0].Shape[0])
	}
	return copier[T](views[0], views[1])
}

// repeated runs a routine for each position on the first axes of some views.
func repeated[T kernel.Float](run routine[T], views []ir.View, axes int) routine[T] {
	for axis := axes - 1; axis >= 0; axis-- {
		inner, n := run, views[0].Shape[axis]
		dstStep, xStep, yStep := views[0].Strides[axis], views[1].Strides[axis], views[len(views)-1].Strides[axis]
		if n > 1 {
			run = func(thread int, dst, x, y []T) {
				for i := range n {
					inner(thread, dst[i*dstStep:], x[i*xStep:], y[i*yStep:])
				}
			}
		}
	}
	return run
}

// matrices gives views of one shape as few axes as they allow, but at least two.
// It also returns the axis of the last matrix's rows.
func matrices(views ...ir.View) (_ []ir.View, row int) {
	views = ir.Coalesce(views...)
	for i, w := range views {
		views[i] = w.AtLeast2D()
	}
	return views, len(views[0].Shape) - 2
}

func combiner[T kernel.Float](op kernel.Binary, views []ir.View) routine[T] {
	views, row := matrices(views...)
	if max(views[1].Strides[row+1], views[2].Strides[row+1]) > 1 { // a tile of one column
		for i, w := range views {
			views[i] = w.Insert(row+2, 1, 0)
		}
		row++
	}
	a, b := views[1], views[2]
	rows, cols, xRow, yRow := a.Shape[row], a.Shape[row+1], a.Strides[row], b.Strides[row]
	f := kernel.BinaryFunc[T](op, a.Strides[row+1], b.Strides[row+1])
	return repeated(func(_ int, dst, x, y []T) { f(dst, x, y, rows, cols, xRow, yRow) }, views, row)
}

func reducer[T kernel.Float](op ir.Op, shape []int) routine[T] {
	reduce, outer, n, inner := kernel.Sum[T], shape[0], shape[1], shape[2]
	if op == ir.OpMax {
		reduce = kernel.Max[T]
	}
	return func(_ int, dst, x, _ []T) { reduce(dst[:outer*inner], x[:outer*n*inner], outer, n, inner) }
}

func multiplier[T kernel.Float](views []ir.View, pools []*kernel.Pool) routine[T] {
	a, b := views[1], views[2]
	plans := make([]*kernel.Product[T], len(pools))
	for i, pool := range pools {
		plans[i] = kernel.NewProduct[T](a.Shape[1], b.Shape[2], a.Shape[2], matrixStrides(a), matrixStrides(b), pool)
	}
	size := a.Shape[1] * b.Shape[2]
	return repeated(func(thread int, dst, x, y []T) { plans[thread].Run(dst[:size], x, y) }, views, 1)
}

// matrixStrides returns the layout of one matrix of a batch.
func matrixStrides(w ir.View) kernel.Strides {
	s := kernel.Strides{Row: w.Strides[1], Col: w.Strides[2]}
	// An axis of extent one may have any stride. The kernels expect the dense one.
	if w.Shape[2] == 1 {
		s.Col = 1
	}
	if w.Shape[1] == 1 {
		s.Row = w.Shape[2] * s.Col
	}
	return s
}

func pooler[T kernel.Float](v *ir.Value, planes int) routine[T] {
	w := *v.Window
	w.Batch, w.Channels = planes, 1
	if v.Op == ir.OpMaxPool {
		return func(_ int, dst, x, _ []T) { kernel.MaxPool(dst, x, w) }
	}
	return func(_ int, dst, x, dy []T) { kernel.MaxPoolGrad(dst, x, nil, dy, w) }
}

// copier copies between two views of one shape, in the order of the first's memory,
// except that the axis along which the second is contiguous joins the innermost matrix.
func copier[T kernel.Float](to, from ir.View) routine[T] {
	if size := to.Size(); to.Dense() && from.Dense() {
		return func(_ int, dst, x, _ []T) { copy(dst[:size], x) }
	}
	to, from = to.Squeeze(), from.Squeeze()
	axes := to.MemoryOrder()
	if i, row := slices.Index(axes, slices.Index(from.Strides, 1)), len(axes)-2; i >= 0 && i < row {
		axes[i], axes[row] = axes[row], axes[i]
	}
	views, row := matrices(to.Permute(axes...), from.Permute(axes...))
	d, s := views[0].Strides[row:], views[1].Strides[row:]
	rows, cols, dstStrides, xStrides := views[0].Shape[row], views[0].Shape[row+1], kernel.Strides{Row: d[0], Col: d[1]}, kernel.Strides{Row: s[0], Col: s[1]}
	return repeated(func(_ int, dst, x, _ []T) { kernel.CopyMatrix(dst, dstStrides, x, xStrides, rows, cols) }, views, row)
}
