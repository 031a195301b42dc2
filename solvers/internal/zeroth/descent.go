package zeroth

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/directions"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/scaling"
	"github.com/basinopt/basin/solvers/internal/schedule"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// In units of the weights' scale: the default radius, and the default first rate with
// and without the reuse of queries, which acts as momentum.
const (
	relativeRadius = 0.01
	RateWithReuse  = 0.01
	RateAlone      = 0.02
)

// growingSteps bounds the time in which the scale may grow, since steps that grow with the weights can feed themselves.
const growingSteps = 5000

// Schedules are the fields of a zeroth-order solver that follows schedules: any but ZoDiag.
type Schedules struct {
	Steps        int
	Rate, Radius func(step, steps int) float64
	Raw          bool
	Clip         float64

	FirstRate     float64 // of the default schedule
	DefaultRadius float64 // 0 for relativeRadius
}

// A Descent gives such a method its radius, and turns its direction into a step.
type Descent[T vector.Float] struct {
	normalizer scaling.Normalizer
	trust      float64 // shortens both near a NaN region, and recovers to 1; 0 before the first step
	wide       bool    // the scouts beat the start

	Weights    *flat.Weights[T]
	Radius     float64 // μ
	rate, clip float64
	raw, grows bool
	defaults   bool // give both the rate and the radius
	next       scaling.Normalizer

	direction, weights float64 // their squared norms
}

// Begin finds this step's rate and radius.
func (s *Descent[T]) Begin(o Schedules, w *flat.Weights[T]) error {
	if o.Rate == nil {
		if o.Raw {
			return errors.New("the raw step (RawStep or Literal) has no default Rate; set one")
		}
		if err := schedule.NeedSteps(o.Steps); err != nil {
			return err
		}
	}
	left := 1 - schedule.Progress(min(w.Steps, o.Steps-1), o.Steps)
	rate, radius := o.FirstRate*w.Scale*left, cmp.Or(o.DefaultRadius, relativeRadius*w.Scale)
	s.defaults = o.Rate == nil && o.Radius == nil
	if s.wide {
		rate, radius = wideRate*rate, max(radius, w.Scale*min(1, left/narrowing))
	}
	rate, rateErr := schedule.At(o.Rate, "Rate", w.Steps, o.Steps, rate)
	radius, radiusErr := schedule.At(o.Radius, "Radius", w.Steps, o.Steps, radius)
	if err := cmp.Or(rateErr, radiusErr, check.NonNegative("Clip", o.Clip)); err != nil {
		return err
	}
	if radius == 0 {
		return check.BadSetting("Radius", 0, "above 0")
	}
	s.grows = o.Rate == nil && !s.wide && w.Steps < min(o.Steps/2, growingSteps)
	trust := cmp.Or(s.trust, 1)
	s.Weights, s.rate, s.Radius, s.clip, s.raw = w, rate*min(trust, 1), radius*trust, o.Clip, o.Raw
	return nil
}

// Descend turns dst, which holds the method's direction p over unit, into the next iterate: w − Rate·p/√v, where
// v is the running mean of p² over all weights, or w − Rate·p if the step is raw. Clip first limits the norm of p.
func (s *Descent[T]) Descend(dst vector.Vector[T], unit float64) error {
	dst.SumSquaresTo(&s.direction)
	if w := s.Weights; w.Device != nil {
		w.Whole().SumSquaresTo(&s.weights) // now, so that the step waits for nothing further
		w.Device.Wait()
	}
	sumSquares := s.direction * unit * unit
	if !check.Finite(sumSquares) {
		return check.ErrUpdateNotFinite
	}
	factor, next, err := s.normalizer.Factor(sumSquares, s.Weights.Dim, s.clip, !s.raw)
	if s.next = next; err != nil {
		return err
	}
	length := s.rate * factor * unit
	if s.rate == 0 || sumSquares == 0 {
		s.Weights.Gather(dst)
	} else {
		s.Weights.Displace(dst, -length, dst)
	}
	// The norms spare a GPU the look at the result, unless that comes near the largest numbers.
	if s.Weights.Device != nil && math.Sqrt(s.weights)+math.Abs(length)*max(1, math.Sqrt(s.direction)) < vector.Largest[T]()/4 {
		return nil
	}
	return check.Proposal(dst)
}

// Accept keeps v, and lets the scale follow weights that outgrow their start.
func (s *Descent[T]) Accept() {
	s.normalizer, s.trust = s.next, min(1, 1.3*cmp.Or(s.trust, 1))
	if w := s.Weights; s.grows && w.Steps%4 == 0 {
		if w.Device == nil {
			s.weights = w.SumSquares()
		}
		w.Scale = max(w.Scale, math.Sqrt(s.weights/float64(w.Dim))/2)
	}
}

// Rescale multiplies the radius and the step.
func (s *Descent[T]) Rescale(factor float64) { s.trust = max(1e-12, factor*cmp.Or(s.trust, 1)) }

// Fields lists what a checkpoint holds.
func (s *Descent[T]) Fields(c *checkpoint.Codec) {
	s.normalizer.Fields(c)
	c.Float(&s.trust)
	s.wide = c.Section("wide search", s.wide)
}

// Gaussian is a Descent along Σ γₖuₖ, for standard normal directions uₖ.
type Gaussian[T vector.Float] struct {
	Descent[T]
	History directions.History[T]
	Gamma   []float64 // γ, for each query in the history
}

// maxDirections bounds Queries times History.
const maxDirections = 1 << 16

// CheckQueries checks the fields Queries and History.
func CheckQueries(queries, history int) error {
	switch size := float64(queries) * float64(history); {
	case queries < 1:
		return check.BadSetting("Queries", float64(queries), "at least 1")
	case history < 1:
		return check.BadSetting("History", float64(history), "at least 1")
	case size > maxDirections:
		return check.BadSetting("Queries times History", size, fmt.Sprint("at most ", maxDirections))
	}
	return nil
}

// Draw makes the step's directions, and a γ of zero for each query in the history.
func (s *Gaussian[T]) Draw(count, history int, seed uint64) {
	s.History.Draw(s.Weights, count, history, s.Radius, seed)
	s.Gamma = flat.Zeros(s.Gamma, len(s.History.Queries()))
}

// Probe is w + μuₖ for each of the step's directions, and after those w − μuₖ.
func (s *Gaussian[T]) Probe(dst vector.Vector[T], k int) {
	radius := s.Radius
	if count := len(s.History.Fresh()); k >= count {
		radius, k = -radius, k-count
	}
	s.History.Perturb(dst, s.Weights, radius, k)
}

// Follow sets dst to the next iterate, by [Descent.Descend] along Σ γₖuₖ.
func (s *Gaussian[T]) Follow(dst vector.Vector[T]) error {
	return s.Descend(dst, s.History.Combine(dst, s.Gamma))
}

// Accept keeps v and this step's queries.
func (s *Gaussian[T]) Accept() {
	s.Descent.Accept()
	s.History.Accept()
}

// Rescale also forgets the history.
func (s *Gaussian[T]) Rescale(factor float64) {
	s.Descent.Rescale(factor)
	s.History.Forget()
}

// Fields lists what a checkpoint holds.
func (s *Gaussian[T]) Fields(c *checkpoint.Codec) {
	s.Descent.Fields(c)
	s.History.Fields(c)
}
