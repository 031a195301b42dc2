package solvers

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/matrix"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// SOAP is the method of Vyas and others (arXiv 2409.11321), with the formulas and the defaults of the authors' code.
// It is Adam in the eigenbases P and Q of running means of ggᵀ and gᵀg. For a matrix:
//
//	m ← β₁·m + (1−β₁)·g
//	v ← β₂·v + (1−β₂)·(PᵀgQ)²
//	w ← (1 − Rate·WeightDecay)·(w − Rate·√(1−β₂ᵗ)/(1−β₁ᵗ)·P·[PᵀmQ/(√v + Epsilon)]·Qᵀ)
//
// The first step only finds the bases, and moves no weight. A tensor of more axes has a basis for each.
// Vectors, scalars, biases of shape (1, n) or (1, n, 1, 1) and the weights in Exclude have none.
// An axis of length n keeps 2n² numbers, and a refresh of its basis takes time in proportion to n³.
type SOAP struct {
	// Rate is the learning rate. The default is 0.003.
	Rate Schedule
	// Steps is the horizon of the schedules, if they need one.
	Steps int
	// Betas are β₁ and β₂, each in [0, 1). β₂ also averages ggᵀ and gᵀg. The default, if both are 0, is {0.95, 0.95}.
	Betas [2]float64
	// Epsilon keeps the divisor above zero. The default is 1e-8.
	Epsilon float64
	// RefreshEvery is the number of steps after which the bases take a step of power iteration. The default is 10.
	RefreshEvery int
	// LongestAxis is the length beyond which an axis has no basis. The default is 10,000.
	LongestAxis int
	// Exclude lists matrices that have no bases.
	Exclude gorgonia.Nodes
	// WeightDecay is 0.01 by default. For none, set WeightDecaySchedule to Constant(0).
	WeightDecay float64
	// WeightDecaySchedule, if set, gives the weight decay of each step in place of WeightDecay.
	WeightDecaySchedule Schedule
	// Clip limits the gradient's norm over all weights. The default is no limit.
	Clip float64
	// RelativeClip limits that norm to this multiple of the first gradients' norm, as in [SGD].
	RelativeClip float64
	// Groups give some weights a rate or a weight decay of their own.
	Groups []Group

	solver[*SOAP]
}

// Step updates the weights from their gradients.
func (s *SOAP) Step(model []gorgonia.ValueGrad) error { return s.step(s, model) }

func (*SOAP) name() string { return "SOAP" }

func (*SOAP) hostOnly() {}

func (*SOAP) newStates() (single, double core.State[*SOAP]) {
	return new(soapState[float32]), new(soapState[float64])
}

type soapState[T vector.Float] struct {
	gradients[T]
	moments moments[T] // in the rotated coordinates, which spares m a rotation at each step
	bases   [][]T      // each part's state for its Rotator

	excluded     membership[T]
	rotators     []soapRotator[T] // of each part
	grad, update vector.Vector[T]
	scratch      []T
}

// A soapRotator remembers what it was planned for.
type soapRotator[T vector.Float] struct {
	*matrix.Rotator[T]
	shape   []int
	longest int
}

