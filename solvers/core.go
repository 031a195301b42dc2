package solvers

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/basinopt/basin/internal/exclusive"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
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

// A method is a pointer to one of the exported solver structs: the settings.
type method[S any] interface {
	name() string
	newState(double bool) state[S]
}

// A state is what a method remembers, in the precision of the weights.
// Embedding flat.Weights or evaluate.Evaluator provides everything but step.
type state[S any] interface {
	// step changes neither the weights nor anything saved unless it returns nil.
	step(settings S) error
	// Fields lists everything that a checkpoint holds.
	Fields(c *checkpoint.Codec)

	Bind(model []gorgonia.ValueGrad) error
	Finish(succeeded bool)
}

// core is the part of Step and of checkpoints that all solvers share.
// It has no state until a step has succeeded.
type core[S method[S]] struct {
	state  state[S]
	double bool

	busy exclusive.Guard
	// The report is a copy under a guard of its own, so that it can be read during a step.
	reporting exclusive.Guard
	reported  Report
}

// alone runs f unless another goroutine is using the solver, and names the solver in any error.
func (c *core[S]) alone(settings S, f func() error) error {
	err := c.busy.Enter()
	if err == nil {
		defer c.busy.Leave()
		err = f()
	}
	if err != nil {
		return fmt.Errorf("solvers: %s: %w", settings.name(), err)
	}
	return nil
}

func (c *core[S]) step(settings S, model []gorgonia.ValueGrad) error {
	return c.alone(settings, func() error {
		err := c.try(settings, model)
		if err != nil {
			// The list may be one that the state refused, so go by the list.
			for _, w := range model {
				if !flat.IsNil(w) {
					flat.ClearGradient(w)
				}
			}
		}
		return err
	})
}

func (c *core[S]) try(settings S, model []gorgonia.ValueGrad) error {
	current := c.state
	if current == nil {
		if len(model) == 0 {
			return errors.New("the list of weights is empty")
		}
		// Bind reports whatever else may be wrong with the first weight.
		c.double = !flat.IsNil(model[0]) && model[0].Value() != nil && model[0].Value().Dtype() == tensor.Float64
		current = settings.newState(c.double)
	}
	err := current.Bind(model)
	if err == nil {
		err = current.step(settings)
	}
	current.Finish(err == nil)
	if err == nil {
		c.keep(current)
	}
	return err
}

// keep makes s the state, and publishes its report.
func (c *core[S]) keep(s state[S]) {
	c.state = s
	var counts evaluate.Counts
	if evaluator, ok := s.(interface{ Report() evaluate.Counts }); ok {
		counts = evaluator.Report()
	}
	c.lockReport()
	c.reported = Report(counts)
	c.reporting.Leave()
}

func (c *core[S]) report() Report {
	c.lockReport()
	defer c.reporting.Leave()
	return c.reported
}

// lockReport waits for a copy of a few words. A sync.Mutex would have go vet forbid users to copy a solver's settings.
func (c *core[S]) lockReport() {
	for c.reporting.Enter() != nil {
		runtime.Gosched()
	}
}

// checkpoint describes the state, followed by that of the base solver if there is one.
func (c *core[S]) checkpoint(settings S) (_ *checkpoint.State, err error) {
	s := &checkpoint.State{Name: settings.name()}
	if c.state != nil {
		if s.Bits, s.Fields = 32, c.state.Fields; c.double {
			s.Bits = 64
		}
	}
	if base := baseOf(settings); base != nil {
		if s.Inner, err = baseCheckpoint(base); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (c *core[S]) writeTo(settings S, w io.Writer) (n int64, _ error) {
	err := c.alone(settings, func() error {
		s, err := c.checkpoint(settings)
		if err == nil {
			n, err = s.WriteTo(w)
		}
		return err
	})
	return n, err
}

func (c *core[S]) marshal(settings S) ([]byte, error) {
	var data bytes.Buffer
	err := c.alone(settings, func() error {
		s, err := c.checkpoint(settings)
		if err == nil {
			data.Grow(int(s.Size()))
			_, err = s.WriteTo(&data)
		}
		return err
	})
	return data.Bytes(), err
}

// unmarshal leaves c as it was on an error.
func (c *core[S]) unmarshal(settings S, data []byte) error {
	return c.alone(settings, func() error {
		var (
			loaded state[S]
			double bool
			inner  []byte
		)
		base := baseOf(settings)
		err := checkpoint.Decode(data, settings.name(), func(in *checkpoint.Codec, version, bits int) {
			if double = bits == 64; bits != 0 {
				loaded = settings.newState(double)
				readState(loaded, in, version)
			}
			if base != nil {
				in.Bytes(&inner)
			}
		})
		if err == nil && base != nil {
			err = restoreBase(base, inner)
		}
		if err == nil {
			c.double = double
			c.keep(loaded)
		}
		return err
	})
}
