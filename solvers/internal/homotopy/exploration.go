// Package homotopy holds the parts of PowerHP: the power that weighs the samples, and the default's smoothing and exploring step.
package homotopy

import (
	"cmp"
	"math"

	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/layerwise"
	"github.com/basinopt/basin/solvers/internal/scaling"
	"github.com/basinopt/basin/solvers/internal/schedule"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// The constants of PowerHP's default schedules. docs/solvers.md gives the reasons.
const (
	firstRate, lastRate        = 0.15, 0.115
	longRun, robustLongRun     = 10_000, 40_000 // steps
	warmUpShare, longestWarmUp = 0.04, 400      // of the run, and in steps
	coolFrom, coolUntil        = 0.62, 0.7
	radiusFall                 = 11 // σ falls by e to this power over a run
	smoothUntil                = 0.5
	radiusPull, lossPull       = 0.1, 0.07

	firstPower, robustPower, powerGain = 2, 6, 8
	fadeFrom, fadeUntil                = 0.68, 0.74
	settledFrom                        = 0.8 // by then the weights have left the power's minimum
	robustDecay                        = 0.1

	scaleGrowth, scaleGrowsUntil = 0.5, 0.1
	heldGrowth, hastyGrowth      = 0.6, 2 // taken from, and added to, the growth share of Auto
	assumedSteps                 = 500    // steps, if no horizon is given
	growEvery                    = 4      // steps
	maxDepth                     = 12
)

// A Stage is PowerHP's default at one step. All of it is zero once the exploration is over.
type Stage struct {
	progress     float64 // r
	Rate, Radius float64 // in units of each weight's scale
	cooling      float64
	powerShare   float64
}

// StageAt returns the stage after so many steps. It thins the exploration with
// the model's depth, since the changes of its layers add up in the output.
func (s *Exploration[T]) StageAt(step, steps int, robust bool) Stage {
	steps = cmp.Or(steps, assumedSteps)
	r, depth := schedule.Progress(step, steps), float64(s.depth)
	h := Stage{progress: r}
	if s.Trained {
		return h
	}
	// Without a warm-up, a small table is overfitted before the first validation.
	warm := min(1, float64(step+1)/min(warmUpShare*float64(steps), longestWarmUp))
	h.cooling, h.powerShare = layerwise.Fade(r, coolFrom, coolUntil), warm*layerwise.Fade(r, fadeFrom, fadeUntil)/depth
	// A short run explores more gently. So does a robust one, whose validation loss is too noisy to tell a hot iterate from a good one.
	long := float64(longRun)
	if robust {
		long = robustLongRun
	}
	h.Rate = warm * (firstRate + (lastRate-firstRate)*r) * h.cooling * min(1, math.Sqrt(float64(steps)/long)) / (depth * depth)
	if r < smoothUntil {
		h.Radius = math.Exp(-radiusFall*r) / depth
	}
	return h
}

// Power is N̄ times the first loss, while the given share of that loss is left.
func (h Stage) Power(left float64, robust bool) float64 {
	if robust {
		return robustPower + powerGain*h.progress*left
	}
	return h.powerShare * (firstPower + powerGain*h.progress*left)
}

// Pull is likewise the weight decay of the exploration.
func (h Stage) Pull(left float64) float64 {
	left *= h.cooling
	return radiusPull*h.Radius + lossPull*left*left
}

// Unsettled reports whether the weights after so many steps are still shaped by the default power.
func (s *Exploration[T]) Unsettled(step, steps int) bool {
	return !s.Trained && step > 0 && schedule.Progress(step, cmp.Or(steps, assumedSteps)) < settledFrom
}

// Settings are those fields of PowerHP that its default depends on.
type Settings struct {
	Steps              int
	Robust, PowerGiven bool
}

// Beside adapts Auto's step of the i-th weight to the exploration that runs beside it.
func (s *Exploration[T]) Beside(own layerwise.Step, i int, h Stage, p Settings, step int, left, unfitted float64) layerwise.Step {
	// A power lets the weights grow past the samples that it discounts, so their scale follows less closely.
	// After it they may have far to go, so the scale follows to the end.
	own.Growth = layerwise.GrowthShare - heldGrowth*h.powerShare*(1-left)
	if s.tensors[i].outgrown && h.progress < scaleGrowsUntil {
		// Smoothing makes the units of a start that is far too small alike, unless they soon leave it.
		own.Growth += hastyGrowth * h.powerShare * left * left
	}
	if p.Robust {
		own.Decay += robustDecay
	}
	// The exploration's noise is meant, and must not anneal the rate.
	if own.Age = -1; p.Steps == 0 {
		own.Age = step - int(fadeUntil*assumedSteps)
	}
	// The minimum of the plain loss may lie far from the powered one's, so the steps that remain count as a new run.
	if first := int(fadeFrom * float64(p.Steps)); p.Steps > 0 && step >= first && !p.PowerGiven && !p.Robust && !s.Trained {
		step, steps := step-first, p.Steps-first
		rate := layerwise.Rate(step, steps) * (1 - schedule.Progress(step, steps)) / math.Sqrt(float64(s.depth))
		if s.tensors[i].constant {
			// It is mostly the biases that a power displaces, and they cannot make a model overconfident.
			rate *= 2 / max(unfitted, 1e-6)
		}
		own.Rate = max(own.Rate, rate)
	}
	return own
}

// An Exploration is the state of the step that PowerHP adds to Auto's.
type Exploration[T vector.Float] struct {
	Trained bool // the start was, so there is no exploration
	depth   int
	tensors []explored // empty until Measure
}

type explored struct {
	outgrown bool            // it has doubled
	constant bool            // at the start
	scale    float64         // 0 for a weight that the exploration leaves alone
	square   scaling.Average // of its gradient
	measured float64         // its squared norm, from a Move that measures it until Grow
}

// Measure takes the depth and the scales from the weights, once. It leaves out those that start as
// constants, such as biases and the gains of norms, unless there are no others.
func (s *Exploration[T]) Measure(w *flat.Weights[T]) {
	if len(s.tensors) > 0 {
		return
	}
	s.depth, s.tensors = min(max(layerwise.Depth(w), 1), maxDepth), make([]explored, len(w.Parts))
	allConstant := !anyVaries(w)
	for i, scale := range layerwise.StartingScales(w) {
		e := &s.tensors[i]
		if e.constant = !layerwise.Varies(w.Parts[i].Data); allConstant || !e.constant {
			e.scale = scale
		}
	}
}

// Scale is the unit of the i-th weight's rate and radius.
func (s *Exploration[T]) Scale(i int) float64 { return s.tensors[i].scale }

func anyVaries[T vector.Float](w *flat.Weights[T]) bool {
	for i := range w.Parts {
		if layerwise.Varies(w.Parts[i].Data) {
			return true
		}
	}
	return false
}

// Move takes w ← (1 − rate·pull)·w − rate·s·g/rms(g) on factor·g, where squares is ‖g‖².
// Of a table it moves the rows that were looked up.
func (s *Exploration[T]) Move(w *flat.Weights[T], i int, g vector.Vector[T], squares, factor, rate, pull float64, steps int) {
	steps = cmp.Or(steps, assumedSteps)
	p, e := &w.Parts[i], &s.tensors[i]
	size := p.Data.Len()
	if p.IsTable() {
		size = len(p.Rows) * p.Width
	}
	if rate == 0 || e.scale == 0 || size == 0 {
		return
	}
	// A short run cannot wait a thousand steps for the mean to fall.
	memory := 1 - 1/min(max(float64(steps)/50, 20), 1000)
	if e.square = e.square.With(squares*factor*factor/float64(size), memory); e.square.Sum == 0 {
		return
	}
	shrink, length := 1-min(rate*pull, layerwise.MaxShrink), min(rate*e.scale*factor/math.Sqrt(e.square.Value()), vector.Largest[T]())
	if p.IsTable() {
		p.Data.MoveRows(p.Rows, g, vector.RowStep{Width: p.Width, Shrink: shrink, Length: length})
	} else {
		p.Data.Mix(T(shrink), p.Data, -T(length), g)
	}
	// Only early in the run, since steps that grow with the weights can feed themselves.
	if w.Steps%growEvery == 0 && schedule.Progress(w.Steps, steps) < scaleGrowsUntil {
		p.Data.SumSquaresTo(&e.measured)
	}
}

// Grow comes after every weight's Move, and lets the scales follow the weights.
func (s *Exploration[T]) Grow(w *flat.Weights[T]) {
	if w.Steps%growEvery != 0 {
		return
	}
	w.Device.Wait()
	for i := range s.tensors {
		e := &s.tensors[i]
		if grown := scaleGrowth * math.Sqrt(e.measured/float64(w.Parts[i].Data.Len())); grown > e.scale {
			e.scale, e.outgrown = grown, true
		}
		e.measured = 0
	}
}

// Fields lists what a checkpoint holds, for so many weights.
func (s *Exploration[T]) Fields(c *checkpoint.Codec, tensors int) {
	c.Bool(&s.Trained)
	c.Int(&s.depth)
	checkpoint.List(c, &s.tensors, func(e *explored) {
		c.Bool(&e.outgrown)
		c.Bool(&e.constant)
		c.Float(&e.scale)
		e.square.Fields(c)
	})
	c.Require(len(s.tensors) == 0 || len(s.tensors) == tensors && s.depth > 0)
}
