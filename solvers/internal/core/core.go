// Package core keeps a solver's state: it makes it at the first step, admits one goroutine, and saves and loads it.
package core

import (
	"bytes"
	"errors"
	"runtime"

	"github.com/basinopt/basin/internal/exclusive"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A State is what a method remembers, in the precision of the weights. S holds the method's settings.
type State[S any] interface {
	// Step changes neither the weights nor anything saved unless it returns nil.
	Step(settings S) error
	// Fields lists everything that a checkpoint holds.
	Fields(c *checkpoint.Codec)

	// These come from the flat.Weights or the evaluate.Evaluator that a state embeds.
	Use(*flat.Place)
	Bind(model []gorgonia.ValueGrad) error
	Finish(succeeded bool)
}

// NewStates returns a method's empty state for float32 weights, and that for float64.
type NewStates[S any] func() (single, double State[S])

func (f NewStates[S]) of(double bool, place *flat.Place) State[S] {
	state, wide := f()
	if double {
		state = wide
	}
	state.Use(place)
	return state
}

// A Core has no state until a step has succeeded. Its zero value is ready.
type Core[S any] struct {
	Place flat.Place // which only Move changes

	state  State[S]
	double bool

	busy exclusive.Guard
	// The report is a copy under a guard of its own, so that it can be read during a step.
	reporting exclusive.Guard
	reported  evaluate.Counts
}

// Alone shows f the state, which may be nil, unless another goroutine is using it.
func (c *Core[S]) Alone(f func(State[S]) error) (err error) {
	if err := c.busy.Enter(); err != nil {
		return err
	}
	defer c.busy.Leave()
	defer vector.Recover(&err)
	return f(c.state)
}

// Step binds the state to the weights and calls its Step. It clears the gradients even if that fails.
func (c *Core[S]) Step(settings S, model []gorgonia.ValueGrad, newStates NewStates[S]) error {
	if err := c.busy.Enter(); err != nil {
		return err
	}
	defer c.busy.Leave()
	var err error
	current := c.state
	if current == nil {
		if len(model) == 0 {
			return errors.New("the list of weights is empty")
		}
		// Bind reports whatever else may be wrong with the first weight.
		c.double = !flat.IsNil(model[0]) && model[0].Value() != nil && model[0].Value().Dtype() == tensor.Float64
		current = newStates.of(c.double, &c.Place)
	}
	if c.Place.State != nil {
		err = c.Place.End(stepOnGPU(current, settings, model))
	} else if err = current.Bind(model); err == nil {
		err = current.Step(settings)
	}
	if current.Finish(err == nil); err == nil {
		c.keep(current)
		return nil
	}
	// The list may be one that the state refused, so go by the list.
	for _, w := range model {
		if !flat.IsNil(w) {
			flat.ClearGradient(w)
		}
	}
	return err
}

func stepOnGPU[S any](state State[S], settings S, model []gorgonia.ValueGrad) (err error) {
	defer vector.Recover(&err)
	if err := state.Bind(model); err != nil {
		return err
	}
	return state.Step(settings)
}

// keep makes s the state, and publishes its report.
func (c *Core[S]) keep(s State[S]) {
	c.state = s
	var counts evaluate.Counts
	if evaluator, ok := s.(interface{ Report() evaluate.Counts }); ok {
		counts = evaluator.Report()
	}
	c.lockReport()
	c.reported = counts
	c.reporting.Leave()
}

// Report returns the counts as of the last successful step.
func (c *Core[S]) Report() evaluate.Counts {
	c.lockReport()
	defer c.reporting.Leave()
	return c.reported
}

// lockReport waits for a copy of a few words. A sync.Mutex would have go vet forbid users to copy a solver's settings.
func (c *Core[S]) lockReport() {
	for c.reporting.Enter() != nil {
		runtime.Gosched()
	}
}

// Checkpoint describes the state of the named solver.
func (c *Core[S]) Checkpoint(name string) *checkpoint.State {
	s := &checkpoint.State{Name: name}
	if c.state != nil {
		if s.Bits, s.Fields = 32, c.state.Fields; c.double {
			s.Bits = 64
		}
	}
	return s
}

// A Reader fills a state from a checkpoint of the given version.
type Reader func(state checkpoint.Lister, c *checkpoint.Codec, version int)

// Load reads a checkpoint of the named solver, and leaves c as it was on an error.
// If loadBase is set, the checkpoint ends with that of a base solver, which loadBase is given.
func (c *Core[S]) Load(data []byte, name string, newStates NewStates[S], read Reader, loadBase func([]byte) error) error {
	var (
		loaded State[S]
		double bool
		inner  []byte
	)
	err := checkpoint.Decode(data, name, func(in *checkpoint.Codec, version, bits int) {
		if double = bits == 64; bits != 0 {
			loaded = newStates.of(double, &c.Place)
			read(loaded, in, version)
		}
		if loadBase != nil {
			in.Bytes(&inner)
		}
	})
	if err == nil && loadBase != nil {
		err = loadBase(inner)
	}
	if err == nil {
		c.double = double
		c.keep(loaded)
	}
	return err
}

// Move gives the caller the weights, and takes the state to another place. After an error it is where it was.
func (c *Core[S]) Move(to flat.Place, newStates NewStates[S], read Reader) (err error) {
	if err := c.Place.Sync(); err != nil {
		return err
	}
	var saved bytes.Buffer
	if c.state != nil && to.Device != c.Place.Device {
		if _, err := c.Checkpoint("").WriteTo(&saved); err != nil {
			return err
		}
	}
	from := c.Place
	if c.Place = to; saved.Len() == 0 {
		return nil
	}
	defer func() {
		if err != nil {
			c.Place = from
		}
	}()
	defer vector.Recover(&err)
	return c.Load(saved.Bytes(), "", newStates, read, nil)
}
