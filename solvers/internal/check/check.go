// Package check holds the solvers' errors, and the checks of settings and of overflow that raise them.
package check

import (
	"errors"
	"fmt"
	"math"
)

// ErrNotFinite is solvers.ErrNotFinite.
var ErrNotFinite = errors.New("not finite (NaN or infinite)")

// These match ErrNotFinite.
var (
	ErrLossNotFinite     = fmt.Errorf("the loss is %w; check the batch for bad values, or lower the rate", ErrNotFinite)
	ErrGradientNotFinite = fmt.Errorf("the gradient is %w; check the batch for bad values, or lower the rate", ErrNotFinite)
	ErrUpdateNotFinite   = fmt.Errorf("the update would be %w; lower Rate or set Clip", ErrNotFinite)
)

// Finite reports whether x is neither NaN nor infinite.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// NonNegative checks a setting that must be finite and at least zero.
func NonNegative(field string, x float64) error {
	if x >= 0 && x <= math.MaxFloat64 {
		return nil
	}
	return BadSetting(field, x, "finite and at least 0")
}

// Fraction checks a setting that must lie in [0, 1).
func Fraction(field string, x float64) error {
	if x >= 0 && x < 1 {
		return nil
	}
	return BadSetting(field, x, "at least 0 and below 1")
}

// BadSetting is the error for a field whose value x is not as wanted.
func BadSetting(field string, x float64, want string) error {
	return fmt.Errorf("%s is %v; it must be %s", field, x, want)
}
