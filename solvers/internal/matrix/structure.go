package matrix

import (
	"math"

	"github.com/basinopt/basin/internal/kernel"
)

// Structure is how far the lines of x on its shorter side are from independent, in standard deviations:
// about 0 for a random matrix, less for an orthogonal one, and far more for one that has been trained.
// It looks at no more than 64 lines of 1,024 elements, and gives 0 if there are too few to tell.
func Structure[T kernel.Float](x []T, s Shape) float64 {
	count, length, at := s.Rows, s.Cols, kernel.Strides{Row: s.Cols, Col: 1}
	if count > length {
		count, length, at = length, count, kernel.Strides{Row: 1, Col: s.Cols}
	}
	length = min(length, 1024)
	var lines [][]float64
	for i := range min(count, 64) {
		line, mean := make([]float64, length), 0.0
		for j := range line {
			// From the first element, so that a constant line is exactly zero.
			line[j] = float64(x[i*at.Row+j*at.Col]) - float64(x[i*at.Row])
			mean += line[j] / float64(length)
		}
		for j := range line {
			line[j] -= mean
		}
		if squares := kernel.SumSquares(line); squares > 0 {
			kernel.Scale(line, 1/math.Sqrt(squares), line)
			lines = append(lines, line)
		}
	}
	if len(lines) < 4 {
		return 0
	}
	// Between independent lines, (length − 1)·correlation² is near χ² with one degree of freedom.
	var sum, pairs float64
	for i, a := range lines {
		for _, b := range lines[:i] {
			correlation := kernel.Dot(a, b)
			sum, pairs = sum+float64(length-1)*correlation*correlation, pairs+1
		}
	}
	return (sum - pairs) / math.Sqrt(2*pairs)
}
