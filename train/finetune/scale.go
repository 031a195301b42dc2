package finetune

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

// A Scale is the size of a zeroth-order solver's moves on a task, as the root mean square over the weights.
type Scale struct {
	// Reach is how far the whole run may wander.
	Reach float64
	// Radius is that of the probes.
	Radius float64
}

// Rate returns the rate of a normalised step, where decay falls from 1 and history is the steps that share a probe.
// Such steps are mostly noise, so they add up as a random walk does. With a linear decay, that walk ends near the Reach.
func (s Scale) Rate(decay solvers.Schedule, history int) solvers.Schedule {
	return func(step, steps int) float64 {
		return 2 * s.Reach / math.Sqrt(float64(max(steps, 50)*history)) * decay(step, steps)
	}
}

// Schedules returns the Rate and the Radius that suit solvers.ZoVH and ZoAR on this task, with their default History.
// The solvers' own defaults are for training from a random start. If [Task.Scale] fails, both give NaN, which a solver refuses.
func (t *Task) Schedules() (rate, radius solvers.Schedule) {
	scale, err := t.Scale()
	if err != nil {
		scale = Scale{math.NaN(), math.NaN()}
	}
	return scale.Rate(solvers.Linear(1, 0), 4), solvers.Constant(scale.Radius)
}

const (
	probedRows = 16
	// A move within reach changes a row's loss by this share of the mean loss, which counts as within these bounds, in nats.
	reachShare, leastLoss, mostLoss = 0.55, 0.05, 0.7
	// mostReach is in root mean squares of the weights. It holds where the model's outputs hardly depend on them.
	mostReach = 100
	// The radius, in reaches. A reward changes only when an answer does, so its probes must go further.
	lossRadius, rewardRadius = 0.1, 0.3
)

// Scale finds how far a random move of the present weights must go to change the losses of a few training rows by
// about half, at the cost of some 15 passes over one batch. With a reward it watches the likelihood of the model's own answers,
// which a move changes even where the reward is flat.
func (t *Task) Scale() (Scale, error) {
	losses, err := t.smoothLosses()
	if err != nil {
		return Scale{}, err
	}
	var weights [][]float32
	for _, w := range t.Model.Weights {
		weights = append(weights, dense.Memory[float32](w.Value()))
	}
	reach, err := findReach(weights, losses, random.Named(t.Seed, "scale"))
	if err != nil {
		return Scale{}, fmt.Errorf("probing the model: %w", err)
	}
	if t.judge != nil {
		return Scale{reach, rewardRadius * reach}, nil
	}
	return Scale{reach, lossRadius * reach}, nil
}

// smoothLosses returns a function that evaluates the probed rows at the weights of the moment.
func (t *Task) smoothLosses() (func() ([]float64, error), error) {
	if t.judge != nil {
		return t.judge.ownAnswers(t.probed["row"].(datasets.Values[int]))
	}
	evaluator, err := train.NewEvaluator(t.Model, t.threads)
	return func() ([]float64, error) { return evaluator.Losses(t.probed) }, err
}

// findReach moves the weights about, and puts them back.
func findReach(weights [][]float32, losses func() ([]float64, error), seed uint64) (reach float64, err error) {
	before, err := losses()
	if err != nil {
		return 0, err
	}
	mean, start := stat.Mean(before, nil), slices.Concat(weights...)
	if math.IsNaN(mean) || math.IsInf(mean, 0) {
		return 0, fmt.Errorf("its loss is %v", mean)
	}
	defer displace(weights, start, 0, 0)
	goal, size := reachShare*min(max(mean, leastLoss), mostLoss), cmp.Or(math.Sqrt(kernel.SumSquares(start)/float64(len(start))), 1)
	// correct returns the factor by which the reach must grow, as some probes tell it.
	correct := func(probes int) (float64, error) {
		var squares float64
		for k := range probes {
			displace(weights, start, reach, random.Derive(seed, uint64(k)))
			after, err := losses()
			if err != nil {
				return 0, err
			}
			squares += math.Pow(floats.Distance(after, before, 2), 2) / float64(probes*len(before))
		}
		if math.IsNaN(squares) {
			squares = math.Inf(1)
		}
		// The change grows with a power of the move between 1 and 2.
		return min(max(math.Pow(goal/math.Sqrt(squares), 2.0/3), 0.1), 10, mostReach*size/reach), nil
	}
	reach = size
	for round, near := 0, false; ; round++ {
		last, probes := near || round == 8, 2
		if last {
			probes = 8
		}
		factor, err := correct(probes)
		if reach *= factor; err != nil || last {
			// Two digits are the same on another processor, where a run may carry on.
			reach, _ = strconv.ParseFloat(strconv.FormatFloat(reach, 'g', 2, 64), 64)
			return reach, err
		}
		near = 0.5 < factor && factor < 2
	}
}

// displace sets the weights to start plus normal noise of the given deviation.
func displace(weights [][]float32, start []float32, deviation float64, seed uint64) {
	for i, w := range weights {
		random.Perturb(w, start[:len(w)], float32(deviation), random.Derive(seed, uint64(i)), 0)
		start = start[len(w):]
	}
}