func (st *soapState[T]) Step(s *SOAP) error {
	betas, epsilon, err := adamConstants[T](cmp.Or(s.Betas, [2]float64{0.95, 0.95}), s.Epsilon)
	if err := cmp.Or(err, check.NonNegative("RefreshEvery", float64(s.RefreshEvery)), st.plan(s)); err != nil {
		return err
	}
	if err := st.begin(&gradientSettings{
		steps: s.Steps, rate: s.Rate, defaultRate: 0.003, decay: decayOr(s.WeightDecay, s.WeightDecaySchedule, 0.01), decaySchedule: s.WeightDecaySchedule,
		clip: s.Clip, relativeClip: s.RelativeClip, groups: s.Groups,
	}); err != nil {
		return err
	}
	bias, most := st.moments.bias.next(betas), st.groups.most
	// The weight decay multiplies the step too.
	if err := st.checkUpdate(bias[0].Weight / max(1, most.rate*most.decay)); err != nil {
		return err
	}
	if len(st.bases) == 0 {
		return st.start(T(betas[1]))
	}
	st.moments.advance(&st.Weights, bias)
	adam := vector.AdamStep[T]{Rate: -1, Beta1: T(betas[0]), Beta2: T(betas[1]), InvSqrtBias2: 1, Epsilon: epsilon, Shrink: 1, GradScale: 1}
	for i, own := range st.groups.rates {
		p, r, bases, g := &st.Parts[i], st.rotators[i], st.bases[i], st.clipped(i)
		mean, square := p.Of(st.moments.mean), p.Of(st.moments.square)
		st.update = st.update.Resize(st.Device, g.Len())
		st.update.Zero()
		if len(bases) == 0 {
			st.update.Adam(mean, square, g, adam)
		} else {
			r.Observe(g.Host(), bases, adam.Beta2, st.scratch) // the bases stay as they are until the refresh
			r.Rotate(g.Host(), bases, st.scratch)
			st.update.Adam(mean, square, g, adam)
			r.RotateBack(st.update.Host(), bases, st.scratch)
			if st.Steps%cmp.Or(s.RefreshEvery, 10) == 0 {
				r.RotateBack(mean.Host(), bases, st.scratch)
				r.Refresh(bases, square.Host(), st.scratch)
				r.Rotate(mean.Host(), bases, st.scratch)
			}
		}
		shrinkAndMove(p.Data, own, (1-own.rate*own.decay)*math.Sqrt(bias[1].Weight)/bias[0].Weight, st.update)
	}
	return nil
}

// clipped returns a copy of a part's gradient, clipped. The next call overwrites it.
func (st *soapState[T]) clipped(part int) vector.Vector[T] {
	st.grad = st.grad.Resize(st.Device, st.grads[part].Len())
	st.grad.Scale(st.factor, st.grads[part])
	return st.grad
}

// start finds the bases from the first gradient.
func (st *soapState[T]) start(memory T) error {
	all := make([][]T, len(st.Parts))
	for i, r := range st.rotators {
		all[i] = make([]T, r.StateSize())
		r.Observe(st.clipped(i).Host(), all[i], memory, st.scratch)
		if err := r.Decompose(all[i], st.scratch); err != nil {
			return fmt.Errorf("%v: %w", &st.Parts[i], err)
		}
	}
	st.bases = all
	return nil
}

// plan gives each part its Rotator.
func (st *soapState[T]) plan(s *SOAP) error {
	if err := check.NonNegative("LongestAxis", float64(s.LongestAxis)); err != nil {
		return err
	}
	excluded, err := st.excluded.find(&st.Weights, s.Exclude)
	if err != nil {
		return fmt.Errorf("in Exclude: %w", err)
	}
	st.rotators = flat.Resize(st.rotators, len(st.Parts))
	for i := range st.Parts {
		r, shape, longest := &st.rotators[i], st.Parts[i].Weight.Value().Shape(), cmp.Or(s.LongestAxis, 10_000)
		if _, isMatrix := matrix.ShapeOf(shape); len(shape) < 2 || shape[0] == 1 && !isMatrix || slices.Contains(excluded, i) {
			longest = 0
		}
		if r.Rotator == nil || r.longest != longest || !slices.Equal(r.shape, shape) {
			*r = soapRotator[T]{matrix.NewRotator[T](shape, longest), slices.Clone(shape), longest}
		}
		if len(st.bases) > 0 && (len(st.bases) != len(st.Parts) || len(st.bases[i]) != r.StateSize()) {
			return errors.New("the weights' shapes, Exclude and LongestAxis must stay as they were at the first step")
		}
		st.scratch = flat.Resize(st.scratch, max(len(st.scratch), r.Scratch()))
	}
	return nil
}

func (st *soapState[T]) Fields(c *checkpoint.Codec) {
	st.gradients.Fields(c)
	st.moments.fields(c)
	checkpoint.List(c, &st.bases, func(bases *[]T) { checkpoint.Numbers(c, bases) })
}
