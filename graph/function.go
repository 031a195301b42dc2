package graph

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/program"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/random"
)

// A Function is a node as a function of rows of some inputs, in evaluation mode. It takes any number of rows,
// whatever batch the graph was built for, and is safe for concurrent use. Package models/predict is built on it.
//
// It keeps one copy of the values that the graph's other inputs had when it was made, and of BatchNorm's statistics,
// so the graph may go on training. Ops that are not native run in one goroutine at a time. If the rows pass through
// one, every call computes a whole batch.
type Function[T Float] struct {
	sizes    []*program.Function[T] // by rising number of rows
	inputs   []argument
	outputs  int // in a row
	dim      int // elements in the weights that AppendAt replaces
	snapshot *program.Snapshot[T]
	options  options
}

type argument struct {
	name     string
	width    int
	integers bool
}

// mostRows is as many as products need to reach their full speed.
const mostRows = 128

// NewFunction compiles output. It and the inputs have a row on their first axis, and an input may be of type Int.
// It is an error if a row's output depends on other rows. Of the options, only [Threads] has an effect.
func NewFunction[T Float](output *gorgonia.Node, inputs gorgonia.Nodes, opts ...Option) (*Function[T], error) {
	return NewFunctionOf[T](nil, output, inputs, opts...)
}

// NewFunctionOf is [NewFunction] for a function of some weights too, which [Function.AppendAt] takes with each call.
// A weight listed twice counts once, and the output need not use them all.
func NewFunctionOf[T Float](weights gorgonia.Nodes, output *gorgonia.Node, inputs gorgonia.Nodes, opts ...Option) (*Function[T], error) {
	set, err := configure(opts)
	if err != nil {
		return nil, err
	}
	f := &Function[T]{snapshot: program.NewSnapshot[T](), options: set}
	if err := f.compile(output, inputs, weights); err != nil {
		return nil, wrap(err)
	}
	return f, nil
}

// Resized compiles the same model as built in another graph, such as for a longer sequence. It shares f's copy of
// each variable that has the same name, shape and type, and of the statistics, in place of that graph's own.
func (f *Function[T]) Resized(output *gorgonia.Node, inputs gorgonia.Nodes) (*Function[T], error) {
	resized := &Function[T]{snapshot: f.snapshot.Fork(), options: f.options}
	if err := resized.compile(output, inputs, nil); err != nil {
		return nil, wrap(err)
	}
	return resized, nil
}

func (f *Function[T]) compile(output *gorgonia.Node, inputs, weights gorgonia.Nodes) error {
	if err := checkFunction(output, inputs, dense.Dtype[T]()); err != nil {
		return err
	}
	offsets := map[*gorgonia.Node]int{}
	for i, w := range weights {
		if w == nil || !w.IsVar() || w.Graph() != output.Graph() || w.Dtype() != output.Dtype() || slices.Contains(inputs, w) {
			return fmt.Errorf("weight %d must be an input node of type %v in the output's graph, and not one that takes rows", i, output.Dtype())
		}
		if _, seen := offsets[w]; !seen {
			offsets[w], f.dim = f.dim, f.dim+max(1, w.Shape().TotalSize())
		}
	}
	batch := inputs[0].Shape()[0]
	for _, n := range inputs {
		f.inputs = append(f.inputs, argument{n.Name(), n.Shape().TotalSize() / batch, n.Dtype() == tensor.Int})
	}
	lost := false
	for rows := 1; len(f.sizes) == 0 || f.largest().Rows < min(batch, mostRows); rows *= 2 {
		size, err := program.CompileFunction(output, inputs, offsets, min(rows, batch), f.snapshot, f.options.open, f.options.Config)
		if lost = errors.Is(err, program.ErrRowsLost); lost {
			size, err = program.CompileFunction(output, inputs, offsets, batch, f.snapshot, f.options.open, f.options.Config)
		}
		if err != nil {
			return err
		}
		f.sizes = append(f.sizes, size)
	}
	f.outputs = tensor.Shape(f.largest().Shape).TotalSize() / batch
	if lost && f.mixesRows() {
		return program.ErrRowsMix
	}
	warn(output)
	return nil
}

// mixesRows looks by trial for what the compiler could not rule out: it changes all rows of a made-up batch
// but the first, and then all but the last. It finds nothing if an op refuses those rows, or answers at random.
func (f *Function[T]) mixesRows() bool {
	batch := f.largest().Rows
	// answer returns the output of one row, which is the same whatever the seed of the others.
	answer := func(row int, seed uint64) []T {
		inputs, outputs := make([][]T, len(f.inputs)), make([]T, batch*f.outputs)
		for i, in := range f.inputs {
			inputs[i] = make([]T, batch*in.width)
			random.Uniform(inputs[i], seed, 0)
			random.Uniform(inputs[i][row*in.width:][:in.width], 0, 0)
			for at := 0; in.integers && at < len(inputs[i]); at++ {
				inputs[i][at] = T(math.Round(float64(inputs[i][at])))
			}
		}
		if f.run(outputs, nil, inputs, 0, batch) != nil {
			return nil
		}
		return outputs[row*f.outputs:][:f.outputs]
	}
	return slices.ContainsFunc([]int{0, batch - 1}, func(row int) bool {
		first, other := answer(row, 1), answer(row, 2)
		return first != nil && other != nil && slices.Equal(first, answer(row, 1)) && !floats.EqualApprox(dense.Convert[float64](first), dense.Convert[float64](other), 1e-4)
	})
}

