package vector

import (
	"math"

	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
)

// A RowStep moves rows of a table: w ← Shrink·w − Length·g. With a Length of 0 they stay as they are.
type RowStep struct {
	Width          int
	Shrink, Length float64
}

// MoveRows takes the step in the listed rows.
func (v Vector[T]) MoveRows(rows []int, g Vector[T], s RowStep) {
	if v.device != nil {
		v.moveRows(rows, g, Vector[T]{}, 0, s)
		return
	}
	for i := 0; i < len(rows) && s.Length != 0; i++ {
		w := v.data[rows[i]*s.Width:][:s.Width]
		kernel.Mix(w, T(s.Shrink), w, -T(s.Length), g.data[rows[i]*s.Width:])
	}
}

// AdaGradRows first adds each listed row's mean of (factor·g)² to its element of squares, and divides the
// row's Length by the root of that. It sets *size to those rows' squared norm, by the time the device's Wait returns.
func (v Vector[T]) AdaGradRows(size *float64, rows []int, g, squares Vector[T], factor float64, s RowStep) {
	if v.device != nil {
		v.moveRows(rows, g, squares, factor, s)
		v.device.fetch(one(size))
		return
	}
	kernel.Prefetch(squares.data, rows, 1)
	var sum float64
	for _, row := range rows {
		w, g := v.data[row*s.Width:][:s.Width], g.data[row*s.Width:][:s.Width]
		squares.data[row] += T(kernel.SumSquares(g) / float64(s.Width) * factor * factor)
		if squares.data[row] > 0 && s.Length != 0 {
			kernel.Mix(w, T(s.Shrink), w, -T(min(s.Length/math.Sqrt(float64(squares.data[row])), Largest[T]())), g)
		}
		sum += kernel.SumSquares(w)
	}
	*size = sum
}

// mostRows is the number whose bits go with one launch.
const mostRows = 1 << 20

// moveRows sends a bit for each row of the table, and not the list, so that every step makes the same launches.
func (v Vector[T]) moveRows(rows []int, g, squares Vector[T], factor float64, s RowStep) {
	const rowsInBlock = device.Threads / 32
	d, all := v.device, v.Len()/s.Width
	blocks := min((all+rowsInBlock-1)/rowsInBlock, mostParts)
	d.total(d.results[:1], blocks, func(parts uint64) {
		for first := 0; first < all; first += mostRows {
			count := min(mostRows, all-first)
			values := make([]uint64, 4+(count+63)/64)
			for i, x := range []float64{s.Shrink, s.Length, factor, Largest[T]()} {
				values[i] = math.Float64bits(x)
			}
			for ; len(rows) > 0 && rows[0] < first+count; rows = rows[1:] {
				values[4+(rows[0]-first)/64] |= 1 << (rows[0] % 64)
			}
			at, n := first*s.Width, count*s.Width
			d.queue.LaunchWith(d.kernels[rowsKernel], blocks, device.Bytes(values), parts, v.From(at).at(n), g.From(at).at(n),
				squares.From(min(first, squares.Len())).at(count), uint64(count), uint64(s.Width), word(first > 0))
		}
	})
}

// Largest is the largest finite T.
func Largest[T Float]() float64 {
	if device.SizeOf[T]() == 8 {
		return math.MaxFloat64
	}
	return math.MaxFloat32
}
