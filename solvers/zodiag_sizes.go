package solvers

import (
	"cmp"
	"math"
	"slices"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// This file gives each of ZoDiag's variables its first scale.

const (
	// maxSurveyed is the most variables whose starting values may tell their sizes. More are
	// taken for the weights of a model, in which a small value is chance and not a unit.
	maxSurveyed = 1024
	// Sizes differ when the least is below the largest times this, over the number of
	// variables. A normal start passes that test in a few runs of a thousand.
	sizeSpread = 1e-3
	// A variable is felt when moving it by its size changes the loss by this share of the largest such change.
	leastFelt = 1e-4
)

// sizes is what ZoDiag knows of variables whose sizes differ by orders of magnitude.
type sizes[T vector.Float] struct {
	logSize vector.Vector[T] // relative to the first radius; empty if the sizes do not differ
	// survey is 1 until a step has moved each variable alone. A start of 1e-9 may be a
	// variable's size, or only a way to avoid 0, and the loss tells which.
	survey int

	changes []float64 // of the loss, in the survey
}

func (s *sizes[T]) at(i int) T {
	if s.logSize.Len() == 0 {
		return 0
	}
	return s.logSize.Host()[i]
}

func (s *sizes[T]) fields(c *checkpoint.Codec) {
	if c.Section("sizes", s.logSize.Len() > 0) {
		checkpoint.Flat(c, &s.logSize)
		c.Int(&s.survey)
	}
}

// A reach is how far the first probes go in each variable.
type reach func(i int) float64

// span returns the largest reach, and whether the least differs from it by orders of magnitude.
func (f reach) span(dim int) (largest float64, differ bool) {
	least := math.Inf(1)
	for i := range dim {
		if size := f(i); size > 0 { // bounds may pin a variable
			least, largest = min(least, size), max(largest, size)
		}
	}
	return max(largest, tiny), least < largest*sizeSpread/float64(dim)
}

// room is a quarter of the width of the box. Wider probes would all land on its corners, and tell nothing.
func (r *zodiagRule[T]) room(i int) float64 {
	low, high := r.box.At(i)
	return (high - low) / 4
}

// commonReach is one radius for all variables, as far as the box allows.
func (r *zodiagRule[T]) commonReach(i int) float64 {
	return min(cmp.Or(r.settings.FirstRadius, r.w.Scale/2), r.room(i))
}

// statedReach follows each variable's start or, if all are 0, its bounds.
func (r *zodiagRule[T]) statedReach() reach {
	start := make([]T, r.w.Dim)
	r.w.Gather(vector.Of(start))
	fromZero := vector.Of(start).SumSquares() == 0
	return func(i int) float64 {
		switch {
		case start[i] != 0:
			return min(math.Abs(float64(start[i]))/2, r.room(i))
		case fromZero && check.Finite(r.room(i)):
			return r.room(i)
		}
		return r.commonReach(i)
	}
}

// start sets the scales before the first step.
func (r *zodiagRule[T]) start() {
	if r.settings.FirstRadius == 0 && r.w.Dim <= maxSurveyed {
		stated := r.statedReach()
		if _, differ := stated.span(r.w.Dim); differ {
			r.setScales(stated, stated)
			r.sizes.survey = 1
			return
		}
	}
	var size reach
	if _, differ := reach(r.commonReach).span(r.w.Dim); differ {
		size = r.commonReach
	}
	r.setScales(r.commonReach, size)
}

// setScales makes the widest reach the radius, and each variable's share of it its scale. size may be nil.
func (r *zodiagRule[T]) setScales(first, size reach) {
	radius, _ := first.span(r.w.Dim)
	r.control = newControl(radius)
	if size != nil {
		r.sizes.logSize = r.w.Vector(r.sizes.logSize)
		for i := range r.w.Dim {
			r.sizes.logSize.Host()[i] = T(min(max(math.Log(size(i)/radius), -math.Log(check.Largest[T]())/2), 0))
		}
	}
	for i := range r.w.Dim {
		r.logScale.Host()[i] = max(T(math.Log(first(i)/radius)), r.sizes.at(i)-maxLogScale)
	}
}

// probeAlone moves the k-th variable alone, towards the further wall of the box.
func (r *zodiagRule[T]) probeAlone(dst vector.Vector[T], k int) {
	r.w.Gather(dst)
	low, high := r.box.At(k)
	move := r.control.radius * float64(r.scale.Host()[k])
	if x := float64(dst.Host()[k]); x-low > high-x {
		move = -move
	}
	dst.Host()[k] += T(move)
}

// endSurvey gives the common reach to each variable that the loss did not feel at its own.
func (r *zodiagRule[T]) endSurvey() {
	stated, largest := r.statedReach(), slices.Max(r.sizes.changes)
	first := reach(func(i int) float64 {
		if r.sizes.changes[i] > leastFelt*largest {
			return stated(i)
		}
		return max(stated(i), r.commonReach(i))
	})
	if _, differ := first.span(r.w.Dim); !differ {
		first = r.commonReach
	}
	r.setScales(first, stated)
	r.sizes.survey = 0
}
