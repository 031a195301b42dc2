package solvers

import (
	"errors"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
)

// A rule is the arithmetic of a zeroth-order method. A step calls plan, probe
// for each query, and propose, none of which changes anything saved, and then
// accept if it succeeds.
type rule[T kernel.Float] interface {
	// plan draws the directions around w. It returns the number of probes, and
	// whether the value at w itself is needed too.
	plan(w *weights[T], seed uint64) (probes int, centre bool, err error)
	probe(dst []T, k int)
	// propose sets dst to the next iterate. All the values it is given are finite.
	propose(dst []T, centre float64, probes []float64) error
	accept()
	// rescale multiplies the radius and the step, and drops any momentum.
	rescale(factor float64)
	fields(c *codec)
}

// An oracle evaluates a search's points: a graph for Step, a function for AsMethod.
type oracle interface {
	// evaluate sets y[i] to the value at point first+i, which may not be finite.
	evaluate(y []float64, first int) error
	// commit is the last thing in a step that may fail.
	commit() error
}

// A step's points are numbered: the probes from 1, and these.
const (
	centrePoint   = -iota // the iterate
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

// search runs a rule inside a box and around the regions where the value is not
// finite. The comment of ZerothOrder states what it promises.
type search[T kernel.Float] struct {
	rule   rule[T]
	refuge []T
	wary   int // steps left in which moves are tried first

	// batchless says that the function never changes, so a NaN cannot be a batch's fault.
	batchless bool
	lost      int // consecutive steps with no finite value

	w      *weights[T]
	box    box[T]
	buffer []T // a probe while Step evaluates, and then the proposal
	values []float64
	single [1]float64
	loss   float64 // to report
}

// place sets dst to a point of this step.
func (s *search[T]) place(dst []T, point int) {
	switch point {
	case centrePoint:
		s.w.gather(dst)
	case refugePoint:
		copy(dst, s.refuge)
	case proposedPoint:
		copy(dst, s.buffer)
	default:
		s.rule.probe(dst, point-1)
	}
	s.box.clamp(dst)
}

// step moves w once. withCentre has the iterate evaluated even if the rule does not need it.
func (s *search[T]) step(w *weights[T], lower, upper []float64, seed uint64, f oracle, withCentre bool) error {
	if err := s.box.set(lower, upper, w.dim); err != nil {
		return err
	}
	probes, needsCentre, err := s.rule.plan(w, seed)
	if err != nil {
		return err
	}
	s.w, s.buffer = w, w.vector(s.buffer)
	s.values = slices.Grow(s.values[:0], 1+probes)[:1+probes]
	first := 1
	if needsCentre || withCentre {
		first = centrePoint
	}
	if err := f.evaluate(s.values[first:], first); err != nil {
		return err
	}
	if i := slices.IndexFunc(s.values[first:], func(y float64) bool { return !finite(y) }); i >= 0 {
		return s.skirt(f, first, first+i)
	}
	if s.loss = s.values[centrePoint]; first != centrePoint {
		s.loss = meanOf(s.values[1:])
	}
	return s.advance(f, first, max(0, s.wary-1), 1)
}

// advance makes the rule's move. safe is a point whose value was finite, and
// shrink rescales the rule afterwards.
func (s *search[T]) advance(f oracle, safe, wary int, shrink float64) error {
	err := s.rule.propose(s.buffer, s.values[centrePoint], s.values[1:])
	if err == nil && !kernel.Finite(s.buffer) {
		err = errUpdateNotFinite
	}
	if s.batchless && errors.Is(err, ErrNotFinite) {
		return s.retreat(f, centrePoint)
	} else if err != nil {
		return err
	}
	s.box.clamp(s.buffer)
	allowed := true
	if wary > 0 {
		if allowed, err = s.finiteAt(f, proposedPoint); err != nil {
			return err
		}
	}
	if err := f.commit(); err != nil {
		return err
	}
	if s.w.dim <= refugeLimit && (wary > 0 || s.w.steps%refugeEvery == 0) {
		s.refuge = s.w.vector(s.refuge)
		s.place(s.refuge, safe)
	}
	s.rule.accept()
	if s.wary, s.lost = wary, 0; allowed {
		s.w.scatter(s.buffer)
	} else {
		s.wary, shrink = warySteps, 0.5
	}
	if shrink != 1 {
		s.rule.rescale(shrink)
	}
	return nil
}

// skirt finishes a step in which the value at the point bad was not finite.
func (s *search[T]) skirt(f oracle, first, bad int) error {
	if !s.batchless {
		// A value that does not come again was a failed evaluation, not a region.
		if ok, err := s.finiteAt(f, bad); err != nil {
			return err
		} else if ok {
			return errLossNotFinite
		}
	}
	if first != centrePoint {
		if err := f.evaluate(s.values[:1], centrePoint); err != nil {
			return err
		}
	}
	if s.loss = s.values[centrePoint]; !finite(s.loss) {
		return s.escape(f)
	}
	low, high, failed := s.loss, s.loss, 0
	for _, y := range s.values {
		if finite(y) {
			low, high = min(low, y), max(high, y)
		} else {
			failed++
		}
	}
	probes := len(s.values) - 1
	if failed == probes {
		return s.retreat(f, centrePoint)
	}
	// The region becomes a wall, just higher than anything seen.
	for i, y := range s.values {
		if !finite(y) {
			s.values[i] = high + (high - low)
		}
	}
	if 2*failed > probes {
		return s.advance(f, centrePoint, warySteps, 0.5)
	}
	return s.advance(f, centrePoint, warySteps, 1)
}

// escape finishes a step whose iterate has no finite value. If no known point
// has one either, the fault is the batch's.
func (s *search[T]) escape(f oracle) error {
	var ways []int
	if len(s.refuge) > 0 {
		ways = append(ways, refugePoint)
	}
	if probe := slices.IndexFunc(s.values, finite); probe > 0 && (s.batchless || s.w.steps > 0) {
		ways = append(ways, probe)
	}
	for _, point := range ways {
		if ok, err := s.finiteAt(f, point); err != nil {
			return err
		} else if ok {
			s.loss = s.single[0]
			return s.retreat(f, point)
		}
	}
	if !s.batchless {
		return errLossNotFinite
	}
	if s.lost++; s.lost > maxLost {
		return errNoFiniteValue
	}
	s.rule.rescale(1.5)
	return nil
}

// retreat ends a step at a point already known, and makes the next one shorter.
func (s *search[T]) retreat(f oracle, point int) error {
	if err := f.commit(); err != nil {
		return err
	}
	s.place(s.buffer, point)
	s.w.scatter(s.buffer)
	s.rule.rescale(0.5)
	s.wary, s.lost = warySteps, 0
	return nil
}

func (s *search[T]) finiteAt(f oracle, point int) (bool, error) {
	err := f.evaluate(s.single[:], point)
	return finite(s.single[0]), err
}

func (s *search[T]) fields(c *codec) {
	flat(c, &s.refuge)
	c.int(&s.wary)
	s.rule.fields(c)
}
