package graph

import (
	"fmt"

	"github.com/basinopt/basin/graph/internal/program"
)

// An Option configures a [Machine] or an [Objective].
type Option func(*options)

type options struct {
	evaluation bool
	seed       uint64
	threads    int
	verify     bool
}

// Evaluation has Dropout keep everything and BatchNorm use its running
// statistics. Other machines on the graph are not affected.
//
// Without it, each layer follows its op's own mode, which is training until
// SetTraining or one of Gorgonia's EvalMode machines changes it.
func Evaluation() Option { return func(o *options) { o.evaluation = true } }

// Seed selects the Dropout masks and the draws of random nodes. The default is 0.
func Seed(seed uint64) Option { return func(o *options) { o.seed = seed } }

// Threads limits the threads that share a large product or convolution. The
// default, 0, means all cores. Results have the same bits for any number.
func Threads(n int) Option { return func(o *options) { o.threads = n } }

func configure(opts []Option) (config program.Config, seed uint64, err error) {
	var o options
	for _, apply := range opts {
		if apply != nil {
			apply(&o)
		}
	}
	if o.threads < 0 {
		return config, 0, fmt.Errorf("graph: Threads is %d, want 0 for all cores or a positive number", o.threads)
	}
	config = program.NewConfig(o.evaluation, o.threads)
	config.Verify = o.verify
	return config, o.seed, nil
}

// wrap marks an error as this package's.
func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("graph: %w", err)
}
