package solvers

import (
	"io"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/search"
	"gorgonia.org/gorgonia"
)

// ZoAR is [ZoVH] without the Hessian: it follows that method's gradient g, with
// its averaged baseline and its reuse of queries. It costs K forward passes.
type ZoAR struct {
	// Loss is the cost, or the node of per-sample losses, whose mean is then used.
	Loss *gorgonia.Node
	// Steps is the number of steps you plan to take: the horizon of the schedules.
	Steps int
	// Rate and Radius (μ) have the meanings and the defaults of [ZoVH]'s.
	Rate, Radius Schedule
	// Queries is K. The default is 3.
	Queries int
	// History is N. The default is 4; 1 reuses nothing.
	History int
	// Anchor takes the loss at the weights for the baseline, at one more evaluation a step.
	Anchor bool
	// Literal selects the paper's method: one mean for the whole history, the raw
	// step, and a default Radius of 0.1.
	Literal bool
	// RawStep selects w ← w − Rate·g in place of the normalised step. Rate then has no default.
	RawStep bool
	// Clip limits the norm of g over all weights. The default is no limit.
	Clip float64
	// Lower and Upper bound the weights, as [ZerothOrder] describes. The default is no bound.
	Lower, Upper []float64
	// FillReads has each step fill the graph's Reads with their values at the last probe, or with Anchor at the weights.
	FillReads bool
	// Seed fixes the directions, Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	core core[*ZoAR]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (z *ZoAR) Step(model []gorgonia.ValueGrad) error { return z.core.step(z, model) }

// Report tells what the solver has seen and done so far.
func (z *ZoAR) Report() Report { return z.core.report() }

// MarshalBinary saves the solver's state.
func (z *ZoAR) MarshalBinary() ([]byte, error) { return z.core.marshal(z) }

// WriteTo writes the bytes of MarshalBinary without making a copy of the state.
func (z *ZoAR) WriteTo(w io.Writer) (int64, error) { return z.core.writeTo(z, w) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (z *ZoAR) UnmarshalBinary(data []byte) error { return z.core.unmarshal(z, data) }

func (*ZoAR) name() string { return "ZoAR" }

func (z *ZoAR) newState(double bool) state[*ZoAR] { return newSearchState(z, double) }

func (z *ZoAR) searchSettings() searchSettings {
	return searchSettings{evaluate.Settings{Loss: z.Loss, Seed: z.Seed, Threads: z.Threads, Reads: z.FillReads}, z.Lower, z.Upper}
}

func (z *ZoAR) newRules() (search.Rule[float32], search.Rule[float64]) {
	return &zoarRule[float32]{settings: z}, &zoarRule[float64]{settings: z}
}

type zoarRule[T kernel.Float] struct {
	settings *ZoAR
	zovhRule[T]
	asZoVH ZoVH
}

func (r *zoarRule[T]) Plan(w *flat.Weights[T], seed uint64) (probes int, centre bool, err error) {
	z := r.settings
	r.asZoVH = ZoVH{
		Steps: z.Steps, Rate: z.Rate, Radius: z.Radius, Queries: z.Queries, History: z.History,
		Anchor: z.Anchor, Literal: z.Literal, RawStep: z.RawStep, Clip: z.Clip,
	}
	r.zovhRule.settings = &r.asZoVH
	return r.zovhRule.Plan(w, seed)
}

func (r *zoarRule[T]) Propose(dst []T, centre float64, y []float64) error {
	r.estimateGradient(centre, y)
	return r.follow(dst)
}
