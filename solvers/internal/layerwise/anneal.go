package layerwise

import (
	"math"
	"slices"

	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
)

const (
	watched       = 256 // elements of a weight
	lookMemory    = 16  // looks behind each mean
	firstVerdict  = 128 // steps
	annealingRate = 0.05
)

// An annealer lowers a weight's rate while its steps only undo each other, and raises it again when they
// lead somewhere. A schedule alone leaves noise in proportion to the start, however small the targets are.
type annealer[T vector.Float] struct {
	gain         float64 // at most 1
	next         int     // the age of the next look
	centre, last []T
	// Running means of the squared distances from the centre, and from the last look.
	spread, stride float64
}

// watch looks at a sample of the weight now and then, at ever longer intervals, and returns the factor of its rate.
func (a *annealer[T]) watch(w []T, age int, confinedBelow float64) float64 {
	if age < a.next {
		return a.gain
	}
	a.next = age + max(8, age/64)
	if len(a.last) == 0 {
		a.centre, a.last = slices.Clone(w), slices.Clone(w)
	}
	var spread, stride float64
	for k, x := range w {
		a.centre[k] += (x - a.centre[k]) / lookMemory
		away, moved := float64(x-a.centre[k]), float64(x-a.last[k])
		spread, stride, a.last[k] = spread+away*away, stride+moved*moved, x
	}
	a.spread += (spread - a.spread) / lookMemory
	a.stride += (stride - a.stride) / lookMemory
	if a.stride > 0 && age > firstVerdict {
		a.gain = min(1, a.gain*math.Pow(a.spread/a.stride/confinedBelow, annealingRate))
	}
	return a.gain
}

func (a *annealer[T]) fields(c *checkpoint.Codec) {
	c.Float(&a.gain)
	c.Int(&a.next)
	checkpoint.Numbers(c, &a.centre)
	checkpoint.Numbers(c, &a.last)
	c.Float(&a.spread)
	c.Float(&a.stride)
}

// sample returns the elements that are watched, which are evenly spaced, in buffer's memory if there is room.
// On a GPU they arrive with its next Wait.
func sample[T vector.Float](w vector.Vector[T], buffer []T) []T {
	x := flat.Resize(buffer, min(w.Len(), watched))
	w.SampleTo(x, w.Len(), len(x))
	return x
}

// isSample reports whether x is empty, or as long as a sample of so many elements.
func isSample[T vector.Float](x []T, elements int) bool {
	return len(x) == 0 || len(x) == min(elements, watched)
}
