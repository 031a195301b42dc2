package hessian

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/basinopt/basin/internal/random"
	"gonum.org/v1/gonum/floats"
)

// Directions is a way of drawing directions. Those of fixed length see only the
// trace-free part of the Hessian, so the Estimator also queries x itself and
// restores the trace from it.
type Directions int

const (
	// Gaussian directions are standard normal.
	Gaussian Directions = iota
	// Sphere directions are uniform on the sphere of radius √d.
	Sphere
	// Orthogonal directions are Sphere directions that are orthogonal within one
	// call, in blocks of d if there are more.
	Orthogonal
)

// draw returns a round that has directions and weights but no values yet.
func (e *Estimator) draw(queries, dim int) (round, error) {
	r := round{u: slices.Collect(slices.Chunk(make([]float64, queries*dim), dim))}
	if e.Proposal != nil {
		return r, e.propose(&r)
	}
	r.weight = slices.Repeat([]float64{1}, queries)
	seed := random.Derive(random.Named(e.Seed, "hessian"), e.calls)
	for k, u := range r.u {
		random.Normal(u, seed, uint64(k*dim))
		if e.Directions == Orthogonal {
			for _, v := range r.u[k-k%dim : k] {
				floats.AddScaled(u, -floats.Dot(u, v)/float64(dim), v)
			}
		}
		if e.Directions != Gaussian {
			floats.Scale(math.Sqrt(float64(dim))/floats.Norm(u, 2), u)
		}
	}
	return r, nil
}

func (e *Estimator) propose(r *round) error {
	for _, u := range r.u {
		drawn := e.Proposal.Rand(nil)
		if len(drawn) != len(u) {
			return fmt.Errorf("the Proposal draws %d numbers, but the point has %d", len(drawn), len(u))
		}
		copy(u, drawn)
		r.weight = append(r.weight, -floats.Dot(u, u)/2-e.Proposal.LogProb(u))
	}
	logTotal := floats.LogSumExp(r.weight)
	if !finite(logTotal) {
		return errors.New("the Proposal's LogProb is not finite at its own draws")
	}
	for k, logWeight := range r.weight {
		r.weight[k] = float64(len(r.u)) * math.Exp(logWeight-logTotal)
	}
	return nil
}

// orthogonalPairs counts the ordered pairs among n directions that share a block.
func orthogonalPairs(n, dim int) int {
	rest := n % dim
	return (n-rest)*(dim-1) + rest*(rest-1)
}
