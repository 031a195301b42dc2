package solvers

import (
	"cmp"
	"math"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// ScheduleFree is the schedule-free AdamW of Defazio and others (2024), with the formulas
// and the defaults of their AdamWScheduleFree. In place of a falling rate it keeps an
// average x of its iterates z. The nodes hold y, the point between them at which gradients are taken:
//
//	v ← β₂·v + (1−β₂)·g²
//	z ← z − Rate·(g/(√v̂ + Epsilon) + WeightDecay·y)
//	x ← (1−c)·x + c·z, where c is this step's share of Σ (the largest Rate so far)²
//	y = (1−β₁)·z + β₁·x
//
// The result is x, so call WriteScored before you score or save the model. Package train does that.
type ScheduleFree struct {
	// Rate is the learning rate. The default is 0.0025. The authors advise a warm-up, and no decay.
	Rate Schedule
	// Steps is the horizon of the schedules, if they need one.
	Steps int
	// Betas are β₁ and β₂, each in [0, 1). The default, if both are 0, is {0.9, 0.999}.
	Betas [2]float64
	// Epsilon keeps the divisor above zero. The default is 1e-8.
	Epsilon float64
	// WeightDecay is decoupled, as in [AdamW]. The default is none.
	WeightDecay float64
	// WeightDecaySchedule, if set, gives the weight decay of each step in place of WeightDecay.
	WeightDecaySchedule Schedule
	// Clip limits the gradient's norm over all weights. The default is no limit.
	Clip float64
	// RelativeClip limits that norm to this multiple of the first gradients' norm, as in [SGD].
	RelativeClip float64
	// Groups give some weights a rate or a weight decay of their own.
	Groups []Group

	solver[*ScheduleFree]
}

// Step updates the weights from their gradients.
func (s *ScheduleFree) Step(model []gorgonia.ValueGrad) error { return s.step(s, model) }

// WriteScored overwrites the weights with their average x, and changes nothing in the solver.
// To train on exactly, put the weights back first; otherwise the run starts again from x.
// BatchNorm's running statistics are those of y.
func (s *ScheduleFree) WriteScored(model []gorgonia.ValueGrad) error {
	return s.alone(s, func(state core.State[*ScheduleFree]) error {
		st, ok := state.(interface {
			writeAverage([]gorgonia.ValueGrad) error
		})
		if !ok {
			return nil // no step yet
		}
		return st.writeAverage(model)
	})
}

func (*ScheduleFree) name() string { return "ScheduleFree" }

func (*ScheduleFree) newStates() (single, double core.State[*ScheduleFree]) {
	return new(scheduleFreeState[float32]), new(scheduleFreeState[float64])
}

// scheduleFreeState keeps x and not z, which follows from x and y.
type scheduleFreeState[T vector.Float] struct {
	gradients[T]
	average, square vector.Vector[T]
	bias            corrections
	shares          []share // of each part

	move, scratch vector.Vector[T]
}

// A share weighs the iterates of one weight.
type share struct{ largestRate, sum float64 }

// next returns c for a step of the given rate.
func (s *share) next(rate float64) float64 {
	s.largestRate = max(s.largestRate, rate)
	weight := s.largestRate * s.largestRate
	if s.sum += weight; weight == 0 {
		return 0
	}
	return weight / s.sum
}

func (st *scheduleFreeState[T]) Step(s *ScheduleFree) error {
	betas, epsilon, err := adamConstants[T](s.Betas, s.Epsilon)
	if err != nil {
		return err
	}
	if err := st.begin(&gradientSettings{
		steps: s.Steps, rate: s.Rate, defaultRate: 0.0025, decay: s.WeightDecay, decaySchedule: s.WeightDecaySchedule,
		clip: s.Clip, relativeClip: s.RelativeClip, groups: s.Groups,
	}); err != nil {
		return err
	}
	if err := cmp.Or(st.checkUpdate(1-betas[0]), check.Update[T](st.groups.most.rate*st.groups.most.rate)); err != nil {
		return err
	}
	for i := 0; st.Device != nil && i < len(st.grads); i++ { // so that a GPU runs out of memory before anything has changed
		st.reserve(st.grads[i].Len())
	}
	if st.Steps == 0 {
		st.average, st.square, st.shares = st.Vector(st.average), st.Vector(st.square), make([]share, len(st.Parts))
		st.Gather(st.average)
	}
	st.bias = st.bias.next(betas)
	beta := betas[0]
	for i, own := range st.groups.rates {
		p, g := &st.Parts[i], st.grads[i]
		x, y, c := p.Of(st.average), p.Data, st.shares[i].next(own.rate)
		// The move of z is a step of Adam without momentum, and the decay.
		st.reserve(g.Len())
		st.scratch.Zero()
		st.move.Scale(T(-own.rate*own.decay), y)
		st.move.Adam(st.scratch, p.Of(st.square), g, vector.AdamStep[T]{
			Rate: T(own.rate), Beta2: T(betas[1]), InvSqrtBias2: T(1 / math.Sqrt(st.bias[1].Weight)), Epsilon: epsilon, Shrink: 1, GradScale: st.factor,
		})
		if c == 0 {
			continue
		}
		// z − x was (y − x)/(1−β₁).
		gap := st.scratch
		gap.AddScaled(y, -1, x)
		gap.Mix(T(1/(1-beta)), gap, 1, st.move)
		x.AddScaled(x, T(c), gap)
		y.AddScaled(x, T((1-beta)*(1-c)), gap)
	}
	return nil
}

func (st *scheduleFreeState[T]) reserve(n int) {
	st.move, st.scratch = st.move.Resize(st.Device, n), st.scratch.Resize(st.Device, n)
}

func (st *scheduleFreeState[T]) writeAverage(model []gorgonia.ValueGrad) error {
	return st.ScatterTo(model, st.average)
}

func (st *scheduleFreeState[T]) Fields(c *checkpoint.Codec) {
	st.gradients.Fields(c)
	checkpoint.Flat(c, &st.average)
	checkpoint.Flat(c, &st.square)
	st.bias.fields(c)
	checkpoint.List(c, &st.shares, func(s *share) {
		c.Float(&s.largestRate)
		c.Float(&s.sum)
	})
	c.Require(st.average.Len() > 0 && st.square.Len() > 0 && len(st.shares) == st.Tensors())
}
