// Package directions keeps the random directions of zeroth-order methods as seeds, and multiplies by them.
package directions

import (
	"github.com/basinopt/basin/solvers/internal/vector"
)

const (
	// cacheLimit is the most numbers that directions keeps. Beyond it they are
	// drawn again from their seeds, a block of columns at a time.
	cacheLimit = 1 << 19
	// blockLimit is the number of elements in a block, if it has few rows.
	blockLimit = 1 << 14
)

// directions is a matrix U with a standard normal row for each seed. A GPU keeps only the seeds, and draws U inside its kernels.
type directions[T vector.Float] struct {
	device *vector.Device[T]
	dim    int
	width  int // columns in a block
	stride int // from one row of data to the next
	cached bool
	seeds  []uint64
	data   vector.Vector[T] // all of U if cached, and otherwise a block of it

	// The products with a whole block and with the last one. Rows that are not
	// in use take part with a coefficient of zero.
	combiners, projectors [2]*vector.Product[T]
	coefficients, dots    []T
}

// reserve makes room for n rows.
func (u *directions[T]) reserve(device *vector.Device[T], n, dim int) {
	if u.dim == dim && cap(u.seeds) == n {
		return
	}
	if device != nil {
		*u = directions[T]{device: device, dim: dim, seeds: make([]uint64, 0, n)}
		return
	}
	*u = directions[T]{
		dim: dim, width: min(dim, max(64, blockLimit/n&^63)), cached: n*dim <= cacheLimit,
		seeds: make([]uint64, 0, n), coefficients: make([]T, n), dots: make([]T, n),
	}
	if u.stride = u.width; u.cached {
		u.stride = (dim + 15) &^ 15
	}
	u.data = vector.New(device, n*u.stride)
	rows := vector.Strides{Row: u.stride, Col: 1}
	for i, columns := range [2]int{u.width, dim - u.lastBlock()} {
		u.combiners[i] = vector.NewProduct(device, 1, columns, n, vector.Strides{Row: n, Col: 1}, rows)
		u.projectors[i] = vector.NewProduct(device, n, 1, columns, rows, vector.Strides{Row: 1, Col: 1})
	}
}

// set gives row k its seed. Rows are first set in order.
func (u *directions[T]) set(k int, seed uint64) {
	if k < len(u.seeds) && u.seeds[k] == seed {
		return
	}
	u.seeds = u.seeds[:max(k+1, len(u.seeds))]
	if u.seeds[k] = seed; u.cached {
		u.data.Slice(k*u.stride, u.dim).Normal(seed, 0)
	}
}

// weigh sets the coefficients of the first rows, which are then those in use.
func (u *directions[T]) weigh(coefficients []float64) {
	clear(u.coefficients)
	for k, c := range coefficients {
		u.coefficients[k] = T(c)
	}
	u.seeds = u.seeds[:len(coefficients)]
}

func (u *directions[T]) lastBlock() int { return (u.dim - 1) / u.width * u.width }

// A block is some columns of U.
type block[T vector.Float] struct {
	u       *directions[T]
	data    vector.Vector[T]
	columns int
	last    int // 1 for the last block, and otherwise 0
}

// block returns the columns from offset on. It is valid until the next call.
func (u *directions[T]) block(offset int) block[T] {
	b := block[T]{u: u, data: u.data, columns: u.width}
	if offset+u.width >= u.dim {
		b.columns, b.last = u.dim-offset, 1
	}
	if u.cached {
		b.data = u.data.From(offset)
		return b
	}
	for k, seed := range u.seeds {
		b.row(k).Normal(seed, uint64(offset))
	}
	return b
}

func (b block[T]) row(k int) vector.Vector[T] { return b.data.Slice(k*b.u.stride, b.columns) }

// combine sets the start of dst to the weighted sum of the rows.
func (b block[T]) combine(dst vector.Vector[T]) {
	b.u.combiners[b.last].Run(dst, vector.Of(b.u.coefficients), b.data)
}

// project returns each row's product with the start of v.
func (b block[T]) project(v vector.Vector[T]) []T {
	b.u.projectors[b.last].Run(vector.Of(b.u.dots), b.data, v)
	return b.u.dots
}
