package hessian

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// ErrSingular reports that H + λI has no inverse at working precision.
var ErrSingular = errors.New("hessian: singular system")

// LowRank is a symmetric matrix held as s·I + Σ cₖuₖuₖᵀ. It is a [mat.Symmetric],
// so (*mat.SymDense).CopySym gives its dense form.
type LowRank struct {
	dim   int
	shift float64
	coef  []float64
	u     [][]float64 // shared between matrices, never written
}

// Dims returns the numbers of rows and columns.
func (m *LowRank) Dims() (rows, cols int) { return m.dim, m.dim }

// SymmetricDim returns the number of rows, which is that of columns.
func (m *LowRank) SymmetricDim() int { return m.dim }

// T returns the matrix itself.
func (m *LowRank) T() mat.Matrix { return m }

// At returns one element, in O(M) time. Like every gonum matrix, it panics on an
// index out of range.
func (m *LowRank) At(i, j int) float64 {
	sum := 0.0
	if i == j {
		sum = m.shift
	}
	for k, u := range m.u {
		sum += m.coef[k] * (u[i] * u[j])
	}
	return sum
}

// MulVec returns the product with v.
func (m *LowRank) MulVec(v []float64) ([]float64, error) {
	if len(v) != m.dim {
		return nil, fmt.Errorf("hessian: the vector has %d elements, but the matrix has %d columns", len(v), m.dim)
	}
	product := floats.ScaleTo(make([]float64, m.dim), m.shift, v)
	for k, u := range m.u {
		floats.AddScaled(product, m.coef[k]*floats.Dot(u, v), u)
	}
	return product, nil
}

// Diagonal returns the diagonal elements.
func (m *LowRank) Diagonal() []float64 {
	diagonal := slices.Repeat([]float64{m.shift}, m.dim)
	for k, u := range m.u {
		for i, v := range u {
			diagonal[i] += m.coef[k] * (v * v)
		}
	}
	return diagonal
}

// Trace returns the sum of the diagonal.
func (m *LowRank) Trace() float64 { return floats.Sum(m.Diagonal()) }

// Norm returns the Frobenius norm.
func (m *LowRank) Norm() float64 {
	if m.dim <= len(m.u) {
		return mat.Norm(m.dense(), 2)
	}
	squares := m.shift * m.shift * float64(m.dim)
	for k, u := range m.u {
		along := m.coef[k] * floats.Dot(u, u)
		squares += along * (along + 2*m.shift)
		for j, v := range m.u[:k] {
			dot := floats.Dot(u, v)
			squares += 2 * m.coef[k] * m.coef[j] * dot * dot
		}
	}
	return math.Sqrt(max(0, squares))
}

// Inverse returns (H + λI)⁻¹ exactly, again in low-rank form, in O(M²d) time.
// The error matches [ErrSingular] if there is no inverse.
func (m *LowRank) Inverse(lambda float64) (*LowRank, error) {
	if err := checkLambda(lambda); err != nil {
		return nil, err
	}
	values, vectors, ok := m.spectrum()
	if !ok {
		return nil, singular(lambda)
	}
	// Outside the span of the directions, H + λI is base·I.
	base := m.shift + lambda
	largest := max(floats.Norm(values, math.Inf(1)), math.Abs(m.shift), lambda)
	inverse := &LowRank{dim: m.dim}
	if len(values) < m.dim {
		if negligible(base, largest) {
			return nil, singular(lambda)
		}
		inverse.shift = 1 / base
	}
	for i, value := range values {
		if negligible(value+lambda, largest) {
			return nil, singular(lambda)
		}
		inverse.coef = append(inverse.coef, 1/(value+lambda)-inverse.shift)
		inverse.u = append(inverse.u, mat.Col(nil, i, vectors))
	}
	return inverse, nil
}

// spectrum returns the eigenvalues and eigenvectors in the span of the directions.
func (m *LowRank) spectrum() (values []float64, vectors *mat.Dense, ok bool) {
	if m.dim <= len(m.u) {
		var eigen mat.EigenSym
		if !eigen.Factorize(m.dense(), true) {
			return nil, nil, false
		}
		vectors = new(mat.Dense)
		eigen.VectorsTo(vectors)
		return eigen.Values(nil), vectors, true
	}
	// Restate the matrix in an orthonormal basis of the span, where it is M×M.
	rank := len(m.u)
	directions := mat.NewDense(rank, m.dim, slices.Concat(m.u...))
	var svd mat.SVD
	if !svd.Factorize(directions, mat.SVDThinV) {
		return nil, nil, false
	}
	var basis, coordinates, lifted mat.Dense
	svd.VTo(&basis)
	coordinates.Mul(directions, &basis)
	small := LowRank{dim: rank, shift: m.shift, coef: m.coef}
	for k := range rank {
		small.u = append(small.u, coordinates.RawRowView(k))
	}
	if values, vectors, ok = small.spectrum(); ok {
		lifted.Mul(&basis, vectors)
	}
	return values, &lifted, ok
}

func (m *LowRank) dense() *mat.SymDense {
	dense := mat.NewSymDense(m.dim, nil)
	for i := range m.dim {
		dense.SetSym(i, i, m.shift)
	}
	for k, u := range m.u {
		dense.SymRankOne(dense, m.coef[k], mat.NewVecDense(m.dim, u))
	}
	return dense
}

// negligible reports whether v is lost in the rounding of numbers of that size.
func negligible(v, size float64) bool { return math.Abs(v) <= 1e-14*size }

func singular(lambda float64) error {
	return fmt.Errorf("%w at λ = %v; choose a larger λ", ErrSingular, lambda)
}

func checkLambda(lambda float64) error {
	if lambda < 0 || !finite(lambda) {
		return fmt.Errorf("hessian: λ is %v; it must be finite and not negative", lambda)
	}
	return nil
}
