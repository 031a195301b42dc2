package models

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
)

// Quadratic is Σ ½aᵢxᵢ² + bᵢxᵢ, with the curvatures a and the slopes b, which may be nil.
func Quadratic(curvatures, slopes []float64) *Function {
	a, b, d := slices.Clone(curvatures), slices.Clone(slopes), len(curvatures)
	f := newFunction("a quadratic", d, 1)
	if len(b) != 0 && len(b) != d {
		f.err = fmt.Errorf("the quadratic has %d curvatures and %d slopes", d, len(b))
	}
	f.value = func(x []float64) (sum float64) {
		for i, v := range x {
			sum += a[i] * v * v
		}
		return sum/2 + floats.Dot(b, x[:len(b)])
	}
	f.graph = func(g formula, x *gorgonia.Node) *gorgonia.Node {
		ax := x
		if slices.ContainsFunc(a, func(c float64) bool { return c != 1 }) {
			ax = g.Mul(g.fixed("curvatures", a, d), x)
		}
		value := g.Times(g.dot(ax, x), 0.5)
		if len(b) > 0 {
			value = g.Add(value, g.dot(g.fixed("slopes", b, d), x))
		}
		return value
	}
	f.hessian = func(h *mat.SymBandDense, _ []float64) {
		for i, c := range a {
			h.SetSymBand(i, i, c)
		}
	}
	return f
}

// Ellipsoid is the Quadratic whose d curvatures rise geometrically from 1 to condition.
// With a condition of 1 it is ½‖x‖².
func Ellipsoid(d int, condition float64) *Function {
	f := newFunction("an ellipsoid", d, 1)
	if !(condition >= 1 && condition <= math.MaxFloat32) {
		f.err = fmt.Errorf("an ellipsoid's condition must be finite and at least 1, not %v", condition)
	}
	if f.err != nil {
		return f
	}
	curvatures := make([]float64, d)
	for i := range curvatures {
		curvatures[i] = math.Pow(condition, float64(i)/float64(max(d-1, 1)))
	}
	return Quadratic(curvatures, nil)
}

// A rotation of more than denseRotation variables has two factors, of at most maxRotation each.
const (
	denseRotation = 256
	maxRotation   = 1024
)

// RotatedEllipsoid is Ellipsoid at Rx, for a random rotation R that the seed fixes. Above 256 variables
// R is the Kronecker product of two smaller ones, to stay fast, and d must be a product of two numbers up to 1,024.
func RotatedEllipsoid(d int, condition float64, seed uint64) *Function {
	plain := Ellipsoid(d, condition)
	if plain.err != nil {
		return plain
	}
	rows := 1
	for n := 2; d > denseRotation && n*n <= d; n++ {
		if d%n == 0 {
			rows = n
		}
	}
	columns := d / rows
	if columns > maxRotation {
		return &Function{err: fmt.Errorf("a rotated ellipsoid's size must be a product of two numbers up to %d, and %d is not", maxRotation, d)}
	}
	rng := rand.New(rand.NewPCG(seed, 0x726f74617465))
	left, right := rotation(rng, rows), rotation(rng, columns)
	return &Function{
		dim: d,
		value: func(x []float64) float64 {
			var half, turned mat.Dense
			half.Mul(left, mat.NewDense(rows, columns, x))
			turned.Mul(&half, right)
			return plain.value(turned.RawMatrix().Data)
		},
		graph: func(g formula, x *gorgonia.Node) *gorgonia.Node {
			x = g.MatMul(g.Reshape(x, rows, columns), g.fixed("right", right.RawMatrix().Data, columns, columns))
			if rows > 1 {
				x = g.MatMul(g.fixed("left", left.RawMatrix().Data, rows, rows), x)
			}
			return plain.graph(g, g.Reshape(x, d))
		},
	}
}

// rotation returns a uniformly random orthogonal matrix: normal rows, made orthonormal in turn.
func rotation(rng *rand.Rand, n int) *mat.Dense {
	q := mat.NewDense(n, n, nil)
	for i := range n {
		row := q.RawRowView(i)
		for j := range row {
			row[j] = rng.NormFloat64()
		}
		for j := range i {
			floats.AddScaled(row, -floats.Dot(row, q.RawRowView(j)), q.RawRowView(j))
		}
		floats.Scale(1/floats.Norm(row, 2), row)
	}
	return q
}
