package solvers

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/basinopt/basin/internal/kernel"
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
type scheduledStep[T kernel.Float] struct {
	normalizer normalizer
	trust      float64 // shortens both near a NaN region, and recovers to 1; 0 before the first step

	w            *weights[T]
	rate, radius float64
	clip         float64
	raw          bool
	next         normalizer
}

func (s *scheduledStep[T]) begin(o stepSettings, w *weights[T]) error {
	if o.rate == nil {
		if o.raw {
			return errors.New("the raw step (RawStep or Literal) has no default Rate; set one")
		}
		if err := needSteps(o.steps); err != nil {
			return err
		}
	}
	left := 1 - progress(min(w.steps, o.steps-1), o.steps)
	rate, rateErr := o.rate.at("Rate", w.steps, o.steps, o.firstRate*w.scale*left)
	radius, radiusErr := o.radius.at("Radius", w.steps, o.steps, cmp.Or(o.defaultRadius, relativeRadius*w.scale))
	if err := cmp.Or(rateErr, radiusErr, nonNegative("Clip", o.clip)); err != nil {
		return err
	}
	if radius == 0 {
		return badSetting("Radius", 0, "above 0")
	}
	trust := cmp.Or(s.trust, 1)
	s.w, s.rate, s.radius, s.clip, s.raw = w, rate*min(trust, 1), radius*trust, o.clip, o.raw
	return nil
}

// descend turns dst, which holds the method's direction over unit, into the next iterate.
func (s *scheduledStep[T]) descend(dst []T, unit float64) error {
	sumSquares := kernel.SumSquares(dst) * unit * unit
	if !finite(sumSquares) {
		return errUpdateNotFinite
	}
	factor, next, err := s.normalizer.factor(sumSquares, s.w.dim, s.clip, !s.raw)
	if s.next = next; err != nil {
		return err
	}
	if s.rate == 0 || sumSquares == 0 {
		s.w.gather(dst)
	} else {
		s.w.displace(dst, -s.rate*factor*unit, dst)
	}
	return nil
}

func (s *scheduledStep[T]) accept() { s.normalizer, s.trust = s.next, min(1, 1.3*cmp.Or(s.trust, 1)) }

func (s *scheduledStep[T]) rescale(factor float64) { s.trust = max(1e-12, factor*cmp.Or(s.trust, 1)) }

func (s *scheduledStep[T]) fields(c *codec) {
	s.normalizer.fields(c)
	c.float(&s.trust)
}

// gaussianStep is a scheduledStep along Σ γₖuₖ, for standard normal directions uₖ.
type gaussianStep[T kernel.Float] struct {
	scheduledStep[T]
	history history[T]
	gamma   []float64
}

// maxDirections bounds Queries times History.
const maxDirections = 1 << 16

func checkQueries(queries, history int) error {
	switch size := float64(queries) * float64(history); {
	case queries < 1:
		return badSetting("Queries", float64(queries), "at least 1")
	case history < 1:
		return badSetting("History", float64(history), "at least 1")
	case size > maxDirections:
		return badSetting("Queries times History", size, fmt.Sprint("at most ", maxDirections))
	}
	return nil
}

// draw makes the step's directions, and a γ of zero for each query in the history.
func (s *gaussianStep[T]) draw(count, history int, seed uint64) {
	s.history.draw(count, history, s.w.dim, s.radius, seed)
	s.gamma = zeros(s.gamma, len(s.history.queries()))
}

// probe is w + μuₖ for each of the step's directions, and after those w − μuₖ.
func (s *gaussianStep[T]) probe(dst []T, k int) {
	radius := s.radius
	if count := len(s.history.fresh()); k >= count {
		radius, k = -radius, k-count
	}
	s.history.perturb(dst, s.w, radius, k)
}

// follow sets dst to the next iterate.
func (s *gaussianStep[T]) follow(dst []T) error {
	return s.descend(dst, s.history.combine(dst, s.gamma))
}

func (s *gaussianStep[T]) accept() {
	s.scheduledStep.accept()
	s.history.accept()
}

func (s *gaussianStep[T]) rescale(factor float64) {
	s.scheduledStep.rescale(factor)
	s.history.forget()
}

func (s *gaussianStep[T]) fields(c *codec) {
	s.scheduledStep.fields(c)
	s.history.fields(c)
}
