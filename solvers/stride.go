package solvers

import (
	"cmp"
	"errors"

	"github.com/basinopt/basin/internal/kernel"
)

// stride is the radius and the step length of the zeroth-order methods that
// follow schedules: all but ZoDiag.
type stride[T kernel.Float] struct {
	normalizer
	trust float64 // shortens both near a NaN region, and recovers to 1; 0 before the first step

	o            *searchOptions
	w            *weights[T]
	rate, radius float64
	next         normalizer
}

const (
	// In units of the weights' scale: the default radius, and the default first rate with
	// and without the reuse of queries, which acts as momentum.
	relativeRadius = 0.01
	rateWithReuse  = 0.01
	rateAlone      = 0.02

	literalRadius = 0.1
)

func (s *stride[T]) begin(o *searchOptions, w *weights[T]) error {
	if o.rate == nil {
		if o.raw {
			return errors.New("the raw step (RawStep or Literal) has no default Rate; set one")
		}
		if err := needSteps(o.steps); err != nil {
			return err
		}
	}
	radius := relativeRadius * w.scale
	if o.literal {
		radius = literalRadius
	}
	left := 1 - progress(min(w.steps, o.steps-1), o.steps)
	rate, rateErr := o.rate.at("Rate", w.steps, o.steps, o.firstRate*w.scale*left)
	radius, radiusErr := o.radius.at("Radius", w.steps, o.steps, radius)
	if err := cmp.Or(rateErr, radiusErr, nonNegative("Clip", o.clip)); err != nil {
		return err
	}
	if radius == 0 {
		return badSetting("Radius", 0, "above 0")
	}
	trust := cmp.Or(s.trust, 1)
	s.o, s.w, s.rate, s.radius = o, w, rate*min(trust, 1), radius*trust
	return nil
}

// descend turns dst, which holds the method's direction over unit, into the next iterate.
func (s *stride[T]) descend(dst []T, unit float64) error {
	sumSquares := kernel.SumSquares(dst) * unit * unit
	if !finite(sumSquares) {
		return errUpdateNotFinite
	}
	factor, next, err := s.factor(sumSquares, s.w.dim, s.o.clip, !s.o.raw)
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

func (s *stride[T]) accept() { s.normalizer, s.trust = s.next, min(1, 1.3*cmp.Or(s.trust, 1)) }

func (s *stride[T]) rescale(factor float64) { s.trust = max(1e-12, factor*cmp.Or(s.trust, 1)) }

func (s *stride[T]) fields(c *codec) {
	s.normalizer.fields(c)
	c.float(&s.trust)
}
