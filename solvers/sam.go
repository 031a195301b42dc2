package solvers

import (
	"cmp"
	"io"
	"math"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// SAM is sharpness-aware minimisation (Foret and others, 2021). It takes the
// gradient g at the weights w and a second gradient at w + ρ·g/‖g‖, on the same
// batch, and has a base solver apply the second at w. A step costs two forward
// and two backward passes. Its Report has the loss at w.
type SAM struct {
	// Loss is the node of per-sample losses, or the cost. It is required.
	Loss *gorgonia.Node
	// Base is any solver that uses given gradients, Gorgonia's own included.
	// It holds the rate, the clipping and so on. The default is &SGD{}.
	Base gorgonia.Solver
	// Radius is ρ. The default is 0.05.
	Radius Schedule
	// Steps is the horizon of Radius, if it needs one. Base has its own.
	Steps int
	// FillReads has each step fill the graph's Reads with their values at w + ρ·g/‖g‖.
	FillReads bool
	// Seed fixes Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	lossSolver[*SAM]
	defaultBase SGD
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (s *SAM) Step(model []gorgonia.ValueGrad) error { return s.step(s, model) }

// WriteScored calls that method of Base, if Base has one as [ScheduleFree] does. Otherwise it does nothing.
func (s *SAM) WriteScored(model []gorgonia.ValueGrad) error {
	return writeScored(s.Base, model, s.Sync)
}

// MarshalBinary saves the state of the solver and of its Base. Gorgonia's own
// solvers cannot save theirs, so with one of them it returns an error.
func (s *SAM) MarshalBinary() ([]byte, error) { return s.marshal(s) }

// WriteTo writes the bytes of MarshalBinary without making a copy of the state.
func (s *SAM) WriteTo(w io.Writer) (int64, error) { return s.writeTo(s, w) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (s *SAM) UnmarshalBinary(data []byte) error { return s.unmarshal(s, data) }

// On moves the solver, and a Base of this package, to a GPU. Each step copies the weights there and back.
func (s *SAM) On(d *graph.Device) error { return s.move(s, d, false) }

// KeepOn is On, except that the weights stay on the GPU until Sync.
func (s *SAM) KeepOn(d *graph.Device) error { return s.move(s, d, true) }

func (s *SAM) base() gorgonia.Solver {
	if s.Base == nil {
		return &s.defaultBase
	}
	return s.Base
}

func (*SAM) name() string { return "SAM" }

func (*SAM) newStates() (single, double core.State[*SAM]) {
	return new(samState[float32]), new(samState[float64])
}

type samState[T vector.Float] struct {
	evaluate.Evaluator[T]
	point, grad vector.Vector[T]
	handover    flat.Handover[T]
}

func (st *samState[T]) Step(s *SAM) error {
	radius, err := s.Radius.at("Radius", st.Steps, s.Steps, 0.05)
	if err := cmp.Or(err, checkBase(s.Base)); err != nil {
		return err
	}
	if _, err := st.Begin(evaluate.Settings{Loss: s.Loss, Seed: s.Seed, Threads: s.Threads, Reads: s.FillReads, Gradients: true}); err != nil {
		return err
	}
	st.point, st.grad = st.Vector(st.point), st.Vector(st.grad)
	loss, norm, err := st.gradientAt(vector.Vector[T]{})
	if err != nil {
		return err
	}
	st.Gather(st.point)
	if norm > 0 {
		st.point.AddScaled(st.point, check.Narrow[T](radius/norm), st.grad)
	}
	if _, _, err := st.gradientAt(st.point); err != nil {
		return err
	}
	st.Pending.Loss = loss
	if err := st.handover.Step(s.base(), sharesDevice(s.base(), &st.Weights), &st.Weights, st.point, st.grad); err != nil {
		return err
	}
	if err := st.Commit(); err != nil {
		return err
	}
	st.Scatter(st.point)
	return nil
}

// gradientAt sets grad to the gradient at w, or at the weights if w is empty, and returns the loss and the gradient's norm.
func (st *samState[T]) gradientAt(w vector.Vector[T]) (loss, norm float64, err error) {
	if _, loss, err = st.Losses(w); err != nil {
		return 0, 0, err
	}
	if err = st.Gradient(st.grad, nil); err != nil {
		return 0, 0, err
	}
	if norm = math.Sqrt(st.grad.SumSquares()); !check.Finite(norm) {
		return 0, 0, check.ErrGradientNotFinite
	}
	return loss, norm, nil
}
