package solvers

import (
	"errors"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"gorgonia.org/gorgonia"
)

// counts has the fields of solvers.Report.
type counts struct {
	Loss                       float64
	Samples, Forward, Backward int
}

// evaluator is the state common to solvers with a Loss. A step calls begin,
// then losses and gradient at will, then commit, and only then writes the weights.
type evaluator[T kernel.Float] struct {
	weights[T]
	done counts // as of the last successful step

	programs  programs[T]
	objective *graph.Objective[T] // of this step's Loss
	pending   counts              // done, with this step's work so far
	uniform   []T
}

// begin prepares a step and returns a seed for its noise. All the step's
// evaluations share each Dropout mask and each random node's draw.
func (e *evaluator[T]) begin(loss *gorgonia.Node, seed uint64, threads int) (uint64, error) {
	if loss == nil {
		return 0, errors.New("the field Loss is nil; set it to the node of per-sample losses, or to the cost")
	}
	if threads < 0 {
		return 0, badSetting("Threads", float64(threads), "at least 0")
	}
	objective, err := e.programs.get(loss, e.parts, threads)
	if err != nil {
		return 0, err
	}
	e.objective, e.pending = objective, e.done
	e.objective.Draw(random.Derive(seed, uint64(e.steps)))
	return noiseSeed(seed, e.steps), nil
}

// noiseSeed is the seed of a step's noise.
func noiseSeed(seed uint64, step int) uint64 {
	return random.Derive(random.Derive(seed, uint64(step)), noiseLabel)
}

// noiseLabel keeps a step's noise apart from the streams that Draw derives.
const noiseLabel = 1 << 63

// losses evaluates the batch at a flat vector, or at the weights if w is nil.
// It returns the per-sample losses and their mean, which it also reports.
// A mean that is not finite is errLossNotFinite.
func (e *evaluator[T]) losses(w []T) ([]T, float64, error) {
	losses, err := e.objective.Losses(w)
	if err != nil {
		return nil, 0, err
	}
	mean := meanOf(losses)
	e.pending.Forward++
	e.pending.Loss, e.pending.Samples = mean, len(losses)
	if !finite(mean) {
		return losses, mean, errLossNotFinite
	}
	return losses, mean, nil
}

// gradient sets dst to Σ cⱼ∇lossⱼ at the point of the last losses. A nil c means the batch mean.
func (e *evaluator[T]) gradient(dst, c []T) error {
	if c == nil {
		if n := e.pending.Samples; len(e.uniform) != n {
			e.uniform = zeros(e.uniform, n)
			kernel.Fill(e.uniform, 1/T(n))
		}
		c = e.uniform
	}
	e.pending.Backward++
	return e.objective.Gradient(dst, c)
}

// commit is the last thing in a step that may fail.
func (e *evaluator[T]) commit() error { return e.objective.Commit() }

func (e *evaluator[T]) finish(succeeded bool) {
	if succeeded {
		e.done = e.pending
	} else if e.objective != nil {
		e.objective.Rollback()
	}
	e.weights.finish(succeeded)
}

func (e *evaluator[T]) report() counts { return e.done }

func (e *evaluator[T]) fields(c *codec) {
	e.weights.fields(c)
	c.float(&e.done.Loss)
	c.int(&e.done.Samples)
	c.int(&e.done.Forward)
	c.int(&e.done.Backward)
}
