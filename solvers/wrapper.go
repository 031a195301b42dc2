package solvers

import (
	"encoding"
	"errors"
	"fmt"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// A wrapper finds a gradient and has another solver apply it: SAM, or PowerHP with a Base.
// Its checkpoint holds that solver's too, so it has its own methods to save, load and move.
type wrapper interface {
	// base returns that solver, or nil if there is none.
	base() gorgonia.Solver
}

func baseOf[S method[S]](settings S) gorgonia.Solver {
	if w, ok := any(settings).(wrapper); ok {
		return w.base()
	}
	return nil
}

func checkBase(base gorgonia.Solver) error {
	if _, ok := base.(interface{ Report() Report }); ok {
		return errors.New("the field Base holds a solver with a Loss of its own; use one that takes gradients, such as SGD or Adam")
	}
	return nil
}

// writeScored passes a call of WriteScored on to a base that has the method.
func writeScored(base gorgonia.Solver, model []gorgonia.ValueGrad, sync func() error) error {
	if averager, ok := base.(interface {
		WriteScored([]gorgonia.ValueGrad) error
	}); ok {
		if err := sync(); err != nil {
			return err
		}
		return averager.WriteScored(model)
	}
	return nil
}

type saver interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func asSaver(base gorgonia.Solver) (saver, error) {
	if s, ok := base.(saver); ok {
		return s, nil
	}
	return nil, fmt.Errorf("the field Base, a %T, has no checkpoints; use a solver of this package", base)
}

// An ownBase is a solver of this package that takes gradients.
type ownBase interface {
	is(gorgonia.Solver) bool
	checkpoint() *checkpoint.State
	On(*graph.Device) error
	place() *flat.Place
}

// asOwn returns nil for any other solver.
func asOwn(base gorgonia.Solver) ownBase {
	if own, ok := base.(ownBase); ok && checkBase(base) == nil && own.is(base) {
		return own
	}
	return nil
}

// sharesDevice reports whether base can take the weights where they are, on a device other than the CPU.
func sharesDevice[T vector.Float](base gorgonia.Solver, w *flat.Weights[T]) bool {
	return w.Device != nil && asOwn(base) != nil && asOwn(base).place().State == w.Place.State
}

func baseCheckpoint(base gorgonia.Solver) (checkpoint.Sized, error) {
	if own := asOwn(base); own != nil {
		return own.checkpoint(), nil
	}
	s, err := asSaver(base)
	if err != nil {
		return nil, err
	}
	data, err := s.MarshalBinary()
	return checkpoint.Raw(data), err
}

func restoreBase(base gorgonia.Solver, data []byte) error {
	s, err := asSaver(base)
	if err != nil {
		return err
	}
	if err := s.UnmarshalBinary(data); err != nil {
		return fmt.Errorf("in Base: %w", err)
	}
	return nil
}
