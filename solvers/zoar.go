package solvers

import (
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"github.com/basinopt/basin/solvers/internal/zeroth"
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

	lossSolver[*ZoAR]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (z *ZoAR) Step(model []gorgonia.ValueGrad) error { return z.step(z, model) }

func (*ZoAR) name() string { return "ZoAR" }

func (*ZoAR) newStates() (single, double core.State[*ZoAR]) {
	return zeroth.OnGraph(new(zoarRule[float32])), zeroth.OnGraph(new(zoarRule[float64]))
}

func (z *ZoAR) job() zeroth.Job { return zeroth.NewJob(z.name(), z, new(zoarRule[float64])) }

type zoarRule[T vector.Float] struct {
	zovhRule[T]
	asZoVH ZoVH
}

func (*zoarRule[T]) Options(z *ZoAR) zeroth.Options {
	return zeroth.Options{Loss: z.Loss, Seed: z.Seed, Threads: z.Threads, FillReads: z.FillReads, Lower: z.Lower, Upper: z.Upper}
}

func (r *zoarRule[T]) Plan(z *ZoAR, w *flat.Weights[T], seed uint64) (probes int, centre bool, err error) {
	r.asZoVH = ZoVH{
		Steps: z.Steps, Rate: z.Rate, Radius: z.Radius, Queries: z.Queries, History: z.History,
		Anchor: z.Anchor, Literal: z.Literal, RawStep: z.RawStep, Clip: z.Clip,
	}
	return r.zovhRule.Plan(&r.asZoVH, w, seed)
}

func (r *zoarRule[T]) Propose(dst vector.Vector[T], centre float64, y []float64, _ zeroth.Samples) error {
	r.estimateGradient(centre, y)
	return r.Follow(dst)
}
