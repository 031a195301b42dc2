package solvers

import (
	"cmp"

	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"github.com/basinopt/basin/solvers/internal/zeroth"
	"gorgonia.org/gorgonia"
)

// ZOO is descent on one-sided differences along K normal directions:
//
//	g = (1/K) Σ (loss(w + μuₖ) − loss(w))/μ · uₖ
//
// It takes the normalised step of [ZoVH], and costs K+1 forward passes.
type ZOO struct {
	// Loss is the cost, or the node of per-sample losses, whose mean is then used.
	Loss *gorgonia.Node
	// Steps is the number of steps you plan to take: the horizon of the schedules.
	Steps int
	// Rate and Radius (μ) have the meanings and the defaults of [ZoVH]'s, but Rate starts at 0.02·s.
	Rate, Radius Schedule
	// Queries is K. The default is 3.
	Queries int
	// RawStep selects w ← w − Rate·g in place of the normalised step. Rate then has no default.
	RawStep bool
	// Clip limits the norm of g over all weights. The default is no limit.
	Clip float64
	// Lower and Upper bound the weights, as [ZerothOrder] describes. The default is no bound.
	Lower, Upper []float64
	// FillReads has each step fill the graph's Reads with their values at the weights.
	FillReads bool
	// Seed fixes the directions, Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	lossSolver[*ZOO]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (z *ZOO) Step(model []gorgonia.ValueGrad) error { return z.step(z, model) }

func (*ZOO) name() string { return "ZOO" }

func (*ZOO) newStates() (single, double core.State[*ZOO]) {
	return zeroth.OnGraph(new(zooRule[float32])), zeroth.OnGraph(new(zooRule[float64]))
}

func (z *ZOO) job() zeroth.Job { return zeroth.NewJob(z.name(), z, new(zooRule[float64])) }

type zooRule[T vector.Float] struct {
	zeroth.Gaussian[T]
}

func (*zooRule[T]) Options(z *ZOO) zeroth.Options {
	return zeroth.Options{Loss: z.Loss, Seed: z.Seed, Threads: z.Threads, FillReads: z.FillReads, Lower: z.Lower, Upper: z.Upper}
}

func (r *zooRule[T]) Plan(z *ZOO, w *flat.Weights[T], seed uint64) (probes int, centre bool, err error) {
	count := cmp.Or(z.Queries, defaultQueries)
	o := zeroth.Schedules{Steps: z.Steps, Rate: z.Rate, Radius: z.Radius, Raw: z.RawStep, Clip: z.Clip, FirstRate: zeroth.RateAlone}
	if err := cmp.Or(zeroth.CheckQueries(count, 1), r.Begin(o, w)); err != nil {
		return 0, false, err
	}
	r.Draw(count, 1, seed)
	return count, true, nil
}

func (r *zooRule[T]) Propose(dst vector.Vector[T], centre float64, y []float64, _ zeroth.Samples) error {
	queries := r.History.Fresh()
	for k := range queries {
		queries[k].Difference = y[k] - centre
		r.Gamma[k] = queries[k].Difference / (r.Radius * float64(len(queries)))
	}
	return r.Follow(dst)
}
