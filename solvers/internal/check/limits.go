package check

import (
	"math"
	"unsafe"

	"github.com/basinopt/basin/solvers/internal/vector"
)

// IsDouble reports whether T is float64.
func IsDouble[T vector.Float]() bool { return unsafe.Sizeof(T(0)) == 8 }

// Narrow converts a gradient's factor to T. The inverse of a vanishing gradient may not fit.
func Narrow[T vector.Float](factor float64) T { return T(min(factor, vector.Largest[T]())) }

// Update refuses an update of the given length if it could overflow a
// weight. One below half the spacing of the largest numbers cannot.
func Update[T vector.Float](length float64) error {
	limit := math.MaxFloat32 / float64(1<<26)
	if IsDouble[T]() {
		limit = math.MaxFloat64 / (1 << 55)
	}
	if length <= limit {
		return nil
	}
	return ErrUpdateNotFinite
}

// Proposal refuses a next iterate that is not finite.
func Proposal[T vector.Float](w vector.Vector[T]) error {
	if w.Finite() {
		return nil
	}
	return ErrUpdateNotFinite
}
