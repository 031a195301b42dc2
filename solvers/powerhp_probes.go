package solvers

import (
	"errors"
	"math"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/layerwise"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// A mirror keeps a probe's noise for the next step, which uses it with the opposite sign.
type mirror[T vector.Float] struct {
	kept vector.Vector[T]
	seed uint64
}

// mirrored returns the k-th probe of the default radius, which is in units of each weight's scale.
func (st *powerHPState[T]) mirrored(search *exploration[T], radius float64, seed uint64, k int) vector.Vector[T] {
	m := &st.mirror
	seed = random.Derive(random.Derive(random.Derive(seed, evaluate.NoiseLabel), uint64(st.Steps/2)), uint64(k))
	if m.kept.Len() == 0 || m.seed != seed {
		m.kept, m.seed = st.Vector(m.kept), seed
		m.kept.Normal(seed, 0)
	}
	if st.probe = st.Vector(st.probe); st.Steps%2 == 1 {
		radius = -radius
	}
	for i := range st.Parts {
		p := &st.Parts[i]
		p.Of(st.probe).AddScaled(p.Data, T(radius*search.tensors[i].scale), p.Of(m.kept))
	}
	return st.probe
}

// rivalStarts is the number of random starts that the real one is compared with.
const rivalStarts = 8

// startsTrained reports whether the weights hold something learnt, which the search would undo. A matrix
// of some size shows that by itself. Otherwise the loss tells: a random start is about as good
// as other random weights of its size, and a trained one is far better than any of those.
func (st *powerHPState[T]) startsTrained(seed uint64) (bool, error) {
	if !anyVaries(&st.Weights) {
		return false, nil
	}
	if layerwise.Structured(&st.Weights) {
		return true, nil
	}
	_, own, err := st.Losses(vector.Vector[T]{})
	if err != nil {
		return false, err
	}
	penalty := float64(st.Objective.Penalty())
	own -= penalty
	st.probe = st.Vector(st.probe)
	best, worst := math.Inf(1), math.Inf(-1)
	for k := range rivalStarts {
		st.probe.Normal(random.Derive(random.Named(seed, "rivals"), uint64(k)), 0)
		for i := range st.Parts {
			if p := &st.Parts[i]; layerwise.Varies(p.Data) {
				p.Of(st.probe).Scale(T(layerwise.RMS(p.Data)), p.Of(st.probe))
			} else {
				p.Of(st.probe).Copy(p.Data)
			}
		}
		_, rival, err := st.Losses(st.probe)
		if errors.Is(err, check.ErrLossNotFinite) {
			continue // the weights' signs may be bound, as those of a variance are
		} else if err != nil {
			return false, err
		}
		rival -= float64(st.Objective.Penalty())
		if best, worst = min(best, rival), max(worst, rival); best <= own {
			return false, nil
		}
	}
	return best < worst && (own >= 0 && own < best/4 || best-own > 1.5*(worst-best)), nil
}
