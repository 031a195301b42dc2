package solvers

import (
	"cmp"

	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/search"
	"github.com/basinopt/basin/solvers/internal/vector"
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
	return onGraph(new(mezoRule[float32])), onGraph(new(mezoRule[float64]))
}

func (m *MeZO) searchSettings() searchSettings {
	return searchSettings{evaluate.Settings{Loss: m.Loss, Seed: m.Seed, Threads: m.Threads, Reads: m.FillReads}, m.Lower, m.Upper}
}

func (m *MeZO) job() search.Job { return jobOf(m, new(mezoRule[float64])) }

type mezoRule[T vector.Float] struct {
	gaussianStep[T]
}

func (r *mezoRule[T]) Plan(m *MeZO, w *flat.Weights[T], seed uint64) (probes int, centre bool, err error) {
	count := cmp.Or(m.Queries, 1)
	o := stepSettings{steps: m.Steps, rate: m.Rate, radius: m.Radius, raw: m.RawStep, clip: m.Clip, firstRate: rateAlone}
	if err := cmp.Or(checkQueries(count, 1), r.begin(o, w)); err != nil {
		return 0, false, err
	}
	r.draw(count, 1, seed)
	return 2 * count, false, nil
}

func (r *mezoRule[T]) Propose(dst vector.Vector[T], _ float64, y []float64) error {
	queries := r.history.Fresh()
	for k := range queries {
		queries[k].Rise = (y[k] - y[k+len(queries)]) / 2
		r.gamma[k] = queries[k].Rise / (r.radius * float64(len(queries)))
	}
	return r.follow(dst)
}
