package zodiag

import (
	"cmp"
	"math"
	"slices"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"github.com/basinopt/basin/solvers/internal/zeroth"
)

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

// MaxLogScale keeps each variable's scale within e^±10 of its size.
const MaxLogScale = 10

// Sizes is what ZoDiag knows of variables whose sizes differ by orders of magnitude.
type Sizes[T vector.Float] struct {
	logSize vector.Vector[T] // relative to the first radius; empty if the sizes do not differ
	// survey is 1 until a step has moved each variable alone. A start of 1e-9 may be a
	// variable's size, or only a way to avoid 0, and the loss tells which.
	survey int

	// These are set at each step.
	Weights     *flat.Weights[T]
	Box         zeroth.Box[T]
	FirstRadius float64
	Changes     []float64 // of the loss, in the survey
}

// Surveying reports whether the next step is to move each variable alone.
func (s *Sizes[T]) Surveying() bool { return s.survey > 0 }

// At returns the logarithm of the i-th size.
func (s *Sizes[T]) At(i int) T {
	if s.logSize.Len() == 0 {
		return 0
	}
	return s.logSize.Host()[i]
}

// Fields lists what a checkpoint holds.
func (s *Sizes[T]) Fields(c *checkpoint.Codec) {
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

// Room is a quarter of the width of the box. Wider probes would all land on its corners, and tell nothing.
func (s *Sizes[T]) Room(i int) float64 {
	low, high := s.Box.At(i)
	return (high - low) / 4
}

// commonReach is one radius for all variables, as far as the box allows.
func (s *Sizes[T]) commonReach(i int) float64 {
	return min(cmp.Or(s.FirstRadius, s.Weights.Scale/2), s.Room(i))
}

// statedReach follows each variable's start or, if all are 0, its bounds.
func (s *Sizes[T]) statedReach() reach {
	start := make([]T, s.Weights.Dim)
	s.Weights.Gather(vector.Of(start))
	fromZero := vector.Of(start).SumSquares() == 0
	return func(i int) float64 {
		switch {
		case start[i] != 0:
			return min(math.Abs(float64(start[i]))/2, s.Room(i))
		case fromZero && check.Finite(s.Room(i)):
			return s.Room(i)
		}
		return s.commonReach(i)
	}
}

// Start sets the scales before the first step, and returns the first radius.
func (s *Sizes[T]) Start(logScale []T) float64 {
	if s.FirstRadius == 0 && s.Weights.Dim <= maxSurveyed {
		stated := s.statedReach()
		if _, differ := stated.span(s.Weights.Dim); differ {
			s.survey = 1
			return s.setScales(logScale, stated, stated)
		}
	}
	var size reach
	if _, differ := reach(s.commonReach).span(s.Weights.Dim); differ {
		size = s.commonReach
	}
	return s.setScales(logScale, s.commonReach, size)
}

// setScales returns the widest reach, the radius, and makes each variable's share of it its scale. size may be nil.
func (s *Sizes[T]) setScales(logScale []T, first, size reach) float64 {
	radius, _ := first.span(s.Weights.Dim)
	if size != nil {
		s.logSize = s.Weights.Vector(s.logSize)
		for i := range s.Weights.Dim {
			s.logSize.Host()[i] = T(min(max(math.Log(size(i)/radius), -math.Log(vector.Largest[T]())/2), 0))
		}
	}
	for i := range s.Weights.Dim {
		logScale[i] = max(T(math.Log(first(i)/radius)), s.At(i)-MaxLogScale)
	}
	return radius
}

// ProbeAlone moves the k-th variable alone by the given length, towards the further wall of the box.
func (s *Sizes[T]) ProbeAlone(dst vector.Vector[T], k int, move float64) {
	s.Weights.Gather(dst)
	low, high := s.Box.At(k)
	if x := float64(dst.Host()[k]); x-low > high-x {
		move = -move
	}
	dst.Host()[k] += T(move)
}

// EndSurvey gives the common reach to each variable that the loss did not feel at its own. It returns the new radius.
func (s *Sizes[T]) EndSurvey(logScale []T) float64 {
	stated, largest := s.statedReach(), slices.Max(s.Changes)
	first := reach(func(i int) float64 {
		if s.Changes[i] > leastFelt*largest {
			return stated(i)
		}
		return max(stated(i), s.commonReach(i))
	})
	if _, differ := first.span(s.Weights.Dim); !differ {
		first = s.commonReach
	}
	s.survey = 0
	return s.setScales(logScale, first, stated)
}
