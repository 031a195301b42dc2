package solvers

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/matrix"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// Muon is the method of Jordan and others (2024), with the formulas and the defaults
// of torch.optim.Muon under adjust_lr_fn="match_rms_adamw". For a matrix of A×B:
//
//	m ← Momentum·m + (1−Momentum)·g
//	u = Momentum·m + (1−Momentum)·g, orthogonalised by five Newton-Schulz iterations
//	w ← (1 − Rate·WeightDecay)·w − Rate·0.2·√max(A, B)·u
//
// A tensor of more axes, such as filters, is its first axis against the rest. Vectors,
// scalars and the weights in Exclude take the step of [AdamW] at the same rate.
// The iterations run in the weights' precision, where PyTorch rounds to bfloat16.
type Muon struct {
	// Rate is the learning rate, in the units of AdamW's. The default is 0.001.
	Rate Schedule
	// Steps is the horizon of the schedules, if they need one.
	Steps int
	// Momentum lies in (0, 1). The default is 0.95.
	Momentum float64
	// Exclude lists matrices that take AdamW's step. The authors advise it for embeddings and the output layer.
	Exclude gorgonia.Nodes
	// Betas and Epsilon are those of AdamW's step, with its defaults.
	Betas   [2]float64
	Epsilon float64
	// WeightDecay is 0.1 by default. For none, set WeightDecaySchedule to Constant(0).
	WeightDecay float64
	// WeightDecaySchedule, if set, gives the weight decay of each step in place of WeightDecay.
	WeightDecaySchedule Schedule
	// Clip limits the gradient's norm over all weights. The default is no limit.
	Clip float64
	// RelativeClip limits that norm to this multiple of the first gradients' norm, as in [SGD].
	RelativeClip float64
	// Groups give some weights a rate or a weight decay of their own.
	Groups []Group

	solver[*Muon]
}

// Step updates the weights from their gradients.
func (m *Muon) Step(model []gorgonia.ValueGrad) error { return m.step(m, model) }

func (*Muon) name() string { return "Muon" }

func (*Muon) newStates() (single, double core.State[*Muon]) {
	return new(muonState[float32]), new(muonState[float64])
}

type muonState[T vector.Float] struct {
	gradients[T]
	moments moments[T] // a matrix keeps only its m

	excluded        membership[T]
	sides           map[matrix.Shape]*matrix.Side[T]
	update, scratch vector.Vector[T]
}

func (st *muonState[T]) Step(m *Muon) error {
	betas, epsilon, err := adamConstants[T](m.Betas, m.Epsilon)
	if err := cmp.Or(err, check.Fraction("Momentum", m.Momentum)); err != nil {
		return err
	}
	excluded, err := st.excluded.find(&st.Weights, m.Exclude)
	if err != nil {
		return fmt.Errorf("in Exclude: %w", err)
	}
	if err := st.begin(&gradientSettings{
		steps: m.Steps, rate: m.Rate, defaultRate: defaultAdamRate, decay: decayOr(m.WeightDecay, m.WeightDecaySchedule, 0.1), decaySchedule: m.WeightDecaySchedule,
		clip: m.Clip, relativeClip: m.RelativeClip, groups: m.Groups,
	}); err != nil {
		return err
	}
	bias := st.moments.bias.next(betas)
	if err := st.checkUpdate(bias[0].Weight); err != nil {
		return err
	}
	for i := 0; st.Device != nil && i < len(st.Parts); i++ { // so that a GPU runs out of memory before anything has changed
		if shape, whole := st.shape(i, excluded); whole {
			st.reserve(shape)
		}
	}
	st.moments.advance(&st.Weights, bias)
	momentum := T(cmp.Or(m.Momentum, 0.95))
	for i, own := range st.groups.rates {
		p, g := &st.Parts[i], st.grads[i]
		shape, whole := st.shape(i, excluded)
		if !whole {
			p.Data.Adam(p.Of(st.moments.mean), p.Of(st.moments.square), g, st.moments.adamW(own, betas, epsilon, st.factor))
			continue
		}
		st.reserve(shape)
		matrix.LookAhead(st.update, p.Of(st.moments.mean), g, momentum, st.factor)
		st.side(shape).Orthogonalize(st.update, st.scratch)
		shrinkAndMove(p.Data, own, 0.2*math.Sqrt(float64(max(shape.Rows, shape.Cols))), st.update)
	}
	return nil
}

func (st *muonState[T]) Fields(c *checkpoint.Codec) {
	st.gradients.Fields(c)
	st.moments.fields(c)
}

// shape reports whether the i-th weight moves as a whole matrix.
func (st *muonState[T]) shape(i int, excluded []int) (_ matrix.Shape, whole bool) {
	shape, isMatrix := matrix.ShapeOf(st.Parts[i].Weight.Value().Shape())
	return shape, isMatrix && !slices.Contains(excluded, i)
}

func (st *muonState[T]) reserve(shape matrix.Shape) {
	st.update, st.scratch = st.update.Resize(st.Device, shape.Rows*shape.Cols), st.scratch.Resize(st.Device, shape.Scratch())
}

// side returns the planned products for a shape.
func (st *muonState[T]) side(shape matrix.Shape) *matrix.Side[T] {
	if st.sides[shape] == nil {
		if st.sides == nil {
			st.sides = map[matrix.Shape]*matrix.Side[T]{}
		}
		st.sides[shape] = matrix.NewSide(st.Device, shape)
	}
	return st.sides[shape]
}
