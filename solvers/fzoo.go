package solvers

import (
	"cmp"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/directions"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"github.com/basinopt/basin/solvers/internal/zeroth"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"
)

// FZOO is the method of Dang and others (arXiv 2506.09034). It takes one-sided differences along
// K directions whose elements are ±1, and divides by the standard deviation of the values yₖ = loss(w + μuₖ):
//
//	g = (1/K) Σ (yₖ − loss(w))/μ · uₖ
//	w ← w − Rate·g/sd(y)
//
// That is its raw step. By default it is normalised like [ZoVH]'s, which changes little but the units of Rate.
// It costs K+1 forward passes.
type FZOO struct {
	// Loss is the cost, or the node of per-sample losses, whose mean is then used.
	Loss *gorgonia.Node
	// Steps is the number of steps you plan to take: the horizon of the schedules.
	Steps int
	// Rate and Radius (μ) have the meanings and the defaults of [ZoVH]'s, but Rate starts at 0.02·s.
	Rate, Radius Schedule
	// Queries is K. The default is 8, and the least is 2.
	Queries int
	// RawStep selects w ← w − Rate·g/sd(y) in place of the normalised step. Rate then has no default.
	RawStep bool
	// Clip limits the norm of g/sd(y) over all weights. The default is no limit.
	Clip float64
	// Lower and Upper bound the weights, as [ZerothOrder] describes. The default is no bound.
	Lower, Upper []float64
	// FillReads has each step fill the graph's Reads with their values at the weights.
	FillReads bool
	// Seed fixes the directions, Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	lossSolver[*FZOO]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (z *FZOO) Step(model []gorgonia.ValueGrad) error { return z.step(z, model) }

func (*FZOO) name() string { return "FZOO" }

func (*FZOO) newStates() (single, double core.State[*FZOO]) {
	return zeroth.OnGraph(new(fzooRule[float32])), zeroth.OnGraph(new(fzooRule[float64]))
}

func (z *FZOO) job() zeroth.Job { return zeroth.NewJob(z.name(), z, new(fzooRule[float64])) }

type fzooRule[T vector.Float] struct {
	zeroth.Descent[T]

	seed  uint64
	gamma []float64
	signs vector.Vector[T] // a block of one direction
}

// signBlock elements stay in the processor's cache.
const signBlock = 4096

func (*fzooRule[T]) Options(z *FZOO) zeroth.Options {
	return zeroth.Options{Loss: z.Loss, Seed: z.Seed, Threads: z.Threads, FillReads: z.FillReads, Lower: z.Lower, Upper: z.Upper}
}

func (r *fzooRule[T]) Plan(z *FZOO, w *flat.Weights[T], seed uint64) (probes int, centre bool, err error) {
	count := cmp.Or(z.Queries, 8)
	if count < 2 {
		return 0, false, check.BadSetting("Queries", float64(count), "at least 2")
	}
	o := zeroth.Schedules{Steps: z.Steps, Rate: z.Rate, Radius: z.Radius, Raw: z.RawStep, Clip: z.Clip, FirstRate: zeroth.RateAlone}
	r.seed = seed
	return count, true, cmp.Or(zeroth.CheckQueries(count, 1), r.Begin(o, w))
}

// draw sets dst to the elements of uₖ from offset on.
func (r *fzooRule[T]) draw(dst vector.Vector[T], k, offset int) {
	dst.Normal(random.Derive(r.seed, uint64(k)), uint64(offset))
	dst.Sign(dst)
}

func (r *fzooRule[T]) Probe(dst vector.Vector[T], k int) {
	r.draw(dst, k, 0)
	r.Weights.Displace(dst, r.Radius, dst)
}

func (r *fzooRule[T]) Propose(dst vector.Vector[T], centre float64, y []float64, _ zeroth.Samples) error {
	r.gamma = append(r.gamma[:0], y...)
	floats.AddConst(-centre, r.gamma)
	directions.NormalizeLargest(r.gamma) // the units of the loss cancel in g/sd(y)
	dst.Zero()
	if floats.Min(r.gamma) == floats.Max(r.gamma) {
		return r.Descend(dst, 0)
	}
	r.combine(dst)
	return r.Descend(dst, 1/(float64(len(y))*r.Radius*stat.StdDev(r.gamma, nil)))
}

// combine sets dst, which is zero, to Σ γₖuₖ.
func (r *fzooRule[T]) combine(dst vector.Vector[T]) {
	if !dst.OnCPU() {
		seeds := make([]uint64, len(r.gamma))
		for k := range seeds {
			seeds[k] = random.Derive(r.seed, uint64(k))
		}
		dst.Combine(r.gamma, seeds, true)
		return
	}
	for offset := 0; offset < dst.Len(); offset += signBlock {
		sum := dst.Slice(offset, min(signBlock, dst.Len()-offset))
		r.signs = r.signs.Resize(nil, sum.Len())
		for k, gamma := range r.gamma {
			r.draw(r.signs, k, offset)
			sum.AddScaled(sum, T(gamma), r.signs)
		}
	}
}
