package graph

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/cpu"
	"github.com/basinopt/basin/graph/internal/program"
)

// An Option configures a [Machine] or an [Objective].
type Option func(*options)

type options struct {
	program.Config
	seed    uint64
	threads int
	open    func(threads int) backend.Device

	gradients, accumulate, edited, findNaN, unguarded bool
}

// Evaluation has Dropout keep everything and BatchNorm use its running
// statistics. Other machines on the graph are not affected.
//
// Without it, each layer follows its op's own mode, which is training until
// SetTraining or one of Gorgonia's EvalMode machines changes it.
func Evaluation() Option { return func(o *options) { o.Evaluation = true } }

// Seed selects the Dropout masks and the draws of random nodes. The default is 0.
func Seed(seed uint64) Option { return func(o *options) { o.seed = seed } }

// Threads limits the threads that share a large product or convolution. The
// default, 0, means all cores. Results have the same bits for any number.
func Threads(n int) Option { return func(o *options) { o.threads = n } }

// Accumulate has a Machine add each run's gradients to the weights' Grad, until a
// solver's Step zeroes them. So several batches, or several graphs, make one step.
func Accumulate() Option { return func(o *options) { o.accumulate = true } }

// EditedGradients is for a program that now and then writes to a few rows of a large table's
// gradient which were not looked up. A Machine and basin's solvers then read the whole gradient at
// every step. Other edits, and those made from the first step on, need no option.
func EditedGradients() Option { return func(o *options) { o.edited = true } }

// FindNaN has a Machine keep every node's value, and has RunAll return an error that
// names the first one that holds a NaN. Such a run changes no gradient.
func FindNaN() Option { return func(o *options) { o.findNaN = true } }

// Gradients has an Objective compile its backward pass at once. Otherwise it keeps
// no activations until the first gradient is asked for, and then repeats one forward
// pass, which only an op of your own that has a state or draws at random can notice.
func Gradients() Option { return func(o *options) { o.gradients = true } }

// Unguarded has an Objective leave out its check for a second goroutine, which takes about 10 ns
// a call. It is for a solver that makes one such check for its whole step, as basin's do.
func Unguarded() Option { return func(o *options) { o.unguarded = true } }

// Reads has [Objective.Commit] fill the graph's Reads with their values in the last
// call of Losses. It leaves out a Read of a gradient, or of what needs an input that
// the loss does not.
func Reads() Option { return func(o *options) { o.Reads = true } }

func configure(opts []Option) (o options, err error) {
	o.open = cpu.New
	for _, apply := range opts {
		if apply != nil {
			apply(&o)
		}
	}
	if o.threads < 0 {
		return o, fmt.Errorf("graph: Threads is %d, want 0 for all cores or a positive number", o.threads)
	}
	o.Threads = cmp.Or(o.threads, runtime.GOMAXPROCS(0))
	o.Device = o.open(o.Threads)
	return o, nil
}

// wrap marks an error as this package's.
func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("graph: %w", err)
}
