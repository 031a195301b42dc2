package program

import (
	"errors"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/graph/internal/passes"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/sparse"
)

// A Goal is what a Loss computes.
type Goal int

// The goals. All but the last also give the losses.
const (
	LossesOnly      Goal = iota
	Gradient             // for any coefficients
	SampleGradients      // a row a sample
	SampleNorms          // the norms of those rows
	HessianProduct       // for any coefficients and direction
	BatchStatistics      // only what MoveStatistics needs
)

// ErrSamplesInteract says that one backward pass cannot give each sample's gradient.
var ErrSamplesInteract = errors.New("the samples' gradients cannot be told apart in one pass")

// A Loss is a compiled loss node, as a function of a flat vector of weights.
type Loss[T kernel.Float] struct {
	*Program[T]
	Group   int // weight vectors in a run
	Losses  []T // one a sample, for each vector
	Penalty []T // one: the part common to the losses
	Output  []T // the node's own elements

	weights      []binding[T]
	reads        []func() error
	losses       *[]T
	coefficients *[]T
	direction    []*[]T
	results      []result[T] // of the backward phase

	vectors      *[]T // of a group of several
	largestGroup int  // found when first needed, as is callsFunc
	callsFunc    bool
}

// A result is a slot or, for the gradient of a table, a sum. On a GPU a table has both, and its sum only lists the rows.
type result[T kernel.Float] struct {
	slot *[]T
	sum  *sparse.Sum[T]
}

// CompileLoss compiles a loss node for a goal. The weights must be distinct inputs.
func CompileLoss[T kernel.Float](loss *gorgonia.Node, weights gorgonia.Nodes, goal Goal, config Config) (_ *Loss[T], err error) {
	defer lower.Recovered(&err, "cannot compile the loss")
	want := lower.Outputs{Losses: goal != BatchStatistics, Gradients: goal != LossesOnly && goal != BatchStatistics}
	want.Reads, want.Tables = config.Reads && goal <= Gradient, goal == Gradient
	want.Curvature, want.Dense = goal == HessianProduct, config.Device.Remote()
	code, err := lower.NewLoss(loss, weights, dense.Dtype[T](), config.Evaluation, want)
	if err != nil {
		return nil, err
	}
	for _, s := range code.Weights {
		s.Tuned = true
	}
	if want.Gradients {
		code.Limit = activationLimit(loss.Graph(), dense.Dtype[T]())
	}
	coefficients := code.Coefficients.Slot
	if goal == SampleGradients || goal == SampleNorms {
		if err := pipeline[T](config).Optimize(&code.Code); err != nil {
			return nil, err
		}
		if code.Gradients = passes.StoreBySample(&code.Code, code.Coefficients, goal == SampleNorms); code.Gradients == nil {
			return nil, ErrSamplesInteract
		}
	}
	l := &Loss[T]{Group: 1, Penalty: make([]T, 1)}
	if l.Program, err = generate[T](loss.Graph(), code.Unit, config); err != nil {
		return nil, err
	}
	if want.Losses {
		l.Losses, l.Output = l.own(code.Losses, code.Samples), l.own(code.Output, code.Size)
		l.losses = l.slot(code.Losses)
	}
	if code.Penalty != nil {
		l.adopt(code.Penalty, l.Penalty)
	}
	for i, w := range weights {
		l.weights = append(l.weights, binding[T]{node: w, size: ir.Size(w.Shape()), slot: l.slot(code.Weights[i])})
	}
	l.results = make([]result[T], len(code.Gradients))
	for i, s := range code.Gradients {
		if s == nil {
			l.results[i].sum = l.sum(code.Tables[i])
			continue
		}
		if l.results[i].slot = l.slot(s); want.Tables && code.Tables[i] != nil {
			l.results[i].sum = l.rowsOf(code.Tables[i])
		}
	}
	for _, s := range code.Reads {
		l.reads = append(l.reads, execute(s, l.output(s.Result).value, false))
	}
	for _, s := range code.Direction {
		l.direction = append(l.direction, l.slot(s))
	}
	l.coefficients = l.slot(coefficients)
	return l, nil
}

// Start runs the forward phase at w or, if that is nil, at the weights' own values.
func (l *Loss[T]) Start(w []T, seed uint64, held bool) error {
	at := 0
	for i := range l.weights {
		weight := &l.weights[i]
		if w != nil {
			*weight.slot = w[at : at+weight.size]
			at += weight.size
		} else if err := weight.bind(&l.owned); err != nil {
			return err
		}
	}
	return l.Program.Start(seed, held)
}

// Along sets the flat vector that the HessianProduct goal multiplies.
func (l *Loss[T]) Along(v []T) {
	for i, slot := range l.direction {
		*slot, v = v[:l.weights[i].size], v[l.weights[i].size:]
	}
}

// Finish runs the backward phase into dst. The goals by sample do not read c. The rows
// of a table that were not looked up become zero if zeroRest is set, or on a GPU, and otherwise stay.
func (l *Loss[T]) Finish(dst, c []T, zeroRest bool) error {
	*l.coefficients = c
	at := 0
	for i, r := range l.results {
		if r.slot != nil {
			*r.slot = dst[at:]
		}
		at += l.weights[i].size
	}
	if l.backward {
		if err := l.executable.Run(ir.Backward, l.seed); err != nil {
			return err
		}
		if err := l.Wait(); err != nil {
			return err
		}
	}
	for i, r := range l.results {
		size := l.weights[i].size
		if r.sum != nil {
			if err := r.sum.Collect(); err != nil {
				return err
			}
		}
		if r.slot == nil {
			if zeroRest {
				clear(dst[:size])
			}
			r.sum.CopyTo(dst)
		}
		dst = dst[min(size, len(dst)):] // the norms take less room than a weight
	}
	return nil
}

// Rows returns the rows of the i-th weight that the last gradient looked up, if it is a table.
func (l *Loss[T]) Rows(i int) (rows []int, table bool) {
	if i < 0 || i >= len(l.results) || l.results[i].sum == nil {
		return nil, false
	}
	return l.results[i].sum.Rows, true
}

// FillReads gives each Read its value in the last run.
func (l *Loss[T]) FillReads() (err error) {
	for _, read := range l.reads {
		err = errors.Join(err, read())
	}
	return err
}
