package homotopy

import (
	"errors"
	"math"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/layerwise"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// A Mirror keeps a probe's noise for the next step, which uses it with the opposite sign.
type Mirror[T vector.Float] struct {
	kept vector.Vector[T]
	seed uint64
}

// Probe sets dst to the step's k-th probe w ± σ·s·ε, where s is the scale that the exploration has for each weight.
func (m *Mirror[T]) Probe(dst vector.Vector[T], w *flat.Weights[T], e *Exploration[T], radius float64, seed uint64, k int) {
	seed = random.Derive(random.Derive(random.Derive(seed, evaluate.NoiseLabel), uint64(w.Steps/2)), uint64(k))
	if m.kept.Len() == 0 || m.seed != seed {
		m.kept, m.seed = w.Vector(m.kept), seed
		m.kept.Normal(seed, 0)
	}
	if w.Steps%2 == 1 {
		radius = -radius
	}
	for i := range w.Parts {
		p := &w.Parts[i]
		p.Of(dst).AddScaled(p.Data, T(radius*e.tensors[i].scale), p.Of(m.kept))
	}
}

// rivalStarts is the number of random starts that the real one is compared with.
const rivalStarts = 8

// StartsTrained reports whether the weights hold something learnt, which the exploration would undo. A matrix
// of some size shows that by itself. Otherwise the loss tells: a random start is about as good
// as other random weights of its size, and a trained one is far better than any of those.
// It may make and overwrite the flat vector probe.
func StartsTrained[T vector.Float](e *evaluate.Evaluator[T], probe *vector.Vector[T], seed uint64) (bool, error) {
	if !anyVaries(&e.Weights) {
		return false, nil
	}
	if layerwise.Structured(&e.Weights) {
		return true, nil
	}
	_, own, err := e.Losses(vector.Vector[T]{})
	if err != nil {
		return false, err
	}
	penalty := float64(e.Objective.Penalty())
	own -= penalty
	*probe = e.Vector(*probe)
	best, worst := math.Inf(1), math.Inf(-1)
	for k := range rivalStarts {
		probe.Normal(random.Derive(random.Named(seed, "rivals"), uint64(k)), 0)
		for i := range e.Parts {
			if p := &e.Parts[i]; layerwise.Varies(p.Data) {
				p.Of(*probe).Scale(T(layerwise.RMS(p.Data)), p.Of(*probe))
			} else {
				p.Of(*probe).Copy(p.Data)
			}
		}
		_, rival, err := e.Losses(*probe)
		if errors.Is(err, check.ErrLossNotFinite) {
			continue // the weights' signs may be bound, as those of a variance are
		} else if err != nil {
			return false, err
		}
		rival -= float64(e.Objective.Penalty())
		if best, worst = min(best, rival), max(worst, rival); best <= own {
			return false, nil
		}
	}
	return best < worst && (own >= 0 && own < best/4 || best-own > 1.5*(worst-best)), nil
}
