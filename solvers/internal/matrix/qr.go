package matrix

import (
	"math"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// panelRows is the number of reflections that are applied at once, as matrix products.
const panelRows = 32

// An orthonormalizer does to the rows of an n×n matrix what a QR decomposition does to columns. It uses Householder
// reflections, which unlike Gram-Schmidt complete the basis where the rows are dependent, in the compact form
// I − VᵀTV of Schreiber and Van Loan (1989). Gonum's QR has no float32, and would take most of a step's time.
type orthonormalizer[T kernel.Float] struct {
	n      int
	panels []panel[T]
}

// A panel is the reflections of rows from first on. They act on the trailing block of size×size, whose corner is (first, first).
type panel[T kernel.Float] struct {
	first, rows, size int
	// With A the block: V·Vᵀ, A·Vᵀ, that times T or Tᵀ, and that times V.
	gram, project, mix, mixBack, expand *kernel.Product[T]
}

func rowMajor(cols int) kernel.Strides    { return kernel.Strides{Row: cols, Col: 1} }
func columnMajor(rows int) kernel.Strides { return kernel.Strides{Row: 1, Col: rows} }

func newOrthonormalizer[T kernel.Float](n int) *orthonormalizer[T] {
	o := &orthonormalizer[T]{n: n}
	for first := 0; first < n; first += panelRows {
		rows, size := min(panelRows, n-first), n-first
		o.panels = append(o.panels, panel[T]{
			first: first, rows: rows, size: size,
			gram:    kernel.NewProduct[T](rows, rows, size, rowMajor(n), columnMajor(n), nil),
			project: kernel.NewProduct[T](size, rows, size, rowMajor(n), columnMajor(n), nil),
			mix:     kernel.NewProduct[T](size, rows, rows, rowMajor(rows), rowMajor(rows), nil),
			mixBack: kernel.NewProduct[T](size, rows, rows, rowMajor(rows), columnMajor(rows), nil),
			expand:  kernel.NewProduct[T](size, size, rows, rowMajor(rows), rowMajor(n), nil),
		})
	}
	return o
}

func (o *orthonormalizer[T]) scratch() int { return o.n * (o.n + 3*panelRows) }

// run sets q to orthonormal rows of which the first k span the first k rows of a, for every k. It overwrites a.
func (o *orthonormalizer[T]) run(q, a, scratch []T) {
	n := o.n
	triangles, scratch := scratch[:n*panelRows], scratch[n*panelRows:]
	for _, p := range o.panels {
		v, t := a[p.first*(n+1):], triangles[p.first*panelRows:][:p.rows*p.rows]
		p.factor(v, t, n, scratch)
		if p.rows < p.size {
			p.reflect(v, v, t, p.mix, p.rows, n, scratch)
		}
	}
	clear(q)
	vector.Of(q).AddDiagonal(n, 1)
	for i := len(o.panels) - 1; i >= 0; i-- {
		p := &o.panels[i]
		p.reflect(q[p.first*(n+1):], a[p.first*(n+1):], triangles[p.first*panelRows:], p.mixBack, 0, n, scratch)
	}
}

// factor replaces the panel's rows, which lie stride apart, by V, and fills in T.
func (p *panel[T]) factor(v, t []T, stride int, scratch []T) {
	clear(t)
	for i := range p.rows {
		clear(v[i*stride:][:i])
		x := v[i*stride:][i:p.size]
		tau := householder(x)
		t[i*p.rows+i] = tau
		for j := i + 1; j < p.rows; j++ {
			y := v[j*stride:][i:p.size]
			kernel.AddScaled(y, y, -tau*kernel.Dot(x, y), x)
		}
	}
	gram := scratch[:len(t)]
	p.gram.Run(gram, v, v)
	for i := range p.rows {
		for j := range i {
			t[j*p.rows+i] = -t[i*p.rows+i] * kernel.Dot(t[j*p.rows:][j:i], gram[i*p.rows:][j:i])
		}
	}
}

// householder replaces x by the v for which I − tau·vvᵀ takes x to the first axis. It is the identity for a negligible x.
func householder[T kernel.Float](x []T) (tau T) {
	const negligible = 1e-18 // its square still fits a float32
	head, norm := float64(x[0]), math.Sqrt(kernel.SumSquares(x))
	if norm < negligible {
		clear(x)
		return 0
	}
	norm = math.Copysign(norm, head)
	kernel.Scale(x, T(1/(head+norm)), x)
	x[0] = 1
	return T((head + norm) / norm)
}

// reflect multiplies the rows of a block, but for the first skipped ones, by I − VᵀTV, with T as mix reads it.
func (p *panel[T]) reflect(block, v, t []T, mix *kernel.Product[T], skipped, stride int, scratch []T) {
	narrow := p.size * p.rows
	projected, mixed, change := scratch[:narrow], scratch[narrow:2*narrow], scratch[2*narrow:]
	p.project.Run(projected, block, v)
	mix.Run(mixed, projected, t)
	p.expand.Run(change, mixed, v)
	for i := skipped; i < p.size; i++ {
		row := block[i*stride:][:p.size]
		kernel.AddScaled(row, row, -1, change[i*p.size:])
	}
}
