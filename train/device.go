package train

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/solvers"
)

// A placeable solver can work on a GPU. Any other takes copies of the weights and of the gradient.
type placeable interface {
	gorgonia.Solver
	On(*graph.Device) error
}

// place moves a solver to the model's device.
func place(solver gorgonia.Solver, d *graph.Device) error {
	if s, ok := as[placeable](solver); ok && d != nil {
		return s.On(d)
	}
	if id := identifyWrapped(solver); id != nil && id.Device != nil {
		return errors.New("train: the solver is on a GPU, but the model is not; set the model's Device, or call the solver's On with nil")
	}
	return nil
}

// updatingQueue returns that of the GPU on which a solver makes its whole step, or nil if it needs the weights on the host.
func updatingQueue(solver gorgonia.Solver) *device.Queue {
	if id := solvers.Identify(solver); id != nil && id.UpdatesThere {
		return device.QueueOf(id.Device)
	}
	return nil
}

func (s *typedScorer[T]) queue() *device.Queue { return device.QueueOf(s.base.model.Device) }

// pieces returns the memory of the weights, if they are for a GPU.
func (s *typedScorer[T]) pieces() (all [][]byte) {
	for i := 0; s.queue() != nil && i < len(s.nodes); i++ {
		all = append(all, device.Bytes(memory[T](s.nodes[i])))
	}
	return all
}

// keepingWeights leaves the weights on the GPU for a run of steps, if the solver takes them there.
func (r *runner[T]) keepingWeights(steps func() error) (err error) {
	q := updatingQueue(r.solver)
	if q == nil {
		return steps()
	}
	if r.resident, _, err = q.Keep(r.scorer.pieces()); err != nil {
		return fmt.Errorf("train: %w", err)
	}
	defer func() {
		r.resident.Release()
		r.resident = nil
	}()
	err = steps()
	return cmp.Or(r.resident.Fetch(), err) // an early end must not be saved with older weights
}

// A backpropagation takes an objective's gradient, and returns its losses.
type backpropagation[T graph.Float] func(objective *graph.Objective[T], shares []T) ([]T, error)

// gradientFor returns the weights with their gradients, which lie where the solver wants them, and what computes those.
func gradientFor[T graph.Float](solver gorgonia.Solver, weights gorgonia.Nodes, read *atomic.Bool) (backpropagation[T], []gorgonia.ValueGrad, error) {
	q := updatingQueue(solver)
	if q == nil {
		g := newGradient[T](weights, read)
		return g.compute, g.pairs, nil
	}
	g, size := new(deviceGradient[T]), 0
	var pairs []gorgonia.ValueGrad
	for i, w := range weights {
		pairs, size = append(pairs, &deviceWeight[T]{weightGradient{weight: w}, g, i}), size+len(memory[T](w))
	}
	var err error
	if g.buffer, err = q.Allocate(size * device.SizeOf[T]()); err != nil {
		return nil, nil, fmt.Errorf("train: %w", err)
	}
	return g.compute, pairs, nil
}

// A deviceGradient is a flat vector in a GPU's memory.
type deviceGradient[T graph.Float] struct {
	buffer    *device.Buffer
	objective *graph.Objective[T] // that computed it
}

func (g *deviceGradient[T]) compute(objective *graph.Objective[T], shares []T) ([]T, error) {
	g.objective = objective
	return objective.Backpropagate(device.Elements[T](g.buffer.Data), shares)
}

// A deviceWeight shows one of basin's solvers a weight whose gradient has no Go value.
type deviceWeight[T graph.Float] struct {
	weightGradient
	of    *deviceGradient[T]
	index int
}

func (*deviceWeight[T]) Grad() (gorgonia.Value, error) {
	return nil, errors.New("the gradient is on the GPU")
}

// DeviceGradient returns the whole vector and, if the weight is a table, its width and the rows that were looked up.
func (w *deviceWeight[T]) DeviceGradient() (flat []T, width int, rows []int) {
	rows, table := w.of.objective.Rows(w.index)
	if table {
		width = len(memory[T](w.weight)) / w.weight.Shape()[0]
	}
	return device.Elements[T](w.of.buffer.Data), width, rows
}
