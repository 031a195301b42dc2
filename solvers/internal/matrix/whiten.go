package matrix

import (
	"math"

	"github.com/basinopt/basin/solvers/internal/vector"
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
type Whitener[T vector.Float] struct {
	device      *vector.Device[T]
	shape       Shape
	left, right []block[T]
	size        int // of L and R together
	diagonal    []T // of L or R
}

// A block covers n rows or columns from first on, and its n×n elements lie from offset on.
type block[T vector.Float] struct {
	products[T]
	first, offset int
}

func (b *block[T]) of(x vector.Vector[T]) vector.Vector[T] { return x.Slice(b.offset, b.n*b.n) }

// NewWhitener plans the products.
func NewWhitener[T vector.Float](device *vector.Device[T], s Shape) *Whitener[T] {
	w := &Whitener[T]{device: device, shape: s, diagonal: make([]T, max(s.Rows, s.Cols))}
	w.left = w.cut(s.Rows, true)
	w.right = w.cut(s.Cols, false)
	return w
}

func (w *Whitener[T]) cut(length int, rows bool) (blocks []block[T]) {
	var b block[T]
	for first := 0; first < length; first += blockSize {
		if n := min(blockSize, length-first); n != b.n {
			b.products = planProducts(w.device, w.shape, n, rows)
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
func (w *Whitener[T]) NewState() vector.Vector[T] {
	state := vector.New(w.device, w.StateSize())
	for _, side := range [][]block[T]{w.left, w.right} {
		for _, b := range side {
			b.of(state.From(w.size)).AddDiagonal(b.n, 1)
		}
	}
	return state
}

// Whiten replaces x by L^−½·x·R^−½.
func (w *Whitener[T]) Whiten(x, state, scratch vector.Vector[T]) {
	half, rest := scratch.Slice(0, x.Len()), scratch.From(x.Len())
	w.timesRight(half, x, state, rest)
	w.timesLeft(x, half, state)
}

func (w *Whitener[T]) timesLeft(dst, x, state vector.Vector[T]) {
	for _, b := range w.left {
		at := b.first * w.shape.Cols
		b.apply.Run(dst.Slice(at, b.n*w.shape.Cols), b.of(state.From(w.size)), x.From(at))
	}
}

func (w *Whitener[T]) timesRight(dst, x, state, scratch vector.Vector[T]) {
	if len(w.right) == 1 {
		w.right[0].apply.Run(dst, x, w.right[0].of(state.From(w.size)))
		return
	}
	for _, b := range w.right {
		b.apply.Run(scratch.Slice(0, w.shape.Rows*b.n), x.From(b.first), b.of(state.From(w.size)))
		dst.From(b.first).CopyMatrix(vector.Strides{Row: w.shape.Cols, Col: 1}, scratch, vector.Strides{Row: b.n, Col: 1}, w.shape.Rows, b.n)
	}
}

// Observe takes a gradient G into the estimates: G·R⁻¹·Gᵀ into L and Gᵀ·L⁻¹·G into R, each scaled to a trace of 1.
func (w *Whitener[T]) Observe(g, state, scratch vector.Vector[T]) {
	half, rest := scratch.Slice(0, g.Len()), scratch.From(g.Len())
	w.timesRight(half, g, state, rest)
	takeIn(w.left, w.shape.Cols, half, state, rest)
	w.timesLeft(half, g, state)
	takeIn(w.right, 1, half, state, rest)
}

func takeIn[T vector.Float](side []block[T], stride int, x, state, scratch vector.Vector[T]) {
	norm := math.Sqrt(x.SumSquares())
	if norm < negligibleNorm {
		return
	}
	x.Scale(T(1/norm), x)
	for _, b := range side {
		gram, lines := scratch.Slice(0, b.n*b.n), x.From(b.first*stride)
		b.gram.Run(gram, lines, lines)
		// A running mean by the kernel that flushes subnormals, to which an unused line would decay.
		gram.Momentum(b.of(state), gram, vector.MomentumStep[T]{Momentum: statisticsMemory, GradScale: 1 - statisticsMemory})
	}
}

// Refresh computes the roots from the estimates.
func (w *Whitener[T]) Refresh(state, scratch vector.Vector[T]) {
	w.refresh(w.left, w.shape.Rows, w.shape.Cols, state, scratch)
	w.refresh(w.right, w.shape.Cols, w.shape.Rows, state, scratch)
}

func (w *Whitener[T]) refresh(side []block[T], length, across int, state, scratch vector.Vector[T]) {
	for _, b := range side {
		b.of(state).SampleTo(w.diagonal[b.first:][:b.n], b.n+1, 1)
	}
	w.device.Wait()
	var trace float64
	for _, x := range w.diagonal[:length] {
		trace += float64(x)
	}
	if trace == 0 {
		return
	}
	// An estimate from few lines is mostly noise, and is trusted that much less.
	lines := float64(across) * (1 + statisticsMemory) / (1 - statisticsMemory)
	for _, b := range side {
		a, doubt := scratch.Slice(0, b.n*b.n), float64(b.n)/lines
		a.Scale(T(float64(length)/trace), b.of(state))
		a.AddDiagonal(b.n, T(leastDamping+doubt*doubt))
		b.inverseRoot(b.of(state.From(w.size)), a, scratch.From(a.Len()))
	}
}

// inverseRoot sets z to about a^−½ by the coupled form of Orthogonalize's iteration. It overwrites a.
func (b *block[T]) inverseRoot(z, a, scratch vector.Vector[T]) {
	size, norm := a.Len(), a.Normalize(a, 0)
	product, polynomial := scratch.Slice(0, size), scratch.Slice(size, size)
	z.Zero()
	z.AddDiagonal(b.n, 1)
	for range iterations {
		b.square.Run(product, z, a)
		b.polynomial(polynomial, product)
		b.square.Run(product, a, polynomial)
		a.Copy(product)
		b.square.Run(product, polynomial, z)
		z.Copy(product)
	}
	z.DivideByRoot(norm)
}
