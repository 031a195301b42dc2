package solvers

import (
	"bytes"
	"fmt"
	"io"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"gorgonia.org/gorgonia"
)

// ErrNotFinite is matched by the error of a Step that met a NaN or an infinity,
// or would have made one. Nothing has changed, so the caller may skip the batch.
var ErrNotFinite = check.ErrNotFinite

// Report is what a solver with a Loss has seen and done in its successful steps.
type Report struct {
	Loss     float64 // mean loss of the last batch, at the points where the solver evaluated it
	Samples  int     // per-sample losses found in that batch
	Forward  int     // forward passes so far
	Backward int     // backward passes so far
}

// A method is a pointer to one of the exported structs, which hold the settings. Only a [wrapper] needs one that is not nil.
type method[S any] interface {
	name() string
	newStates() (single, double core.State[S])
}

// solver is embedded in the struct of each method. It holds the state, and gives the methods that are the same for all.
type solver[S method[S]] struct{ core core.Core[S] }

// lossSolver is the solver of a method with a Loss.
type lossSolver[S method[S]] struct{ solver[S] }

// Report tells what the solver has seen and done so far.
func (s *lossSolver[S]) Report() Report { return Report(s.core.Report()) }

// MarshalBinary saves the solver's state.
func (s *solver[S]) MarshalBinary() ([]byte, error) { return s.marshal(*new(S)) }

// WriteTo writes the bytes of MarshalBinary without making a copy of the state.
func (s *solver[S]) WriteTo(w io.Writer) (int64, error) { return s.writeTo(*new(S), w) }

// UnmarshalBinary restores the state that MarshalBinary saved.
func (s *solver[S]) UnmarshalBinary(data []byte) error { return s.unmarshal(*new(S), data) }

// step calls Step on the one of the method's newStates that suits the weights, with model bound to it.
// If that succeeds, it counts the step and keeps the state. Either way it clears the gradients.
func (s *solver[S]) step(m S, model []gorgonia.ValueGrad) error {
	if err := s.core.Step(m, model, m.newStates); err != nil {
		return fmt.Errorf("solvers: %s: %w", m.name(), err)
	}
	return nil
}

// alone shows f the state unless another goroutine is using it, and names the solver in any error.
func (s *solver[S]) alone(m S, f func(core.State[S]) error) error {
	if err := s.core.Alone(f); err != nil {
		return fmt.Errorf("solvers: %s: %w", m.name(), err)
	}
	return nil
}

// save shows write the checkpoint, which ends with that of the base solver if there is one.
func (s *solver[S]) save(m S, write func(*checkpoint.State) error) error {
	return s.alone(m, func(core.State[S]) (err error) {
		saved := s.core.Checkpoint(m.name())
		if base := baseOf(m); base != nil {
			if saved.Inner, err = baseCheckpoint(base); err != nil {
				return err
			}
		}
		return write(saved)
	})
}

func (s *solver[S]) writeTo(m S, w io.Writer) (n int64, _ error) {
	err := s.save(m, func(saved *checkpoint.State) (err error) {
		n, err = saved.WriteTo(w)
		return err
	})
	return n, err
}

func (s *solver[S]) marshal(m S) ([]byte, error) {
	var data bytes.Buffer
	err := s.save(m, func(saved *checkpoint.State) error {
		data.Grow(int(saved.Size()))
		_, err := saved.WriteTo(&data)
		return err
	})
	return data.Bytes(), err
}

func (s *solver[S]) unmarshal(m S, data []byte) error {
	var loadBase func([]byte) error
	if base := baseOf(m); base != nil {
		loadBase = func(inner []byte) error { return restoreBase(base, inner) }
	}
	return s.alone(m, func(core.State[S]) error { return s.core.Load(data, m.name(), m.newStates, readState, loadBase) })
}

// is reports whether other is of the method's own type. One that embeds it has these methods too, but may do more.
func (*solver[S]) is(other gorgonia.Solver) bool {
	_, own := other.(S)
	return own
}

func (s *solver[S]) checkpoint() *checkpoint.State { return s.core.Checkpoint((*new(S)).name()) }
