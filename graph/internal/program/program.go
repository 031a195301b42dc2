// Package program compiles a graph, and connects the result to the values of its nodes.
package program

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/graph/internal/passes"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/workspace"
)

// Config holds what a compilation needs besides the graph.
type Config struct {
	Evaluation bool // Dropout passes all, and BatchNorm uses its running statistics
	Reads      bool // a Loss also computes its graph's Reads
	Verify     bool // check the code after every pass
	Threads    int  // that call a user's loss function

	Device    backend.Device
	Workspace *workspace.Pool // for a graph that has none attached; may be nil
}

// A Program is compiled code and its memory.
type Program[T kernel.Float] struct {
	unit       *lower.Unit
	backend    backend.Backend[T]
	executable backend.Executable
	queued     backend.Queued   // the same, or nil on the CPU
	backward   bool             // it has such a phase
	slots      [][]T            // by their indices
	memory     workspace.Buffer // nil until the first run, and while it is given back
	pool       *workspace.Pool  // that the memory is borrowed from, if it is

	engine    tensor.Engine           // of the results, if not the default
	templates map[int][]*tensor.Dense // by size
	boxes     map[*ir.Value]*gorgonia.Value
	owned     regions[T] // the results' memory, which a user may bind to an input
	inputs    []binding[T]
	frozen    []frozenInput
	seed      uint64
	setUp     bool // the Setup phase has run for that seed, and the inputs are held
	deferred  bool // Start leaves it to the caller to Wait
	probes    int  // if not zero, how many of a group's weight vectors are wanted
	threads   int  // that call a user's loss function
}

func pipeline[T kernel.Float](config Config) passes.Pipeline {
	return passes.Pipeline{Target: backend.For[T](config.Device), Verify: config.Verify}
}

// generate optimises code, lays it out in memory and binds its kernels.
func generate[T kernel.Float](g *gorgonia.ExprGraph, unit *lower.Unit, config Config, rewrites ...func(passes.Pipeline) error) (*Program[T], error) {
	frozen := freeze(unit)
	if err := finish[T](&unit.Code, config, rewrites...); err != nil {
		return nil, err
	}
	p, err := instantiate[T](unit, config.Device)
	if err != nil {
		return nil, err
	}
	p.frozen, p.pool, p.threads = frozen, poolFor(&unit.Code, g, config), config.Threads
	return p, nil
}

// finish runs the passes, and any rewrites of the optimised code.
func finish[T kernel.Float](code *ir.Code, config Config, rewrites ...func(passes.Pipeline) error) error {
	if err := pipeline[T](config).Optimize(code); err != nil {
		return err
	}
	for _, rewrite := range rewrites {
		if err := rewrite(pipeline[T](config)); err != nil {
			return err
		}
	}
	return pipeline[T](config).Layout(code)
}

// instantiate binds the kernels of finished code, which it does not change.
func instantiate[T kernel.Float](unit *lower.Unit, device backend.Device) (_ *Program[T], err error) {
	p := &Program[T]{unit: unit, templates: map[int][]*tensor.Dense{}, boxes: map[*ir.Value]*gorgonia.Value{}}
	p.backend, p.slots = backend.For[T](device), make([][]T, len(unit.Slots))
	for _, v := range unit.Values {
		p.backward = p.backward || v.Phase == ir.Backward && v.Op != ir.OpInput && v.Op != ir.OpConst
		if v.Boxed() {
			p.boxes[v] = new(gorgonia.Value)
		}
	}
	if p.executable, err = p.backend.Compile(&unit.Code, p.slots, p.host); err != nil {
		return nil, err
	}
	p.queued, _ = p.executable.(backend.Queued)
	for _, in := range unit.Inputs {
		if v := in.Value; len(v.Users) > 0 {
			p.inputs = append(p.inputs, binding[T]{node: in.Node, size: v.Size(), slot: p.slot(v.Slot), box: p.boxes[v]})
		}
	}
	if device.Remote() {
		device.Queue.NoteFallbacks(p.Fallbacks())
	}
	p.attachNorms()
	return p, nil
}

func (p *Program[T]) slot(s *ir.Slot) *[]T { return &p.slots[s.Index] }

// own gives an output slot memory of its own, and returns it.
func (p *Program[T]) own(s *ir.Slot, size int) []T {
	return p.adopt(s, make([]T, size))
}

// adopt makes data an output slot's memory for good, and returns it.
func (p *Program[T]) adopt(s *ir.Slot, data []T) []T {
	*p.slot(s) = data
	p.owned.add(data)
	return data
}

// Start runs the forward phase on the values bound to the inputs now, with the
// random draws of a seed. If held, the inputs will not change before Release.
func (p *Program[T]) Start(seed uint64, held bool) error {
	if !p.setUp || seed != p.seed {
		if err := p.runSetup(seed); err != nil {
			return err
		}
	}
	p.setUp = held
	err := p.executable.Run(ir.Forward, seed)
	if p.queued != nil && err == nil && !p.deferred {
		err = p.Wait()
	}
	if !held && !p.backward {
		p.Release()
	}
	return err
}

// Wait finishes the runs that a device has only queued.
func (p *Program[T]) Wait() error {
	if p.queued == nil {
		return nil
	}
	err := p.queued.Wait()
	p.setUp = p.setUp && err == nil // the fault may have been in that phase
	return err
}

func (p *Program[T]) runSetup(seed uint64) error {
	p.seed, p.setUp = seed, false
	for i := range p.inputs {
		if err := p.inputs[i].bind(&p.owned); err != nil {
			return err
		}
	}
	if p.memory == nil {
		if err := p.acquire(); err != nil {
			return err
		}
	}
	return p.executable.Run(ir.Setup, seed)
}

// Stale reports whether a slice's range, a layer's mode or a frozen input has changed
// since the program was compiled.
func (p *Program[T]) Stale() bool {
	return p.unit.Stale() || slices.ContainsFunc(p.frozen, frozenInput.rebound)
}

// Fallbacks returns the names of the ops that run through Op.Do, or on the CPU in place of a GPU, sorted.
func (p *Program[T]) Fallbacks() []string {
	var names []string
	if p.queued != nil {
		names = slices.Clone(p.queued.Fallbacks())
	}
	for _, v := range p.unit.Values {
		if v.Op == ir.OpCall && !p.unit.Calls[v].Internal {
			names = append(names, v.Label)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Dump lists the program's instructions, one to a line.
func (p *Program[T]) Dump() string {
	return fmt.Sprintf("%smemory: %d elements of %v\n", p.unit.Dump(), p.unit.Memory, dense.Dtype[T]())
}
