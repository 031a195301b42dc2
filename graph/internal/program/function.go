package program

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/graph/internal/passes"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// The reasons for which a function cannot be compiled for less than its graph's whole batch.
var (
	ErrRowsLost = passes.ErrRowsLost
	ErrRowsMix  = passes.ErrRowsMix
)

// A Snapshot is a copy of what functions read besides their arguments. Only compiling one changes it.
type Snapshot[T kernel.Float] struct {
	values     map[string]gorgonia.Value // by signature
	statistics [][]T                     // each BatchNorm's mean and variance
	calls      *sync.Mutex               // an op's own code may have a state
}

// NewSnapshot returns one that is empty.
func NewSnapshot[T kernel.Float]() *Snapshot[T] {
	return &Snapshot[T]{values: map[string]gorgonia.Value{}, calls: new(sync.Mutex)}
}

func signature(n *gorgonia.Node) string { return fmt.Sprint(n.Name(), n.Shape(), n.Dtype()) }

// Fork returns a snapshot that starts with the same memory, and may grow without changing s.
func (s *Snapshot[T]) Fork() *Snapshot[T] {
	return &Snapshot[T]{values: maps.Clone(s.values), statistics: slices.Clip(s.statistics), calls: s.calls}
}

// value returns the copy of an input, which it makes at the first call.
func (s *Snapshot[T]) value(in lower.Input) (v gorgonia.Value, err error) {
	if v = s.values[signature(in.Node)]; v != nil {
		return v, nil
	}
	switch v = in.Node.Value(); {
	case v == nil:
		return nil, fmt.Errorf("input %q has no value; bind one with gorgonia.Let", in.Node.Name())
	case frozenIn(v) != nil: // it never changes
	case in.Value.Boxed():
		v, err = gorgonia.CloneValue(v)
	default:
		var data []T
		if data, err = dense.Read(v, in.Value.Size(), new([]T)); err == nil {
			v = dense.Over(slices.Clone(data), []int{len(data)}, false)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("input %q: %w", in.Node.Name(), err)
	}
	s.values[signature(in.Node)] = v
	return v, nil
}

// A Function is a node in evaluation mode, compiled for a number of rows. Any number of goroutines may run it.
type Function[T kernel.Float] struct {
	Rows  int
	Shape []int // of the result, for the graph's own batch

	code     *lower.Function
	fixed    map[*ir.Value]gorgonia.Value
	weights  []replaceable[T]
	calls    *sync.Mutex // nil if every op is native
	open     func(threads int) backend.Device
	replicas sync.Pool
}

// A replaceable is a weight that a run may take from a flat vector.
type replaceable[T kernel.Float] struct {
	slot   *ir.Slot
	offset int
	own    []T // the snapshot's
}

// A replica is the working memory of one run at a time.
type replica[T kernel.Float] struct {
	*Program[T]
	arguments [][]T
	result    []T
}

// CompileFunction compiles a node for the first rows of its arguments' batch.
// A run may replace the weights, which lie at their offsets in a flat vector. Each goroutine gets a device from open.
func CompileFunction[T kernel.Float](result *gorgonia.Node, arguments gorgonia.Nodes, offsets map[*gorgonia.Node]int, rows int, s *Snapshot[T], open func(threads int) backend.Device, config Config) (_ *Function[T], err error) {
	defer lower.Recovered(&err, "cannot compile the output")
	code, err := lower.NewFunction(result, arguments, dense.Dtype[T]())
	if err != nil {
		return nil, err
	}
	batch := arguments[0].Shape()[0]
	if len(code.Shape) == 0 || code.Shape[0] != batch {
		return nil, fmt.Errorf("the output has shape %v, and its first dimension must be the batch of %d", code.Shape, batch)
	}
	f := &Function[T]{Rows: rows, Shape: slices.Clone(code.Shape), code: code, open: open, fixed: map[*ir.Value]gorgonia.Value{}}
	if err := f.fix(s, offsets); err != nil {
		return nil, err
	}
	if rows < batch {
		if err := passes.FirstRows(&code.Code, code.Arguments, batch, rows); err != nil {
			return nil, err
		}
	}
	for _, v := range code.Arguments {
		v.Slot.Tuned = true // so that a replica computes the rest only once
	}
	if err := finish[T](&code.Code, config); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(code.Values, func(v *ir.Value) bool { return v.Op == ir.OpCall }) {
		f.calls = s.calls
	}
	first, err := f.replica() // here a failure to bind a kernel is still an error
	if err != nil {
		return nil, err
	}
	f.replicas.Put(first)
	return f, nil
}

// fix parts the code from its graph, and ties it to the snapshot.
func (f *Function[T]) fix(s *Snapshot[T], offsets map[*gorgonia.Node]int) error {
	for _, in := range f.code.Inputs {
		v, err := s.value(in)
		if err != nil {
			return err
		}
		offset, weight := offsets[in.Node]
		switch matrix := frozenIn(v); {
		case weight && matrix != nil:
			return fmt.Errorf("weight %q is a frozen matrix, which cannot be replaced", in.Node.Name())
		case weight:
			in.Value.Slot.Tuned, f.weights = true, append(f.weights, replaceable[T]{in.Value.Slot, offset, dense.Memory[T](v)})
		case matrix == nil:
			f.fixed[in.Value] = v
		case !unpack(in.Value, matrix):
			return fmt.Errorf("input %q does not fit its frozen matrix", in.Node.Name())
		}
	}
	for i, norm := range f.code.Norms {
		if len(s.statistics) == 2*i {
			s.statistics = append(s.statistics, slices.Clone(dense.Memory[T](norm.Mean)), slices.Clone(dense.Memory[T](norm.Variance)))
		}
		for j, v := range []*ir.Value{norm.RunningMean, norm.RunningVariance} {
			if len(s.statistics[2*i+j]) != v.Size() {
				return errors.New("its BatchNorm layers are not those of the first graph")
			}
			f.fixed[v] = dense.Over(s.statistics[2*i+j], v.Shape, false)
		}
	}
	f.code.Inputs, f.code.Norms = nil, nil
	return nil
}

// replica returns an idle replica, or a new one.
func (f *Function[T]) replica() (*replica[T], error) {
	if r, ok := f.replicas.Get().(*replica[T]); ok {
		return r, nil
	}
	p, err := instantiate[T](f.code.Unit, f.open(1))
	if err != nil {
		return nil, err
	}
	r := &replica[T]{Program: p}
	for v, value := range f.fixed {
		if box := r.boxes[v]; box != nil {
			*box = value
		} else {
			*r.slot(v.Slot) = dense.Memory[T](value)
		}
	}
	for _, v := range f.code.Arguments {
		r.arguments = append(r.arguments, r.own(v.Slot, v.Size()))
	}
	r.result = r.own(f.code.Result, f.Rows*ir.Size(f.Shape[1:]))
	return r, nil
}

// Run sets dst to the results of count rows, at most Rows, of the arguments from row first on. w may be nil.
func (f *Function[T]) Run(dst, w []T, arguments [][]T, first, count int) error {
	if f.calls != nil {
		f.calls.Lock()
		defer f.calls.Unlock()
	}
	r, err := f.replica()
	if err != nil {
		return err
	}
	defer f.replicas.Put(r)
	for _, weight := range f.weights {
		if *r.slot(weight.slot) = weight.own; w != nil {
			*r.slot(weight.slot) = w[weight.offset:][:len(weight.own)]
		}
	}
	for i, to := range r.arguments {
		// Repeats fill the batch, as zeros might be no valid input.
		width := len(to) / f.Rows
		for done := 0; done < len(to); {
			done += copy(to[done:], arguments[i][first*width:][:count*width])
		}
	}
	if err := r.Start(0, true); err != nil {
		return err
	}
	copy(dst, r.result)
	return nil
}
