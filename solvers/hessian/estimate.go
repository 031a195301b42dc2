package hessian

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/basinopt/basin/solvers/internal/inverse"
	"gonum.org/v1/gonum/floats"
)

// An Estimate is an estimated Hessian, with the gradient that its queries give.
// Later calls of the Estimator do not change it.
type Estimate struct {
	LowRank
	identity []float64 // direction k contributes coef[k]·uuᵀ + identity[k]·I
	slope    []float64 // and slope[k]·u to the gradient
	divisor  float64   // directions, less what the baselines took from them
}

// combine applies the design's formula to the queries of the history.
func combine(history []round, d design, pooled bool) *Estimate {
	e := &Estimate{LowRank: LowRank{dim: d.dim}}
	if pooled {
		e.add(history, d)
	} else {
		for i := range history {
			e.add(history[i:i+1], d)
		}
	}
	floats.Scale(1/e.divisor, e.coef)
	floats.Scale(1/e.divisor, e.slope)
	e.identity = make([]float64, len(e.coef))
	if d.method == CentralDifference {
		return e
	}
	// Averaged's coefficients sum to zero, so its −I terms cancel in the estimate
	// and matter only to the standard error.
	floats.ScaleTo(e.identity, -1, e.coef)
	if d.directions != Gaussian {
		e.restoreTrace(history, d)
	}
	if d.method != Averaged || d.directions != Gaussian {
		e.shift = floats.Sum(e.identity)
	}
	return e
}

// add appends the terms of rounds that share a baseline, not yet divided.
func (e *Estimate) add(rounds []round, d design) {
	var count, mean, pairs float64
	for _, r := range rounds {
		count += float64(len(r.u))
		mean += floats.Dot(r.weight, r.plus)
		pairs += float64(orthogonalPairs(len(r.u), d.dim))
	}
	mean /= count
	e.divisor += count
	if d.method == Averaged {
		e.divisor--
		if d.directions == Orthogonal && d.dim > 1 {
			// Orthogonal directions' errors cancel in the mean, which then costs less.
			e.divisor += pairs / (count * float64(d.dim-1))
		}
	}
	gain := 1.0
	if d.directions != Gaussian {
		gain = float64(d.dim+2) / float64(d.dim) // a sphere's fourth moments are smaller
	}
	for _, r := range rounds {
		for k, u := range r.u {
			curve := r.difference(k)
			switch d.method {
			case Averaged:
				curve = r.plus[k] - mean
			case SteinOnePoint:
				curve = r.plus[k]
			}
			slope := curve
			if d.twoSided() {
				slope = (r.plus[k] - r.minus[k]) / 2
			}
			e.u = append(e.u, u)
			e.coef = append(e.coef, gain*r.weight[k]*curve/(d.radius*d.radius))
			e.slope = append(e.slope, r.weight[k]*slope/d.radius)
		}
	}
}

// difference is how far direction k's values lie above the centre's.
func (r *round) difference(k int) float64 {
	if r.minus == nil {
		return r.plus[k] - r.centre
	}
	return (r.plus[k]+r.minus[k])/2 - r.centre
}

// restoreTrace adds tr(H)/d · I, using that the mean difference is ½μ²tr(H).
func (e *Estimate) restoreTrace(history []round, d design) {
	scale := 2 / (d.radius * d.radius * float64(d.dim) * float64(len(e.u)))
	terms := e.identity
	for _, r := range history {
		for k := range r.u {
			terms[k] += scale * r.difference(k)
		}
		terms = terms[len(r.u):]
	}
}

// Gradient returns the estimate of the gradient from the same queries.
func (e *Estimate) Gradient() []float64 {
	g := make([]float64, e.dim)
	for k, u := range e.u {
		floats.AddScaled(g, e.slope[k], u)
	}
	return g
}

// StdErr returns the standard error in the Frobenius norm: the typical distance
// of such an estimate from its expectation, judged by the spread of its terms.
// An estimate whose Norm is not well above StdErr is noise. Bias is not
// included. With one direction there is no spread, and StdErr is +Inf.
func (e *Estimate) StdErr() float64 {
	m := float64(len(e.u))
	if m < 2 {
		return math.Inf(1)
	}
	squares := 0.0
	for k, u := range e.u {
		along := e.coef[k] * floats.Dot(u, u)
		squares += along*along + e.identity[k]*(2*along+float64(e.dim)*e.identity[k])
	}
	norm := e.Norm()
	return math.Sqrt(max(0, m*squares-norm*norm) / (m - 1))
}

// ApproxInverse returns (H + λI)⁻¹ as it would be if the directions were
// orthogonal, in O(Md) time. It is exact when they are; for random directions
// the gap falls as 1/√d. The error matches [ErrSingular] if there is no inverse.
func (e *Estimate) ApproxInverse(lambda float64) (*LowRank, error) {
	if err := checkLambda(lambda); err != nil {
		return nil, err
	}
	base := e.shift + lambda
	inverse := &LowRank{dim: e.dim, shift: 1 / base, u: e.u, coef: slices.Clone(e.coef)}
	for k, u := range e.u {
		along := e.coef[k] * floats.Dot(u, u)
		if base == 0 || negligible(base+along, math.Abs(base)) {
			return nil, singular(lambda)
		}
		inverse.coef[k] /= -base * (base + along)
	}
	return inverse, nil
}

// DecoupledProduct returns ApproxInverse(λ) times the gradient of another
// estimate, whose directions should be independent of this one's. For the exact
// inverse, multiply Inverse(λ) by that gradient.
func (e *Estimate) DecoupledProduct(other *Estimate, lambda float64) ([]float64, error) {
	if other == nil {
		return nil, errors.New("hessian: the estimate for the gradient is nil")
	}
	inverse, err := e.ApproxInverse(lambda)
	if err != nil {
		return nil, err
	}
	return inverse.MulVec(other.Gradient())
}

// SharedProduct returns ApproxInverse(λ) times Gradient, both from the same
// queries. Each term of the inverse meets a gradient that leaves out its own
// direction, which removes the bias that sharing would cause. Averaged needs
// three directions for it, and the other methods two.
func (e *Estimate) SharedProduct(lambda float64) ([]float64, error) {
	if e.divisor < 2 {
		return nil, fmt.Errorf("hessian: %d directions are too few for SharedProduct; raise Queries or History", len(e.u))
	}
	if _, err := e.ApproxInverse(lambda); err != nil {
		return nil, err
	}
	g, gamma := e.Gradient(), slices.Clone(e.slope)
	p := inverse.Product{Lambda: e.shift + lambda, Curvature: e.coef, Divisor: e.divisor}
	for _, u := range e.u {
		p.Dots, p.Norms = append(p.Dots, floats.Dot(u, g)), append(p.Norms, floats.Dot(u, u))
	}
	if !p.Correct(gamma) {
		return nil, singular(lambda)
	}
	product := make([]float64, e.dim)
	for k, u := range e.u {
		floats.AddScaled(product, gamma[k]/p.Lambda, u)
	}
	return product, nil
}
