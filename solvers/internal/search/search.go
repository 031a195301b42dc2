// Package search runs a zeroth-order rule inside a box and around the regions where its function is not finite.
package search

import (
	"errors"
	"slices"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// A Rule is the arithmetic of a zeroth-order method. Once its step is planned, a search calls Probe
// for each query, and Propose, neither of which changes anything saved, and then
// Accept if it succeeds.
type Rule[T vector.Float] interface {
	Probe(dst vector.Vector[T], k int)
	// Propose sets dst to the next iterate. All the values it is given are finite.
	Propose(dst vector.Vector[T], centre float64, probes []float64) error
	Accept()
	// Rescale multiplies the radius and the step, and drops any momentum.
	Rescale(factor float64)
	Fields(c *checkpoint.Codec)
}

// An Oracle evaluates a search's points: a graph for Step, a function for AsMethod.
type Oracle interface {
	// Evaluate sets y[i] to the value at point first+i, which may not be finite.
	Evaluate(y []float64, first int) error
	// Commit is the last thing in a step that may fail.
	Commit() error
}

// A step's points are numbered: the probes from 1, and these.
const (
	CentrePoint   = -iota // the iterate
	refugePoint           // a recent point known to have a finite value
	proposedPoint         // the next iterate
)

const (
	// refugeLimit is the most weights for which a search keeps a refuge.
	refugeLimit = 1 << 20
	// refugeEvery is the steps between its renewals, away from any NaN.
	refugeEvery = 16
	// warySteps is how long after a NaN each move is tried before it is made.
	warySteps = 100
	// maxLost is how many ever wider steps look for a first finite value.
	maxLost = 60
)

// Search runs a rule inside a box and around the regions where the value is not
// finite. The comment of solvers.ZerothOrder states what it promises.
type Search[T vector.Float] struct {
	Rule   Rule[T]
	refuge vector.Vector[T]
	wary   int // steps left in which moves are tried first

	// batchless says that the function never changes, so a NaN cannot be a batch's fault.
	batchless bool
	lost      int // consecutive steps with no finite value

	w      *flat.Weights[T]
	box    Box[T]
	Buffer vector.Vector[T] // a probe while Step evaluates, and then the proposal
	values []float64
	single [1]float64
	Loss   float64 // to report
}

// Place sets dst to a point of this step.
func (s *Search[T]) Place(dst vector.Vector[T], point int) {
	switch point {
	case CentrePoint:
		s.w.Gather(dst)
	case refugePoint:
		dst.Copy(s.refuge)
	case proposedPoint:
		dst.Copy(s.Buffer)
	default:
		s.Rule.Probe(dst, point-1)
	}
	s.box.clamp(dst)
}

// Bound checks and sets the box of a search among dim weights.
func (s *Search[T]) Bound(lower, upper []float64, dim int) error { return s.box.set(lower, upper, dim) }

// Step moves w once. It evaluates the rule's probes, and the iterate too if centre is set.
func (s *Search[T]) Step(w *flat.Weights[T], f Oracle, probes int, centre bool) error {
	s.w, s.Buffer = w, w.Vector(s.Buffer)
	s.values = slices.Grow(s.values[:0], 1+probes)[:1+probes]
	first := 1
	if centre {
		first = CentrePoint
	}
	if err := f.Evaluate(s.values[first:], first); err != nil {
		return err
	}
	if i := slices.IndexFunc(s.values[first:], func(y float64) bool { return !check.Finite(y) }); i >= 0 {
		return s.skirt(f, first, first+i)
	}
	if s.Loss = s.values[CentrePoint]; first != CentrePoint {
		s.Loss = flat.Mean(s.values[1:])
	}
	return s.advance(f, first, max(0, s.wary-1), 1)
}

// advance makes the rule's move. safe is a point whose value was finite, and
// shrink rescales the rule afterwards.
func (s *Search[T]) advance(f Oracle, safe, wary int, shrink float64) error {
	err := s.Rule.Propose(s.Buffer, s.values[CentrePoint], s.values[1:])
	if err == nil && !s.Buffer.Finite() {
		err = check.ErrUpdateNotFinite
	}
	if s.batchless && errors.Is(err, check.ErrNotFinite) {
		return s.retreat(f, CentrePoint)
	} else if err != nil {
		return err
	}
	s.box.clamp(s.Buffer)
	allowed := true
	if wary > 0 {
		if allowed, err = s.FiniteAt(f, proposedPoint); err != nil {
			return err
		}
	}
	if err := f.Commit(); err != nil {
		return err
	}
	if s.w.Dim <= refugeLimit && (wary > 0 || s.w.Steps%refugeEvery == 0) {
		s.refuge = s.w.Vector(s.refuge)
		s.Place(s.refuge, safe)
	}
	s.Rule.Accept()
	if s.wary, s.lost = wary, 0; allowed {
		s.w.Scatter(s.Buffer)
	} else {
		s.wary, shrink = warySteps, 0.5
	}
	if shrink != 1 {
		s.Rule.Rescale(shrink)
	}
	return nil
}

// skirt finishes a step in which the value at the point bad was not finite.
func (s *Search[T]) skirt(f Oracle, first, bad int) error {
	if !s.batchless {
		// A value that does not come again was a failed evaluation, not a region.
		if ok, err := s.FiniteAt(f, bad); err != nil {
			return err
		} else if ok {
			return check.ErrLossNotFinite
		}
	}
	if first != CentrePoint {
		if err := f.Evaluate(s.values[:1], CentrePoint); err != nil {
			return err
		}
	}
	if s.Loss = s.values[CentrePoint]; !check.Finite(s.Loss) {
		return s.escape(f)
	}
	low, high, failed := s.Loss, s.Loss, 0
	for _, y := range s.values {
		if check.Finite(y) {
			low, high = min(low, y), max(high, y)
		} else {
			failed++
		}
	}
	probes := len(s.values) - 1
	if failed == probes {
		return s.retreat(f, CentrePoint)
	}
	// The region becomes a wall, just higher than anything seen.
	for i, y := range s.values {
		if !check.Finite(y) {
			s.values[i] = high + (high - low)
		}
	}
	if 2*failed > probes {
		return s.advance(f, CentrePoint, warySteps, 0.5)
	}
	return s.advance(f, CentrePoint, warySteps, 1)
}

// escape finishes a step whose iterate has no finite value. If no known point
// has one either, the fault is the batch's.
func (s *Search[T]) escape(f Oracle) error {
	var ways []int
	if s.refuge.Len() > 0 {
		ways = append(ways, refugePoint)
	}
	if probe := slices.IndexFunc(s.values, check.Finite); probe > 0 && (s.batchless || s.w.Steps > 0) {
		ways = append(ways, probe)
	}
	for _, point := range ways {
		if ok, err := s.FiniteAt(f, point); err != nil {
			return err
		} else if ok {
			s.Loss = s.single[0]
			return s.retreat(f, point)
		}
	}
	if !s.batchless {
		return check.ErrLossNotFinite
	}
	if s.lost++; s.lost > maxLost {
		return errNoFiniteValue
	}
	s.Rule.Rescale(1.5)
	return nil
}

// retreat ends a step at a point already known, and makes the next one shorter.
func (s *Search[T]) retreat(f Oracle, point int) error {
	if err := f.Commit(); err != nil {
		return err
	}
	s.Place(s.Buffer, point)
	s.w.Scatter(s.Buffer)
	s.Rule.Rescale(0.5)
	s.wary, s.lost = warySteps, 0
	return nil
}

// FiniteAt evaluates one point of this step, and reports whether its value is finite.
func (s *Search[T]) FiniteAt(f Oracle, point int) (bool, error) {
	err := f.Evaluate(s.single[:], point)
	return check.Finite(s.single[0]), err
}

// Fields lists what a checkpoint holds.
func (s *Search[T]) Fields(c *checkpoint.Codec) {
	checkpoint.Flat(c, &s.refuge)
	c.Int(&s.wary)
	s.Rule.Fields(c)
}
