package solvers

import (
	"cmp"

	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"github.com/basinopt/basin/solvers/internal/zeroth"
	"gorgonia.org/gorgonia"
)

// MeZO is descent on two-sided differences along K normal directions:
//
//	g = (1/K) Σ (loss(w + μuₖ) − loss(w − μuₖ))/(2μ) · uₖ
//
// It takes the normalised step of [ZoVH], and costs 2K forward passes.
type MeZO struct {
	// Loss is the cost, or the node of per-sample losses, whose mean is then used.
	Loss *gorgonia.Node
	// Steps is the number of steps you plan to take: the horizon of the schedules.
	Steps int
	// Rate and Radius (μ) have the meanings and the defaults of [ZoVH]'s, but Rate starts at 0.02·s.
	Rate, Radius Schedule
	// Queries is K. The default is 1.
	Queries int
	// RawStep selects w ← w − Rate·g in place of the normalised step. Rate then has no default.
	RawStep bool
	// Clip limits the norm of g over all weights. The default is no limit.
	Clip float64
	// Lower and Upper bound the weights, as [ZerothOrder] describes. The default is no bound.
	Lower, Upper []float64
	// FillReads has each step fill the graph's Reads with their values at the last probe.
	FillReads bool
	// Seed fixes the directions, Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	lossSolver[*MeZO]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (m *MeZO) Step(model []gorgonia.ValueGrad) error { return m.step(m, model) }

func (*MeZO) name() string { return "MeZO" }

func (*MeZO) newStates() (single, double core.State[*MeZO]) {
	return zeroth.OnGraph(new(mezoRule[float32])), zeroth.OnGraph(new(mezoRule[float64]))
}

func (m *MeZO) job() zeroth.Job { return zeroth.NewJob(m.name(), m, new(mezoRule[float64])) }

type mezoRule[T vector.Float] struct {
	zeroth.Gaussian[T]
}

func (*mezoRule[T]) Options(m *MeZO) zeroth.Options {
	return zeroth.Options{Loss: m.Loss, Seed: m.Seed, Threads: m.Threads, FillReads: m.FillReads, Lower: m.Lower, Upper: m.Upper}
}

func (r *mezoRule[T]) Plan(m *MeZO, w *flat.Weights[T], seed uint64) (probes int, centre bool, err error) {
	count := cmp.Or(m.Queries, 1)
	o := zeroth.Schedules{Steps: m.Steps, Rate: m.Rate, Radius: m.Radius, Raw: m.RawStep, Clip: m.Clip, FirstRate: zeroth.RateAlone}
	if err := cmp.Or(zeroth.CheckQueries(count, 1), r.Begin(o, w)); err != nil {
		return 0, false, err
	}
	r.Draw(count, 1, seed)
	return 2 * count, false, nil
}

func (r *mezoRule[T]) Propose(dst vector.Vector[T], _ float64, y []float64, _ zeroth.Samples) error {
	queries := r.History.Fresh()
	for k := range queries {
		queries[k].Difference = (y[k] - y[k+len(queries)]) / 2
		r.Gamma[k] = queries[k].Difference / (r.Radius * float64(len(queries)))
	}
	return r.Follow(dst)
}
