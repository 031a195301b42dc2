package matrix

import (
	"math"

	"github.com/basinopt/basin/internal/kernel"
)

const (
	// blockSize bounds the cost: whitening a matrix is like two passes of so many samples through it.
	blockSize        = 64
	statisticsMemory = 0.7
	// leastDamping, in mean eigenvalues, keeps a block within what five iterations can invert.
	leastDamping   = 1e-3
	negligibleNorm = 1e-30 // its inverse still fits a float32
)

// A Whitener takes matrices X of one shape to L^−½·X·R^−½, where L and R are block-diagonal
// estimates of how the rows and the columns of gradients covary. Its caller keeps those and
// their roots in a state of StateSize elements, so one Whitener serves many weights.
type Whitener[T kernel.Float] struct {
	shape       Shape
	left, right []block[T]
	size        int // of L and R together
}

// A block covers n rows or columns from first on, and its n×n elements lie from offset on.
type block[T kernel.Float] struct {
	products[T]
	first, offset int
}

func (b *block[T]) of(x []T) []T { return x[b.offset:][:b.n*b.n] }

// NewWhitener plans the products.
func NewWhitener[T kernel.Float](s Shape) *Whitener[T] {
	w := &Whitener[T]{shape: s}
	w.left = w.cut(s.Rows, true)
	w.right = w.cut(s.Cols, false)
	return w
}

func (w *Whitener[T]) cut(length int, rows bool) (blocks []block[T]) {
	var b block[T]
	for first := 0; first < length; first += blockSize {
		if n := min(blockSize, length-first); n != b.n {
			b.products = planProducts[T](w.shape, n, rows)
		}
		b.first, b.offset = first, w.size
		blocks, w.size = append(blocks, b), w.size+b.n*b.n
	}
	return blocks
}

// StateSize is the length of a state.
func (w *Whitener[T]) StateSize() int { return 2 * w.size }

// Scratch is the number of elements that the methods need.
func (w *Whitener[T]) Scratch() int { return 2*w.shape.Rows*w.shape.Cols + 3*blockSize*blockSize }

// NewState returns a state that knows nothing, and so leaves a matrix as it is.
func (w *Whitener[T]) NewState() []T {
	state := make([]T, w.StateSize())
	for _, side := range [][]block[T]{w.left, w.right} {
		for _, b := range side {
			addDiagonal(b.of(state[w.size:]), b.n, 1)
		}
	}
	return state
}

// Whiten replaces x by L^−½·x·R^−½.
func (w *Whitener[T]) Whiten(x, state, scratch []T) {
	half, rest := scratch[:len(x)], scratch[len(x):]
	w.timesRight(half, x, state, rest)
	w.timesLeft(x, half, state)
}

func (w *Whitener[T]) timesLeft(dst, x, state []T) {
	for _, b := range w.left {
		at := b.first * w.shape.Cols
		b.apply.Run(dst[at:][:b.n*w.shape.Cols], b.of(state[w.size:]), x[at:])
	}
}

func (w *Whitener[T]) timesRight(dst, x, state, scratch []T) {
	if len(w.right) == 1 {
		w.right[0].apply.Run(dst, x, w.right[0].of(state[w.size:]))
		return
	}
	for _, b := range w.right {
		b.apply.Run(scratch[:w.shape.Rows*b.n], x[b.first:], b.of(state[w.size:]))
		kernel.CopyMatrix(dst[b.first:], kernel.Strides{Row: w.shape.Cols, Col: 1}, scratch, kernel.Strides{Row: b.n, Col: 1}, w.shape.Rows, b.n)
	}
}

// Observe takes a gradient G into the estimates: G·R⁻¹·Gᵀ into L and Gᵀ·L⁻¹·G into R, each scaled to a trace of 1.
func (w *Whitener[T]) Observe(g, state, scratch []T) {
	half, rest := scratch[:len(g)], scratch[len(g):]
	w.timesRight(half, g, state, rest)
	takeIn(w.left, w.shape.Cols, half, state, rest)
	w.timesLeft(half, g, state)
	takeIn(w.right, 1, half, state, rest)
}

func takeIn[T kernel.Float](side []block[T], stride int, x, state, scratch []T) {
	norm := math.Sqrt(kernel.SumSquares(x))
	if norm < negligibleNorm {
		return
	}
	kernel.Scale(x, T(1/norm), x)
	for _, b := range side {
		gram, lines := scratch[:b.n*b.n], x[b.first*stride:]
		b.gram.Run(gram, lines, lines)
		// A running mean by the kernel that flushes subnormals, to which an unused line would decay.
		kernel.Momentum(gram, b.of(state), gram, kernel.MomentumStep[T]{Momentum: statisticsMemory, GradScale: 1 - statisticsMemory})
	}
}

// Refresh computes the roots from the estimates.
func (w *Whitener[T]) Refresh(state, scratch []T) {
	w.refresh(w.left, w.shape.Rows, w.shape.Cols, state, scratch)
	w.refresh(w.right, w.shape.Cols, w.shape.Rows, state, scratch)
}

func (w *Whitener[T]) refresh(side []block[T], length, across int, state, scratch []T) {
	var trace float64
	for _, b := range side {
		for i := range b.n {
			trace += float64(b.of(state)[i*b.n+i])
		}
	}
	if trace == 0 {
		return
	}
	// An estimate from few lines is mostly noise, and is trusted that much less.
	lines := float64(across) * (1 + statisticsMemory) / (1 - statisticsMemory)
	for _, b := range side {
		a, doubt := scratch[:b.n*b.n], float64(b.n)/lines
		kernel.Scale(a, T(float64(length)/trace), b.of(state))
		addDiagonal(a, b.n, T(leastDamping+doubt*doubt))
		b.inverseRoot(b.of(state[w.size:]), a, scratch[len(a):])
	}
}

// inverseRoot sets z to about a^−½ by the coupled form of Orthogonalize's iteration. It overwrites a.
func (b *block[T]) inverseRoot(z, a, scratch []T) {
	size, norm := len(a), math.Sqrt(kernel.SumSquares(a))
	product, polynomial := scratch[:size], scratch[size:2*size]
	kernel.Scale(a, T(1/norm), a)
	clear(z)
	addDiagonal(z, b.n, 1)
	for range iterations {
		b.square.Run(product, z, a)
		b.polynomial(polynomial, product)
		b.square.Run(product, a, polynomial)
		copy(a, product)
		b.square.Run(product, polynomial, z)
		copy(z, product)
	}
	kernel.Scale(z, T(1/math.Sqrt(norm)), z)
}
