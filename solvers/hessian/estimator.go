package hessian

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distmv"
)

// Method is a formula for the Hessian. Below, y± = f(x ± μu) and y₀ = f(x), and
// each formula is averaged over K directions u.
type Method int

const (
	// Averaged is (y₊ − b)/μ² · uuᵀ, where b is the mean of the y₊ and the sum is
	// divided by K−1. It is unbiased and takes K evaluations.
	Averaged Method = iota
	// SteinOnePoint is y₊/μ² · (uuᵀ − I), from K evaluations.
	SteinOnePoint
	// SteinTwoPoint is (y₊ − y₀)/μ² · (uuᵀ − I), from K+1 evaluations.
	SteinTwoPoint
	// SteinThreePoint is (y₊ + y₋ − 2y₀)/(2μ²) · (uuᵀ − I), from 2K+1 evaluations.
	SteinThreePoint
	// CentralDifference is (y₊ + y₋ − 2y₀)/(2μ²) · uuᵀ, from 2K+1 evaluations. It is
	// biased by ½tr(H)·I.
	CentralDifference
)

// maxElements caps directions × dimension: 8 GiB of float64.
const maxElements = 1 << 30

// An Estimator draws directions and turns function values into estimates. The
// zero value is ready to use. It is not safe for concurrent use.
type Estimator struct {
	// Method is the formula. The default is Averaged.
	Method Method
	// Directions is how directions are drawn. The default is Gaussian.
	Directions Directions
	// Proposal, if set, draws the directions in place of the standard normal
	// density. Each is weighed by the ratio of the two densities, scaled to a mean
	// of one, which leaves a bias that fades as Queries grows.
	Proposal distmv.RandLogProber
	// Queries (K) is the number of directions drawn by each call. The default is 3.
	Queries int
	// History (N) is the number of calls, this one included, whose queries make up
	// an estimate. Reuse lowers the variance, and adds a bias if x moves between
	// calls. The default is 1.
	History int
	// Pooled makes Averaged subtract one mean from the whole history, as its paper
	// does. By default each call's values are centred on their own mean, because a
	// change of x or of batch between calls would swamp the signal.
	Pooled bool
	// Radius (μ) is the distance of the probes. The default is 0.1.
	Radius float64
	// Seed fixes the directions, unless Proposal draws them.
	Seed uint64

	calls   uint64
	design  design
	history []round
}

// design is what must stay the same for queries to be reused.
type design struct {
	method     Method
	directions Directions
	dim        int
	radius     float64
}

// needsCentre reports whether f(x) is queried. Directions of fixed length are
// blind to the trace, which that one query restores.
func (d design) needsCentre() bool {
	return d.method >= SteinTwoPoint || d.directions != Gaussian
}

func (d design) twoSided() bool { return d.method >= SteinThreePoint }

// round holds the queries of one call.
type round struct {
	u           [][]float64
	weight      []float64 // importance weights, with a mean of one
	plus, minus []float64
	centre      float64
}

// Estimate queries f around x and returns the Hessian there. It leaves x as it
// is. A value of f that is not finite is an error, and an error leaves the
// history unchanged.
func (e *Estimator) Estimate(f func([]float64) float64, x []float64) (*Estimate, error) {
	if f == nil {
		return nil, errors.New("hessian: the function is nil")
	}
	return e.estimate(func(p []float64) (float64, error) { return f(p), nil }, x)
}

func (e *Estimator) estimate(f func([]float64) (float64, error), x []float64) (*Estimate, error) {
	d := design{e.Method, e.Directions, len(x), cmp.Or(e.Radius, 0.1)}
	queries, reused := cmp.Or(e.Queries, 3), cmp.Or(e.History, 1)-1
	if err := e.check(d, queries, reused); err != nil {
		return nil, fmt.Errorf("hessian: %w", err)
	}
	r, err := e.draw(queries, len(x))
	if err != nil {
		return nil, fmt.Errorf("hessian: %w", err)
	}
	if err := r.query(f, x, d); err != nil {
		return nil, fmt.Errorf("hessian: %w", err)
	}
	history := append(slices.Clone(e.history[max(0, len(e.history)-reused):]), r)
	estimate := combine(history, d, e.Pooled)
	if !finite(floats.Norm(estimate.coef, 1) + estimate.shift) {
		return nil, errors.New("hessian: the estimate overflows; rescale the function or raise Radius")
	}
	e.calls, e.design, e.history = e.calls+1, d, history
	return estimate, nil
}

func (e *Estimator) check(d design, queries, reused int) error {
	switch {
	case d.dim == 0:
		return errors.New("the point is empty")
	case d.method < Averaged || d.method > CentralDifference:
		return fmt.Errorf("unknown Method %d", d.method)
	case d.directions < Gaussian || d.directions > Orthogonal:
		return fmt.Errorf("unknown Directions %d", d.directions)
	case e.Proposal != nil && d.directions != Gaussian:
		return errors.New("both Proposal and Directions are set; choose one")
	case d.radius < 0 || !finite(d.radius):
		return fmt.Errorf("the Radius is %v; it must be positive and finite", d.radius)
	case queries < 0 || reused < 0:
		return fmt.Errorf("the Queries and History are %d and %d; neither may be negative", e.Queries, e.History)
	case queries < 2 && d.method == Averaged:
		return errors.New("the Averaged method needs Queries of 2 or more")
	case float64(queries)*float64(min(reused, len(e.history))+1)*float64(d.dim) > maxElements:
		return fmt.Errorf("the directions would hold over %d numbers; lower Queries or History", maxElements)
	case reused > 0 && len(e.history) > 0 && d != e.design:
		return errors.New("the dimension, Method, Directions or Radius changed, so old queries cannot be reused; use a new Estimator")
	}
	return nil
}

// query fills in the function's values along the round's directions.
func (r *round) query(f func([]float64) (float64, error), x []float64, d design) (err error) {
	probe := make([]float64, len(x))
	at := func(step float64, u []float64) (y float64) {
		if err != nil {
			return 0
		}
		if y, err = f(floats.AddScaledTo(probe, x, step, u)); err == nil && !finite(y) {
			err = fmt.Errorf("the function is %v at a probe; check the point, or lower Radius", y)
		}
		return y
	}
	if d.needsCentre() {
		r.centre = at(0, r.u[0])
	}
	for _, u := range r.u {
		r.plus = append(r.plus, at(d.radius, u))
		if d.twoSided() {
			r.minus = append(r.minus, at(-d.radius, u))
		}
	}
	return err
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
