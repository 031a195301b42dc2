package solvers

import (
	"errors"
	"fmt"
	"math"
)

// ErrNotFinite is matched by the error of a Step that met a NaN or an infinity,
// or would have made one. Nothing has changed, so the caller may skip the batch.
var ErrNotFinite = errors.New("not finite (NaN or infinite)")

var (
	errLossNotFinite     = fmt.Errorf("the loss is %w; check the batch for bad values, or lower the rate", ErrNotFinite)
	errGradientNotFinite = fmt.Errorf("the gradient is %w; check the batch for bad values, or lower the rate", ErrNotFinite)
	errUpdateNotFinite   = fmt.Errorf("the update would be %w; lower Rate or set Clip", ErrNotFinite)
)

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// nonNegative checks a setting that must be finite and at least zero.
func nonNegative(field string, x float64) error {
	if x >= 0 && x <= math.MaxFloat64 {
		return nil
	}
	return badSetting(field, x, "finite and at least 0")
}

// fraction checks a setting that must lie in [0, 1).
func fraction(field string, x float64) error {
	if x >= 0 && x < 1 {
		return nil
	}
	return badSetting(field, x, "at least 0 and below 1")
}

func badSetting(field string, x float64, want string) error {
	return fmt.Errorf("%s is %v; it must be %s", field, x, want)
}
