package compiler

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// Config holds what a compilation needs besides the graph.
type Config struct {
	Evaluation bool // Dropout passes all, and BatchNorm uses its running statistics
	Pool       *kernel.Pool
}

// NewConfig returns a Config that uses so many threads, or all cores for zero.
func NewConfig(evaluation bool, threads int) Config {
	if threads == 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	return Config{evaluation, kernel.NewPool(threads)}
}

// A Program is compiled code and its memory.
type Program[T Float] struct {
	memory[T]
	values []*value
	sizes  []int       // of the buffers
	unmade [2][]*value // by phase: the values whose buffers its first run allocates
	slots  [][]T
	owned  [][]T // the results' memory, which a user may bind to an input
	steps  [2][]func()
	inputs []binding[T]
	norms  []*batchNorm
	stale  []func() bool
}

// A binding connects an input node to its slot or box.
type binding[T Float] struct {
	node  *gorgonia.Node
	size  int
	slot  *[]T
	box   *gorgonia.Value
	spare []T
	apart *T // the start of the last value that was found to share no memory with a result
}

// generate lays out optimised code in memory and binds its kernels. Start will
// fill the inputs that still name a node.
func generate[T Float](b *builder, pool *kernel.Pool) *Program[T] {
	placeOutputs(&b.code)
	fuseChains(&b.code, tileBytes/int(reflect.TypeFor[T]().Size()))
	p := &Program[T]{
		memory: memory[T]{of: map[*value]*[]T{}, boxes: map[*value]*gorgonia.Value{}, pool: pool},
		values: b.values, sizes: assignBuffers(&b.code), slots: make([][]T, len(b.slots)),
		norms: b.norms, stale: b.stale,
	}
	buffers := make([][]T, len(p.sizes))
	for _, v := range b.values {
		switch {
		case v.boxed():
			p.boxes[v] = new(gorgonia.Value)
		case v.slot != nil:
			p.of[v] = &p.slots[v.slot.index]
		case v.op == opConst:
			p.of[v] = new(convert[T](v.data))
		default:
			p.of[v], p.unmade[v.phase] = &buffers[v.buffer], append(p.unmade[v.phase], v)
		}
	}
	for _, v := range b.values {
		switch {
		case v.op == opInput && v.slot.node != nil:
			p.inputs = append(p.inputs, binding[T]{node: v.slot.node, size: v.size(), slot: p.of[v], box: p.boxes[v]})
		case v.op == opInput || v.op == opConst || !v.last():
		case v.chain != nil:
			p.steps[v.phase] = append(p.steps[v.phase], p.fused(v.chain))
		default:
			p.steps[v.phase] = append(p.steps[v.phase], p.step(v))
		}
	}
	p.attachNorms()
	return p
}

// own gives an output slot memory of its own, and returns it.
func (p *Program[T]) own(s *slot, size int) []T {
	return p.adopt(s, make([]T, size))
}

// adopt makes data an output slot's memory for good, and returns it.
func (p *Program[T]) adopt(s *slot, data []T) []T {
	p.slots[s.index], p.owned = data, append(p.owned, data)
	return data
}

// detach copies an input that shares memory with a result, since the run would
// overwrite it while still reading it.
func (in *binding[T]) detach(results [][]T) {
	data := *in.slot
	switch {
	case len(data) == 0 || &data[0] == in.apart:
	case slices.ContainsFunc(results, func(result []T) bool { return overlap(data, result) }):
		in.spare = append(in.spare[:0], data...)
		*in.slot = in.spare
	default:
		in.apart = &data[0]
	}
}

func overlap[T Float](x, y []T) bool {
	address := func(p *T) uintptr { return reflect.ValueOf(p).Pointer() }
	return len(x) > 0 && len(y) > 0 &&
		address(&x[0]) <= address(&y[len(y)-1]) && address(&y[0]) <= address(&x[len(x)-1])
}

func (in *binding[T]) bind(results [][]T) (err error) {
	v := in.node.Value()
	switch {
	case v == nil:
		return fmt.Errorf("input %q has no value; bind one with gorgonia.Let", in.node.Name())
	case in.box != nil:
		*in.box = v
	default:
		if *in.slot, err = dense.Read(v, in.size, &in.spare); err != nil {
			return fmt.Errorf("input %q: %w", in.node.Name(), err)
		}
		in.detach(results)
	}
	return nil
}

// Start runs the forward phase on the values bound to the inputs now, with the
// random draws of a seed.
func (p *Program[T]) Start(seed uint64) error {
	for i := range p.inputs {
		if err := p.inputs[i].bind(p.owned); err != nil {
			return err
		}
	}
	p.seed = seed
	return p.run(Forward)
}

func (p *Program[T]) run(phase Phase) error {
	for _, v := range p.unmade[phase] {
		if *p.of[v] == nil {
			*p.of[v] = make([]T, v.footprint())
		}
	}
	p.unmade[phase], p.err = nil, nil
	for _, step := range p.steps[phase] {
		step()
	}
	return p.err
}

// Stale reports whether a slice's range or a layer's mode has changed since the
// program was compiled.
func (p *Program[T]) Stale() bool {
	return slices.ContainsFunc(p.stale, func(changed func() bool) bool { return changed() })
}

// Fallbacks returns the names of the ops that run through Op.Do, sorted.
func (p *Program[T]) Fallbacks() []string {
	var names []string
	for _, v := range p.values {
		if v.op == opCall && !v.call.internal {
			names = append(names, v.call.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
