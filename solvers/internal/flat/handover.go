package flat

import (
	"fmt"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// A Handover shows a base solver a copy of the weights, since it may fail halfway.
type Handover[T vector.Float] struct {
	model       []gorgonia.ValueGrad
	point, grad []T // copies for a base that is not on the weights' device
}

// A standIn is a weight and its gradient outside any graph.
type standIn[T vector.Float] struct {
	value, gradient gorgonia.Value
	original        gorgonia.ValueGrad
	Lookup
	// If the base is on the weights' device it takes these flat vectors, and the values above give only a shape.
	point, slope vector.Vector[T]
}

func (s *standIn[T]) Value() gorgonia.Value         { return s.value }
func (s *standIn[T]) Grad() (gorgonia.Value, error) { return s.gradient, nil }

func (s *standIn[T]) DeviceGradient() (flat []T, width int, rows []int) {
	return s.slope.Memory(), s.Width, s.Rows
}

// Step sets point to the weights as base would move them along grad. Both must be the same vectors at every step.
// shared says that base keeps its state on the weights' device, which is not the CPU.
func (h *Handover[T]) Step(base gorgonia.Solver, shared bool, w *Weights[T], point, grad vector.Vector[T]) error {
	w.Gather(point)
	if shared {
		h.point, h.grad = Resize(h.point, w.Dim), Resize(h.grad, w.Dim)
	} else {
		h.point, h.grad = point.Elements(&h.point), grad.Elements(&h.grad)
	}
	for i := range w.Parts {
		p := &w.Parts[i]
		if i == len(h.model) {
			like := func(x []T) gorgonia.Value { return dense.Like(x[p.Offset:][:p.Data.Len()], p.Weight.Value()) }
			h.model = append(h.model, &standIn[T]{value: like(h.point), gradient: like(h.grad)})
		}
		s := h.model[i].(*standIn[T])
		if s.original, s.Lookup, s.point, s.slope = p.Weight, p.Lookup, (vector.Vector[T]{}), (vector.Vector[T]{}); shared {
			s.point, s.slope = point, grad
		}
	}
	if err := base.Step(h.model); err != nil {
		return fmt.Errorf("in Base: %w", err)
	}
	if shared {
		return nil // such a base refuses a step that could overflow
	}
	if point.Write(h.point); !vector.Of(h.point).Finite() {
		return check.ErrUpdateNotFinite
	}
	return nil
}