func checkFunction(output *gorgonia.Node, inputs gorgonia.Nodes, dtype tensor.Dtype) error {
	switch {
	case output == nil || len(inputs) == 0 || slices.Contains(inputs, nil):
		return errors.New("a function needs an output and at least one input, none of them nil")
	case output.Type() == nil || output.Dtype() != dtype:
		return fmt.Errorf("the output is a %v, want %v", output.Type(), dtype)
	}
	for i, n := range inputs {
		switch {
		case !n.IsVar() || n.Graph() != output.Graph() || n.Dtype() != dtype && n.Dtype() != tensor.Int:
			return fmt.Errorf("%q must be an input node of type %v or int in the output's graph", n.Name(), dtype)
		case n.Shape().Dims() == 0 || n.Shape().TotalSize() < 1 || n.Shape()[0] != inputs[0].Shape()[0]:
			return fmt.Errorf("%q has shape %v; the first dimension of every input must be the batch", n.Name(), n.Shape())
		case slices.Contains(inputs[:i], n):
			return fmt.Errorf("%q is listed twice; Gorgonia merges inputs of one shape unless they have different names", n.Name())
		}
	}
	return nil
}

func (f *Function[T]) largest() *program.Function[T] { return f.sizes[len(f.sizes)-1] }

// Shape returns the shape of one row's output.
func (f *Function[T]) Shape() []int { return slices.Clone(f.largest().Shape[1:]) }

// Append appends each row's output to dst, which must not overlap an input. It takes a slice for each input,
// row after row, all with equally many rows. Integers are given as whole numbers.
// After an error it returns dst as it was.
//
// Many rows are shared among threads. A call that stays on one allocates nothing, if dst has room and all ops are native.
func (f *Function[T]) Append(dst []T, inputs ...[]T) ([]T, error) {
	return f.AppendAt(dst, nil, inputs...)
}

// AppendAt is [Function.Append] with w in place of the weights given to [NewFunctionOf]: in order, each row by row,
// as a [LossFunc] gets them. It does not copy w. A nil w means the values that they had when f was made.
func (f *Function[T]) AppendAt(dst, w []T, inputs ...[]T) ([]T, error) {
	if w != nil && len(w) != f.dim {
		return dst, fmt.Errorf("graph: w has length %d, but NewFunctionOf was given %d weights", len(w), f.dim)
	}
	rows, err := f.count(inputs)
	if err != nil {
		return dst, wrap(err)
	}
	grown := slices.Grow(dst, rows*f.outputs)[:len(dst)+rows*f.outputs]
	if most := rows / (2 * max(f.largest().Rows, mostRows/4)); most > 1 && f.options.threads != 1 && !f.options.Device.Remote() {
		err = f.share(grown[len(dst):], w, slices.Clone(inputs), rows, min(most, cmp.Or(f.options.threads, runtime.GOMAXPROCS(0))))
	} else {
		err = f.run(grown[len(dst):], w, inputs, 0, rows)
	}
	if err != nil {
		return dst, wrap(err)
	}
	return grown, nil
}

// count checks the inputs, and returns their number of rows.
func (f *Function[T]) count(inputs [][]T) (int, error) {
	if len(inputs) != len(f.inputs) {
		return 0, fmt.Errorf("there are values for %d inputs, want %d", len(inputs), len(f.inputs))
	}
	exact := float64(1 << 24) // beyond it, a whole number may be another one that was rounded
	if _, double := any(T(0)).(float64); double {
		exact = 1 << 53
	}
	rows := len(inputs[0]) / f.inputs[0].width
	for i, in := range f.inputs {
		if n := len(inputs[i]); n%in.width != 0 {
			return 0, fmt.Errorf("%q has %d values, which is not a whole number of rows of %d", in.name, n, in.width)
		} else if n != rows*in.width {
			return 0, fmt.Errorf("%q has %d rows, but %q has %d", in.name, n/in.width, f.inputs[0].name, rows)
		}
		for at := 0; in.integers && at < len(inputs[i]); at++ {
			if v := float64(inputs[i][at]); v != math.Trunc(v) || math.Abs(v) >= exact {
				return 0, fmt.Errorf("%q takes integers below %.0f, and row %d has %v", in.name, exact, at/in.width, v)
			}
		}
	}
	return rows, nil
}

// run computes the rows from first up to end.
func (f *Function[T]) run(outputs, w []T, inputs [][]T, first, end int) error {
	for first < end {
		count := min(end-first, f.largest().Rows)
		size := f.sizes[slices.IndexFunc(f.sizes, func(s *program.Function[T]) bool { return s.Rows >= count })]
		if err := size.Run(outputs[first*f.outputs:][:count*f.outputs], w, inputs, first, count); err != nil {
			return err
		}
		first += count
	}
	return nil
}

// share gives each thread whole batches, so that the result has the same bits for any number of them.
func (f *Function[T]) share(outputs, w []T, inputs [][]T, rows, threads int) error {
	var group sync.WaitGroup
	errs, batch := make([]error, threads), f.largest().Rows
	batches := (rows + batch - 1) / batch
	for i := range threads {
		group.Go(func() {
			errs[i] = f.run(outputs, w, inputs, batches*i/threads*batch, min(batches*(i+1)/threads*batch, rows))
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}
