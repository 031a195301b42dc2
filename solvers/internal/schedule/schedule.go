// Package schedule evaluates the settings that change from step to step.
package schedule

import (
	"fmt"
	"math"
)

// At evaluates the schedule in the named field, or gives fallback if it is nil.
func At(s func(step, steps int) float64, field string, step, steps int, fallback float64) (float64, error) {
	if s == nil {
		return fallback, nil
	}
	x := s(step, steps)
	switch {
	case x >= 0 && x <= math.MaxFloat64:
		return x, nil
	case math.IsNaN(x) && steps <= 0 && !math.IsNaN(s(step, step+1)):
		return 0, fmt.Errorf("%s needs a horizon: set Steps, or use the schedule's Over method", field)
	case math.IsNaN(x):
		return 0, fmt.Errorf("%s is NaN at step %d; check the schedule's arguments (Geometric needs both ends above 0)", field, step)
	}
	return 0, fmt.Errorf("%s is %v at step %d; it must be finite and at least 0", field, x, step)
}

// Progress is the share of the horizon that has passed: r in the formulas.
func Progress(step, steps int) float64 {
	switch {
	case steps <= 0:
		return math.NaN()
	case step >= steps:
		return 1
	}
	return float64(step) / float64(steps)
}

// NeedSteps checks the horizon of a solver whose defaults depend on it.
func NeedSteps(steps int) error {
	if steps > 0 {
		return nil
	}
	return fmt.Errorf("the default schedules need Steps, the number of steps you plan to take; it is %d", steps)
}
