package solvers

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/directions"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/inverse"
	"github.com/basinopt/basin/solvers/internal/vector"
	"github.com/basinopt/basin/solvers/internal/zeroth"
	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
)

// ZoVH is the zeroth-order method of Qiu, Hong, Xu and Shu (arXiv 2605.30960), by default in a variant.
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
// At so few probes H is noise. Where the batch has several samples, their own losses
// at the probes hold a better curvature, the empirical Fisher matrix. Unless Hessian
// is set, that takes H's place: it damps the directions in which the samples' losses
// are steepest, and shortens the step as they all grow steeper.
//
// Three guards, which the paper lacks, are on unless Literal is set. Each step's
// y are centred on their own mean, since the change from batch to batch would
// swamp the signal. The inverse's pivots stay at least λ/2 from zero. And with
// fewer than 4M weights, H is left out.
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
	// Hessian selects the paper's H. So do Regularization, Decoupled, ExactInverse, Literal, RawStep and over 512 Queries.
	Hessian bool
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
	// FillReads has each step fill the graph's Reads with their values at the last probe, or with Anchor at the weights.
	FillReads bool
	// Seed fixes the directions, Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	lossSolver[*ZoVH]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (z *ZoVH) Step(model []gorgonia.ValueGrad) error { return z.step(z, model) }

func (*ZoVH) name() string { return "ZoVH" }

func (*ZoVH) newStates() (single, double core.State[*ZoVH]) {
	return zeroth.OnGraph(new(zovhRule[float32])), zeroth.OnGraph(new(zovhRule[float64]))
}

func (z *ZoVH) job() zeroth.Job { return zeroth.NewJob(z.name(), z, new(zovhRule[float64])) }

// The paper's K, N, μ and λ.
const (
	defaultQueries        = 3
	defaultHistory        = 4
	literalRadius         = 0.1
	defaultRegularization = 0.1
)

// maxExactDirections bounds the system that a step solves, for ExactInverse or the Fisher matrix.
const maxExactDirections = 512

var errSingular = errors.New("the regularised Hessian estimate is singular; change Regularization, or unset Literal")

func (z *ZoVH) queries() int { return cmp.Or(z.Queries, defaultQueries) }
func (z *ZoVH) history() int { return cmp.Or(z.History, defaultHistory) }

// sets is the number of sets of K directions in a step. Of two, the first serves H and the second g.
func (z *ZoVH) sets() int {
	if z.Decoupled {
		return 2
	}
	return 1
}

func (z *ZoVH) usesHessian() bool {
	return z.Hessian || z.Regularization != 0 || z.Decoupled || z.ExactInverse || z.Literal || z.RawStep || z.queries() > maxExactDirections
}

func (z *ZoVH) check() error {
	if err := zeroth.CheckQueries(z.queries(), z.history()); err != nil {
		return err
	}
	switch size := z.queries() * z.history(); {
	case z.ExactInverse && size > maxExactDirections:
		return check.BadSetting("Queries times History", float64(size), fmt.Sprint("at most ", maxExactDirections, " with ExactInverse"))
	case !z.Anchor && z.queries() == 1 && (!z.Literal || z.history() == 1):
		return errors.New("one probe does not differ from its own mean; raise Queries, or set Anchor")
	}
	return check.NonNegative("Regularization", z.Regularization)
}

// zovhRule is a step of ZoVH, as a [zeroth.Rule]: Plan draws K directions, the loss is evaluated
// at the Gaussian's probes w + μuₖ, and Propose finds the next iterate from those values y.
type zovhRule[T vector.Float] struct {
	settings *ZoVH
	zeroth.Gaussian[T]
	product inverse.Product
	fisher  inverse.Fisher
}

func (*zovhRule[T]) Options(z *ZoVH) zeroth.Options {
	return zeroth.Options{Loss: z.Loss, Seed: z.Seed, Threads: z.Threads, FillReads: z.FillReads, Lower: z.Lower, Upper: z.Upper}
}

// Plan adds this step's directions to those of the last N−1 steps.
func (r *zovhRule[T]) Plan(z *ZoVH, w *flat.Weights[T], seed uint64) (probes int, centre bool, err error) {
	r.settings = z
	o := zeroth.Schedules{Steps: z.Steps, Rate: z.Rate, Radius: z.Radius, Raw: z.RawStep, Clip: z.Clip, FirstRate: zeroth.RateWithReuse}
	if z.Literal {
		o.Raw, o.DefaultRadius = true, literalRadius
	}
	if err := cmp.Or(z.check(), r.Begin(o, w)); err != nil {
		return 0, false, err
	}
	probes = z.sets() * z.queries()
	r.Draw(probes, z.history(), seed)
	return probes, z.Anchor, nil
}

