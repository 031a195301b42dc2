package solvers

import (
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
)

const (
	// cacheLimit is the most numbers that directions keeps. Beyond it they are
	// drawn again from their seeds, a block at a time.
	cacheLimit = 1 << 19
	// blockLimit is the most numbers in a block of all the directions.
	blockLimit = 1 << 15
)

// directions is a matrix with a standard normal row for each seed.
type directions[T kernel.Float] struct {
	dim    int
	width  int // columns in a block
	cached bool
	seeds  []uint64
	data   []T // all rows if cached, and otherwise a block of them
	rows   [][]T
}

// reserve makes room for n rows.
func (u *directions[T]) reserve(n, dim int) {
	if u.dim == dim && cap(u.seeds) == n {
		return
	}
	*u = directions[T]{
		dim: dim, width: max(16, blockLimit/n&^15), cached: n*dim <= cacheLimit,
		seeds: make([]uint64, 0, n), rows: make([][]T, n),
	}
	if u.cached {
		u.data = make([]T, n*dim)
	} else {
		u.data = make([]T, n*u.width)
	}
}

// set gives row k its seed. Rows are first set in order.
func (u *directions[T]) set(k int, seed uint64) {
	if k < len(u.seeds) && u.seeds[k] == seed {
		return
	}
	u.seeds = u.seeds[:max(k+1, len(u.seeds))]
	if u.seeds[k] = seed; u.cached {
		random.Normal(u.data[k*u.dim:][:u.dim], seed, 0)
	}
}

// block returns the first n rows, in the columns from offset to at most offset+width.
// It is valid until the next call.
func (u *directions[T]) block(n, offset int) [][]T {
	columns := min(u.width, u.dim-offset)
	for k := range n {
		if u.cached {
			u.rows[k] = u.data[k*u.dim+offset:][:columns]
		} else {
			u.rows[k] = u.data[k*u.width:][:columns]
			random.Normal(u.rows[k], u.seeds[k], uint64(offset))
		}
	}
	return u.rows[:n]
}

// perturb sets dst to the weights plus radius times row k.
func (u *directions[T]) perturb(dst []T, w *weights[T], radius float64, k int) {
	if u.cached {
		w.displace(dst, radius, u.data[k*u.dim:])
		return
	}
	for i := range w.parts {
		p := &w.parts[i]
		random.Perturb(p.of(dst), p.data, T(radius), u.seeds[k], uint64(p.offset))
	}
}

// combine sets dst to the sum of the rows, each times its coefficient.
func combine[T kernel.Float](dst []T, coefficients []float64, rows [][]T) {
	kernel.Scale(dst, T(coefficients[0]), rows[0])
	for k, row := range rows[1:] {
		kernel.AddScaled(dst, dst, T(coefficients[k+1]), row)
	}
}

// displace sets dst to the weights plus a multiple of the flat vector v, which may be dst.
func (w *weights[T]) displace(dst []T, factor float64, v []T) {
	for i := range w.parts {
		p := &w.parts[i]
		kernel.AddScaled(p.of(dst), p.data, T(factor), p.of(v))
	}
}

// elementwise holds kernels that would allocate if looked up at each step.
type elementwise[T kernel.Float] struct {
	exp, log1p func(dst, x []T)
	mul        func(dst, x, y []T, rows, cols, xRow, yRow int)
}

func newElementwise[T kernel.Float]() elementwise[T] {
	return elementwise[T]{kernel.UnaryFunc[T](kernel.Exp), kernel.UnaryFunc[T](kernel.Log1p), kernel.BinaryFunc[T](kernel.Mul, 1, 1)}
}

func (e *elementwise[T]) multiply(dst, x, y []T) { e.mul(dst, x, y, 1, len(dst), 0, 0) }
