package solvers

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// A product is ZoVH's inverse Hessian times its gradient, in the coordinates of their
// directions. With g = Σ γₖuₖ and H = Σ cₖuₖuₖᵀ, Woodbury's identity gives
//
//	(H + λI)⁻¹g = Σ (γₖ − zₖ)uₖ/λ, where (λI + diag(c)·G) z = diag(c)·t
//
// G is the directions' Gram matrix, or for the approximate inverse its diagonal, and tₖ = uₖ·g.
type product struct {
	lambda    float64
	curvature []float64 // c
	dots      []float64 // t
	norms     []float64 // ‖uₖ‖²
	gram      []float64 // G below its diagonal, row by row; empty for the approximate inverse
	// divisor is what γ was divided by, if g and H share their directions, and otherwise 0.
	// Sharing would bias the product, so each tₖ then leaves out uₖ's own part of g.
	divisor float64
	// guarded keeps each pivot at least λ/2 from zero. One near it would make a step a hundred times too long.
	guarded bool

	work    []float64
	indices []int
}

// correct subtracts z from γ, and overwrites the dots and the Gram matrix.
// If the system has no solution it returns false, and γ is as it was.
func (p *product) correct(gamma []float64) bool {
	if p.divisor > 0 {
		for k := range gamma {
			p.dots[k] = (p.dots[k] - gamma[k]*p.norms[k]) * p.divisor / (p.divisor - 1)
		}
	}
	solve := p.solveDiagonal
	if len(p.gram) > 0 {
		solve = p.solveExactly
	}
	if !solve() {
		return false
	}
	floats.Sub(gamma, p.dots)
	return true
}

func (p *product) pivot(k int) float64 {
	pivot := p.lambda + p.curvature[k]*p.norms[k]
	if p.guarded {
		return math.Copysign(max(math.Abs(pivot), p.lambda/2), pivot)
	}
	return pivot
}

func (p *product) solveDiagonal() bool {
	for k, c := range p.curvature {
		pivot := p.pivot(k)
		if pivot == 0 {
			return false
		}
		p.dots[k] *= c / pivot
	}
	return true
}

func (p *product) solveExactly() bool {
	m := len(p.dots)
	for k, c := range p.curvature {
		// Row k above the diagonal comes from the rows below, which are still as measured.
		row := p.gram[k*m:][:m]
		for j := k + 1; j < m; j++ {
			row[j] = p.gram[j*m+k]
		}
		size := p.lambda + math.Abs(c)*p.norms[k]
		floats.Scale(c/size, row)
		row[k], p.dots[k] = p.pivot(k)/size, p.dots[k]*c/size
	}
	// Each row was scaled to a size of about 1, which stands for the system's norm.
	p.work, p.indices = slices.Grow(p.work[:0], 4*m)[:4*m], slices.Grow(p.indices[:0], 2*m)[:2*m]
	system, swaps := blas64.General{Rows: m, Cols: m, Stride: m, Data: p.gram}, p.indices[:m]
	if !lapack64.Getrf(system, swaps) || lapack64.Gecon(lapack.MaxRowSum, system, 1, p.work, p.indices[m:]) < 1e-14 {
		return false
	}
	lapack64.Getrs(blas.NoTrans, system, blas64.General{Rows: m, Cols: 1, Stride: 1, Data: p.dots}, swaps)
	return true
}
