package solvers

import (
	"errors"
	"fmt"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"gorgonia.org/gorgonia"
)

// evaluator is the state common to solvers with a Loss. A step calls begin,
// then losses and gradient at will, then commit, and only then writes the weights.
type evaluator[T kernel.Float] struct {
	weights[T]
	done Report // as of the last successful step

	programs  programs[T]
	objective *graph.Objective[T] // of this step's Loss
	pending   Report              // done, with this step's work so far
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
	seed = random.Derive(seed, uint64(e.steps))
	e.objective.Draw(seed)
	return random.Derive(seed, noiseLabel), nil
}

// noiseLabel keeps a step's noise apart from the streams that Draw derives.
const noiseLabel = 1 << 63

// nodesOf returns the node of each weight.
func nodesOf[T kernel.Float](parts []part[T]) (gorgonia.Nodes, error) {
	nodes := make(gorgonia.Nodes, len(parts))
	owners := make(map[*T]*part[T], len(parts))
	for i := range parts {
		p := &parts[i]
		node, ok := p.weight.(*gorgonia.Node)
		if !ok {
			return nil, fmt.Errorf("%v is a %T; a solver with a Loss needs gorgonia.NodesToValueGrads(weights)", p, p.weight)
		}
		if owner := owners[&p.data[0]]; owner != nil {
			return nil, fmt.Errorf("%v and %v share one tensor; to tie weights, use one node twice", owner, p)
		}
		nodes[i], owners[&p.data[0]] = node, p
	}
	return nodes, nil
}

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

// meanOf sums in float64, which float32 losses cannot overflow.
func meanOf[T kernel.Float](x []T) float64 {
	var a, b, c, d float64
	n := float64(len(x))
	for ; len(x) >= 4; x = x[4:] {
		a, b, c, d = a+float64(x[0]), b+float64(x[1]), c+float64(x[2]), d+float64(x[3])
	}
	for _, v := range x {
		a += float64(v)
	}
	return (a + b + (c + d)) / n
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

// perturb sets the flat vector dst to the weights plus radius times normal noise.
func (e *evaluator[T]) perturb(dst []T, radius float64, seed uint64) {
	for i := range e.parts {
		p := &e.parts[i]
		random.Perturb(p.of(dst), p.data, T(radius), seed, uint64(p.offset))
	}
}

func (e *evaluator[T]) finish(succeeded bool) {
	if succeeded {
		e.done = e.pending
	} else if e.objective != nil {
		e.objective.Rollback()
	}
	e.weights.finish(succeeded)
}

func (e *evaluator[T]) report() Report { return e.done }

func (e *evaluator[T]) fields(c *codec) {
	e.weights.fields(c)
	c.float(&e.done.Loss)
	c.int(&e.done.Samples)
	c.int(&e.done.Forward)
	c.int(&e.done.Backward)
}
