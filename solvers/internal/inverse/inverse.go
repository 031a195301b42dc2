// Package inverse holds the products of an inverse curvature and a gradient that ZoVH can take.
package inverse

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// A Product is ZoVH's inverse Hessian times its gradient, in the coordinates of their
// directions. With g = Σ γₖuₖ and H = Σ cₖuₖuₖᵀ, Woodbury's identity gives
//
//	(H + λI)⁻¹g = Σ (γₖ − zₖ)uₖ/λ, where (λI + diag(c)·G) z = diag(c)·t
//
// G is the directions' Gram matrix, or for the approximate inverse its diagonal, and tₖ = uₖ·g.
type Product struct {
	Lambda    float64
	Curvature []float64 // c
	Dots      []float64 // t
	Norms     []float64 // ‖uₖ‖²
	Gram      []float64 // G below its diagonal, row by row; empty for the approximate inverse
	// Divisor is what γ was divided by, if g and H share their directions, and otherwise 0.
	// Sharing would bias the product, so each tₖ then leaves out uₖ's own part of g.
	Divisor float64
	// Guarded keeps each pivot at least λ/2 from zero. One near it would make a step a hundred times too long.
	Guarded bool

	work    []float64
	indices []int
}

// Correct subtracts z from γ, and overwrites the dots and the Gram matrix.
// If the system has no solution it returns false, and γ is as it was.
func (p *Product) Correct(gamma []float64) bool {
	if p.Divisor > 0 {
		for k := range gamma {
			p.Dots[k] = (p.Dots[k] - gamma[k]*p.Norms[k]) * p.Divisor / (p.Divisor - 1)
		}
	}
	solve := p.solveDiagonal
	if len(p.Gram) > 0 {
		solve = p.solveExactly
	}
	if !solve() {
		return false
	}
	floats.Sub(gamma, p.Dots)
	return true
}

func (p *Product) pivot(k int) float64 {
	pivot := p.Lambda + p.Curvature[k]*p.Norms[k]
	if p.Guarded {
		return math.Copysign(max(math.Abs(pivot), p.Lambda/2), pivot)
	}
	return pivot
}

func (p *Product) solveDiagonal() bool {
	for k, c := range p.Curvature {
		pivot := p.pivot(k)
		if pivot == 0 {
			return false
		}
		p.Dots[k] *= c / pivot
	}
	return true
}

func (p *Product) solveExactly() bool {
	m := len(p.Dots)
	for k, c := range p.Curvature {
		// Row k above the diagonal comes from the rows below, which are still as measured.
		row := p.Gram[k*m:][:m]
		for j := k + 1; j < m; j++ {
			row[j] = p.Gram[j*m+k]
		}
		size := p.Lambda + math.Abs(c)*p.Norms[k]
		floats.Scale(c/size, row)
		row[k], p.Dots[k] = p.pivot(k)/size, p.Dots[k]*c/size
	}
	// Each row was scaled to a size of about 1, which stands for the system's norm.
	p.work, p.indices = slices.Grow(p.work[:0], 4*m)[:4*m], slices.Grow(p.indices[:0], 2*m)[:2*m]
	system, swaps := blas64.General{Rows: m, Cols: m, Stride: m, Data: p.Gram}, p.indices[:m]
	if !lapack64.Getrf(system, swaps) || lapack64.Gecon(lapack.MaxRowSum, system, 1, p.work, p.indices[m:]) < 1e-14 {
		return false
	}
	lapack64.Getrs(blas.NoTrans, system, blas64.General{Rows: m, Cols: 1, Stride: 1, Data: p.Dots}, swaps)
	return true
}
