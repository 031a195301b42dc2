package solvers

import (
	"cmp"
	"math"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/schedule"
	"github.com/basinopt/basin/solvers/internal/smoothing"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// SLGH is the single-loop Gaussian homotopy of Iwakiri and others (2022). It
// descends the mean gradient g at K probes wₖ = w + σεₖ, and shrinks σ:
//
//	SLGHr: σ ← max(γσ, floor)
//	SLGHd: σ ← max(min(σ − η·g_σ, γσ), floor), where g_σ is the mean of ∇loss(wₖ)·εₖ
//
// It is SLGHr unless RadiusRate is set.
type SLGH struct {
	// Loss is the node of per-sample losses, or the cost. It is required.
	Loss *gorgonia.Node
	// Rate is the learning rate, with the same defaults as in [SGD].
	Rate Schedule
	// Steps is the horizon of the schedules and of the default Decay.
	Steps int
	// Radius is the first σ. The default is a tenth of the root mean square of the starting weights.
	Radius float64
	// Decay is γ, in (0, 1]. The default shrinks σ a thousandfold over Steps.
	Decay float64
	// RadiusRate is η. Above 0 it selects SLGHd.
	RadiusRate float64
	// MinRadius is the floor. The default is 0.
	MinRadius float64
	// Probes is K. The default is 1.
	Probes int
	// WeightDecay is the factor of an L2 penalty. The default is none.
	WeightDecay float64
	// WeightDecaySchedule, if set, gives the weight decay of each step in place of WeightDecay.
	WeightDecaySchedule Schedule
	// Clip limits the gradient's norm over all weights. The default is no limit.
	Clip float64
	// RelativeClip limits that norm to this multiple of the first gradients' norm, as in [SGD].
	RelativeClip float64
	// Normalize divides the gradient by its running root mean square, as in [SGD].
	Normalize bool
	// FillReads has each step fill the graph's Reads with their values at the last probe.
	FillReads bool
	// Seed fixes the probes, Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	lossSolver[*SLGH]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (s *SLGH) Step(model []gorgonia.ValueGrad) error { return s.step(s, model) }

func (*SLGH) name() string { return "SLGH" }

func (*SLGH) newStates() (single, double core.State[*SLGH]) {
	return new(slghState[float32]), new(slghState[float64])
}

func (s *SLGH) decay() (float64, error) {
	switch {
	case s.Decay == 0:
		return math.Exp(-3 * math.Ln10 / float64(s.Steps)), schedule.NeedSteps(s.Steps)
	case s.Decay > 0 && s.Decay <= 1:
		return s.Decay, nil
	}
	return 0, check.BadSetting("Decay", s.Decay, "above 0 and at most 1")
}

type slghState[T vector.Float] struct {
	evaluate.Evaluator[T]
	probes smoothing.Probes[T]
	radius float64
}

func (st *slghState[T]) Step(s *SLGH) error {
	seed, err := st.Begin(evaluate.Settings{Loss: s.Loss, Seed: s.Seed, Threads: s.Threads, Reads: s.FillReads, Gradients: true})
	rate, horizonErr := descentRate(s.Rate, st.Steps, s.Steps, s.Normalize, st.Scale)
	rate, rateErr := s.Rate.at("Rate", st.Steps, s.Steps, rate)
	decay, decayErr := s.decay()
	penalty, penaltyErr := weightDecay(s.WeightDecay, s.WeightDecaySchedule, st.Steps, s.Steps)
	count, countErr := smoothing.Count(s.Probes)
	if err := cmp.Or(err, horizonErr, rateErr, decayErr, penaltyErr, countErr,
		check.NonNegative("Radius", s.Radius), check.NonNegative("RadiusRate", s.RadiusRate), check.NonNegative("MinRadius", s.MinRadius)); err != nil {
		return err
	}
	radius := st.radius
	if st.Steps == 0 {
		radius = cmp.Or(s.Radius, 0.1*st.Scale)
	}
	share := 1 / float64(count)
	var loss, slope float64
	for k := range count {
		noise := random.Derive(seed, uint64(k))
		_, mean, err := st.Losses(st.probes.Near(&st.Evaluator, radius, noise))
		if err != nil {
			return err
		}
		grad, err := st.probes.Accumulate(&st.Evaluator, k, nil)
		if err != nil {
			return err
		}
		loss += share * mean
		if s.RadiusRate > 0 && radius > 0 {
			// Subtracting the weights from the probe would lose the noise when σ is tiny.
			st.probes.Point.Normal(noise, 0)
			slope += share * float64(grad.Dot(st.probes.Point))
		}
	}
	if !check.Finite(slope) {
		return check.ErrGradientNotFinite
	}
	st.Pending.Loss = loss
	if err := st.probes.Descend(&st.Evaluator, st.probes.Normalizer, smoothing.Descent{
		Rate: rate, Scale: share, Decay: penalty, Clip: s.Clip, RelativeClip: s.RelativeClip, Normalize: s.Normalize,
	}); err != nil {
		return err
	}
	next := min(radius-s.RadiusRate*slope, decay*radius)
	if next < vanishing*st.Scale {
		next = 0
	}
	st.radius = max(next, s.MinRadius)
	return nil
}

// vanishing is the share of the weights' scale below which a radius counts as
// 0, so that it never decays into the slow subnormal numbers.
const vanishing = 1e-20

func (st *slghState[T]) Fields(c *checkpoint.Codec) {
	st.Evaluator.Fields(c)
	st.probes.Fields(c)
	c.Float(&st.radius)
}
