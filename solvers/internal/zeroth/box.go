package zeroth

import (
	"fmt"
	"math"

	"github.com/basinopt/basin/solvers/internal/vector"
)

// Box holds the bounds of a zeroth-order solver. Each side is empty, one number
// for all weights, or one for each.
type Box[T vector.Float] struct{ Lower, Upper []float64 }

func (b *Box[T]) set(lower, upper []float64, dim int) error {
	if n := len(lower); n > 1 && n != dim {
		return fmt.Errorf("the field Lower has %d bounds; give one, or one for each of the %d weights", n, dim)
	}
	if n := len(upper); n > 1 && n != dim {
		return fmt.Errorf("the field Upper has %d bounds; give one, or one for each of the %d weights", n, dim)
	}
	b.Lower, b.Upper = lower, upper
	for i := range max(len(lower), len(upper)) {
		low, high := b.At(i)
		if !(inward[T](low, 1) <= inward[T](high, -1)) || low > vector.Largest[T]() || high < -vector.Largest[T]() {
			return fmt.Errorf("no value lies between Lower (%v) and Upper (%v) at index %d", low, high, i)
		}
	}
	return nil
}

// At returns the bounds of the i-th weight.
func (b *Box[T]) At(i int) (low, high float64) {
	low, high = math.Inf(-1), math.Inf(1)
	if len(b.Lower) > 0 {
		low = b.Lower[min(i, len(b.Lower)-1)]
	}
	if len(b.Upper) > 0 {
		high = b.Upper[min(i, len(b.Upper)-1)]
	}
	return low, high
}

// clamp moves x to the nearest point of the box.
func (b *Box[T]) clamp(point vector.Vector[T]) {
	if len(b.Lower)+len(b.Upper) == 0 {
		return
	}
	x := point.Elements(new([]T))
	for i, v := range x {
		if low, high := b.At(i); float64(v) < low {
			x[i] = inward[T](low, 1)
		} else if float64(v) > high {
			x[i] = inward[T](high, -1)
		}
	}
	point.Write(x)
}

// inward rounds a bound to T, up if sign is 1 and down if it is −1, so that
// float32 weights stay inside it.
func inward[T vector.Float](bound, sign float64) T {
	rounded := T(bound)
	if (float64(rounded)-bound)*sign < 0 {
		return T(math.Nextafter32(float32(rounded), float32(sign*math.Inf(1))))
	}
	return rounded
}
