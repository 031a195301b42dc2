package solvers

import (
	"math"
	"unsafe"

	"github.com/basinopt/basin/internal/kernel"
)

// isDouble reports whether T is float64.
func isDouble[T kernel.Float]() bool { return unsafe.Sizeof(T(0)) == 8 }

// largest is the largest finite T.
func largest[T kernel.Float]() float64 {
	if isDouble[T]() {
		return math.MaxFloat64
	}
	return math.MaxFloat32
}

// narrow converts a gradient's factor to T. The inverse of a vanishing gradient may not fit.
func narrow[T kernel.Float](factor float64) T { return T(min(factor, largest[T]())) }

// checkUpdate refuses an update of the given length if it could overflow a
// weight. One below half the spacing of the largest numbers cannot.
func checkUpdate[T kernel.Float](length float64) error {
	limit := math.MaxFloat32 / float64(1<<26)
	if isDouble[T]() {
		limit = math.MaxFloat64 / (1 << 55)
	}
	if length <= limit {
		return nil
	}
	return errUpdateNotFinite
}
