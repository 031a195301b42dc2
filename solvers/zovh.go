package solvers

import (
	"cmp"

	"gorgonia.org/gorgonia"
)

// ZoVH is the zeroth-order method of Qiu, Hong, Xu and Shu (arXiv 2605.30960).
// A step evaluates yₖ = loss(w + μuₖ) along K normal directions, on one batch, and
// reuses the last N steps: M = NK values and the seeds of their directions. With
// b the mean of the y and νₖ = (yₖ − b)/μ², it estimates
//
//	g = Σ μνₖuₖ/(M−1)
//	H = Σ νₖuₖuₖᵀ/(M−1)
//	p ≈ (H + λI)⁻¹g, corrected for the directions that g and H share
//	w ← w − Rate·p/√v
//
// where v is one number, the running mean of p² over all weights. It costs K
// forward passes, and beyond inference one copy of the weights, whatever N and K.
//
// Three guards, which the paper lacks, are on unless Literal is set. Each step's
// y are centred on their own mean, since the change from batch to batch would
// swamp the signal. The inverse's pivots stay at least λ/2 from zero. And with
// fewer than 4M weights, H is left out.
//
// Its gain over [ZOO] comes from the baseline b and from reuse, not from H.
type ZoVH struct {
	// Loss is the cost, or the node of per-sample losses, whose mean is then used.
	Loss *gorgonia.Node
	// Steps is the number of steps you plan to take: the horizon of the schedules.
	Steps int
	// Rate is the length of a step for each weight. The default falls linearly
	// from 0.01·s, where s is the root mean square of the starting weights.
	Rate Schedule
	// Radius is μ. The default is 0.01·s.
	Radius Schedule
	// Queries is K. The default is 3.
	Queries int
	// History is N. The default is 4; 1 reuses nothing.
	History int
	// Regularization is λ. The default is 0.1.
	Regularization float64
	// Anchor takes the loss at w for b, at one more evaluation a step, and divides by M.
	Anchor bool
	// Decoupled takes g and H from separate directions, at 2K evaluations a step.
	Decoupled bool
	// ExactInverse solves an M×M system in place of treating the directions as orthogonal.
	ExactInverse bool
	// Literal selects the paper's method: no guards, the raw step, and a default Radius of 0.1.
	Literal bool
	// RawStep selects w ← w − Rate·p, in which Rate is the paper's η and has no default.
	RawStep bool
	// Clip limits the norm of p over all weights. The default is no limit.
	Clip float64
	// Lower and Upper bound the weights, as [ZerothOrder] describes. The default is no bound.
	Lower, Upper []float64
	// Seed fixes the directions, Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	core core[*ZoVH]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (z *ZoVH) Step(model []gorgonia.ValueGrad) error { return z.core.step(z, model) }

// Report tells what the solver has seen and done so far.
func (z *ZoVH) Report() Report { return z.core.report() }

// MarshalBinary saves the solver's state.
func (z *ZoVH) MarshalBinary() ([]byte, error) { return z.core.marshal(z) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (z *ZoVH) UnmarshalBinary(data []byte) error { return z.core.unmarshal(z, data) }

func (*ZoVH) name() string { return "ZoVH" }

func (z *ZoVH) newState(double bool) state[*ZoVH] { return newSearchState(z, double) }

func (z *ZoVH) options() searchOptions {
	return searchOptions{
		loss: z.Loss, seed: z.Seed, threads: z.Threads, lower: z.Lower, upper: z.Upper,
		steps: z.Steps, rate: z.Rate, firstRate: rateWithReuse, radius: z.Radius, raw: z.RawStep || z.Literal, clip: z.Clip,
		queries: cmp.Or(z.Queries, defaultQueries), history: cmp.Or(z.History, defaultHistory),
		baseline: anchorIf(z.Anchor), literal: z.Literal,
		curved: true, decoupled: z.Decoupled, exact: z.ExactInverse, lambda: cmp.Or(z.Regularization, 0.1),
	}
}

// The paper's K and N.
const (
	defaultQueries = 3
	defaultHistory = 4
)
