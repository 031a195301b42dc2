package solvers

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/directions"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/scaling"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// In units of the weights' scale: the default radius, and the default first rate with
// and without the reuse of queries, which acts as momentum.
const (
	relativeRadius = 0.01
	rateWithReuse  = 0.01
	rateAlone      = 0.02
)

// stepSettings are the fields of a zeroth-order solver that follows schedules: any but ZoDiag.
type stepSettings struct {
	steps        int
	rate, radius Schedule
	raw          bool
	clip         float64

	firstRate     float64 // of the default schedule
	defaultRadius float64 // 0 for relativeRadius
}

// scheduledStep gives such a method its radius, and turns its direction into a step.
type scheduledStep[T vector.Float] struct {
	normalizer scaling.Normalizer
	trust      float64 // shortens both near a NaN region, and recovers to 1; 0 before the first step

	w            *flat.Weights[T]
	rate, radius float64
	clip         float64
	raw          bool
	next         scaling.Normalizer
}

func (s *scheduledStep[T]) begin(o stepSettings, w *flat.Weights[T]) error {
	if o.rate == nil {
		if o.raw {
			return errors.New("the raw step (RawStep or Literal) has no default Rate; set one")
		}
		if err := needSteps(o.steps); err != nil {
			return err
		}
	}
	left := 1 - progress(min(w.Steps, o.steps-1), o.steps)
	rate, rateErr := o.rate.at("Rate", w.Steps, o.steps, o.firstRate*w.Scale*left)
	radius, radiusErr := o.radius.at("Radius", w.Steps, o.steps, cmp.Or(o.defaultRadius, relativeRadius*w.Scale))
	if err := cmp.Or(rateErr, radiusErr, check.NonNegative("Clip", o.clip)); err != nil {
		return err
	}
	if radius == 0 {
		return check.BadSetting("Radius", 0, "above 0")
	}
	trust := cmp.Or(s.trust, 1)
	s.w, s.rate, s.radius, s.clip, s.raw = w, rate*min(trust, 1), radius*trust, o.clip, o.raw
	return nil
}

// descend turns dst, which holds the method's direction over unit, into the next iterate.
func (s *scheduledStep[T]) descend(dst vector.Vector[T], unit float64) error {
	sumSquares := dst.SumSquares() * unit * unit
	if !check.Finite(sumSquares) {
		return check.ErrUpdateNotFinite
	}
	factor, next, err := s.normalizer.Factor(sumSquares, s.w.Dim, s.clip, !s.raw)
	if s.next = next; err != nil {
		return err
	}
	if s.rate == 0 || sumSquares == 0 {
		s.w.Gather(dst)
	} else {
		s.w.Displace(dst, -s.rate*factor*unit, dst)
	}
	return nil
}

func (s *scheduledStep[T]) Accept() { s.normalizer, s.trust = s.next, min(1, 1.3*cmp.Or(s.trust, 1)) }

func (s *scheduledStep[T]) Rescale(factor float64) { s.trust = max(1e-12, factor*cmp.Or(s.trust, 1)) }

func (s *scheduledStep[T]) Fields(c *checkpoint.Codec) {
	s.normalizer.Fields(c)
	c.Float(&s.trust)
}

// gaussianStep is a scheduledStep along Σ γₖuₖ, for standard normal directions uₖ.
type gaussianStep[T vector.Float] struct {
	scheduledStep[T]
	history directions.History[T]
	gamma   []float64
}

// maxDirections bounds Queries times History.
const maxDirections = 1 << 16

func checkQueries(queries, history int) error {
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

// draw makes the step's directions, and a γ of zero for each query in the history.
func (s *gaussianStep[T]) draw(count, history int, seed uint64) {
	s.history.Draw(s.w, count, history, s.radius, seed)
	s.gamma = flat.Zeros(s.gamma, len(s.history.Queries()))
}

// Probe is w + μuₖ for each of the step's directions, and after those w − μuₖ.
func (s *gaussianStep[T]) Probe(dst vector.Vector[T], k int) {
	radius := s.radius
	if count := len(s.history.Fresh()); k >= count {
		radius, k = -radius, k-count
	}
	s.history.Perturb(dst, s.w, radius, k)
}

// follow sets dst to the next iterate.
func (s *gaussianStep[T]) follow(dst vector.Vector[T]) error {
	return s.descend(dst, s.history.Combine(dst, s.gamma))
}

func (s *gaussianStep[T]) Accept() {
	s.scheduledStep.Accept()
	s.history.Accept()
}

func (s *gaussianStep[T]) Rescale(factor float64) {
	s.scheduledStep.Rescale(factor)
	s.history.Forget()
}

func (s *gaussianStep[T]) Fields(c *checkpoint.Codec) {
	s.scheduledStep.Fields(c)
	s.history.Fields(c)
}