// Propose holds g and p as coefficients γₖ of the directions.
func (r *zovhRule[T]) Propose(dst vector.Vector[T], centre float64, y []float64, samples zeroth.Samples) error {
	if samples.Count > 1 && !r.settings.usesHessian() {
		r.fisher.Precondition(y, samples.Differences(r.settings.Anchor), r.Radius)
		r.estimateGradient(0, y)
		floats.Scale(1/defaultRegularization, r.Gamma) // into the units of the paper's p, which Clip and v have
		return r.Follow(dst)
	}
	divisor := r.estimateGradient(centre, y)
	r.estimateHessian()
	if err := r.applyInverse(divisor, dst); err != nil {
		return err
	}
	return r.Follow(dst) // w − Rate·p/√v
}

// estimateGradient sets γₖ = μνₖ/(M−1) = (yₖ − b)/(μ(M−1)). It returns that divisor: M−1, or M with Anchor.
func (r *zovhRule[T]) estimateGradient(centre float64, y []float64) (divisor float64) {
	z, fresh, all := r.settings, r.History.Fresh(), r.History.Queries()
	size, sets := z.queries(), z.sets()
	for k := range fresh {
		switch {
		case z.Anchor:
			fresh[k].Difference = y[k] - centre
		case z.Literal: // b is the mean over the whole history, below
			fresh[k].Difference = y[k]
		default: // the first guard
			fresh[k].Difference = y[k] - y[0] - meanAbove(y[k-k%size:][:size], y[0])
		}
	}
	m := float64(len(all) / sets)
	if divisor = m; !z.Anchor {
		divisor = max(1, m-1)
	}
	var b [2]float64
	if z.Literal && !z.Anchor {
		for k, q := range all {
			b[k/size%sets] += q.Difference / m
		}
	}
	for k, q := range all {
		r.Gamma[k] = (q.Difference - b[k/size%sets]) / (q.Radius * divisor)
	}
	return divisor
}

// estimateHessian sets the coefficients of uₖuₖᵀ to νₖ/(M−1) = γₖ/μ.
func (r *zovhRule[T]) estimateHessian() {
	z, all := r.settings, r.History.Queries()
	c := flat.Zeros(r.product.Curvature, len(all))
	for k, q := range all {
		switch {
		case !z.Decoupled:
			c[k] = r.Gamma[k] / q.Radius
		case k/z.queries()%2 == 0:
			c[k], r.Gamma[k] = r.Gamma[k]/q.Radius, 0
		}
	}
	r.product.Curvature = c
}

// applyInverse turns g into p ≈ (H + λI)⁻¹g. scratch has an element for each weight.
func (r *zovhRule[T]) applyInverse(divisor float64, scratch vector.Vector[T]) error {
	z, p, m := r.settings, &r.product, len(r.Gamma)
	p.Lambda, p.Divisor = cmp.Or(z.Regularization, defaultRegularization), divisor
	p.Guarded = !z.Literal // the second guard
	if z.Decoupled {
		p.Divisor = 0
	}
	// The third guard: in few dimensions the directions overlap, and the correction mostly points uphill.
	crowded := !z.Literal && r.Weights.Dim < 4*z.queries()*z.history()
	if !crowded && (z.Decoupled || divisor > 1) {
		unit := directions.NormalizeLargest(r.Gamma)
		if p.Dots, p.Gram = flat.Zeros(p.Dots, m), p.Gram[:0]; z.ExactInverse {
			p.Gram = flat.Zeros(p.Gram, m*m)
		}
		p.Norms = r.History.Measure(p.Dots, p.Gram, r.Gamma, scratch)
		if solved := p.Correct(r.Gamma); !solved && z.Literal {
			return errSingular
		}
		floats.Scale(unit, r.Gamma)
	}
	floats.Scale(1/p.Lambda, r.Gamma)
	return nil
}

// Accept keeps v, this step's queries and the Fisher matrix's trace.
func (r *zovhRule[T]) Accept() {
	r.Gaussian.Accept()
	r.fisher.Accept()
}

// Fields lists what a checkpoint holds.
func (r *zovhRule[T]) Fields(c *checkpoint.Codec) {
	r.Gaussian.Fields(c)
	r.fisher.Fields(c)
}

// meanAbove is the mean of y − origin. It is exactly 0 on a plateau, where the
// normalised step would blow a rounding error up to a full step.
func meanAbove(y []float64, origin float64) (mean float64) {
	for _, v := range y {
		mean += v - origin
	}
	return mean / float64(len(y))
}
