package layerwise

import (
	"math"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/matrix"
)

// trainedStructure is a level of matrix.Structure that a random matrix does not reach.
const trainedStructure = 8

// Structured reports whether the rows or the columns of some matrix are correlated, as training leaves them.
func Structured[T kernel.Float](w *flat.Weights[T]) bool {
	for i := range w.Parts {
		if structured(&w.Parts[i]) {
			return true
		}
	}
	return false
}

func structured[T kernel.Float](p *flat.Part[T]) bool {
	shape, ok := shapeOf(p)
	return ok && matrix.Structure(p.Data, shape) > trainedStructure
}

// Depth is the number of matrices that do not start as constants. A bias never counts.
func Depth[T kernel.Float](w *flat.Weights[T]) (count int) {
	for i := range w.Parts {
		if _, ok := shapeOf(&w.Parts[i]); ok && Varies(w.Parts[i].Data) {
			count++
		}
	}
	return count
}

// StartingScales returns each weight's root mean square. A constant, such as a bias of 0 or 0.01,
// does not tell how large it will be, and gets at least the median of the others.
func StartingScales[T kernel.Float](w *flat.Weights[T]) []float64 {
	scales, typical := make([]float64, len(w.Parts)), w.Scale
	var varied []float64
	for i := range w.Parts {
		if scales[i] = RMS(w.Parts[i].Data); Varies(w.Parts[i].Data) {
			varied = append(varied, scales[i])
		}
	}
	if slices.Sort(varied); len(varied) > 0 {
		typical = varied[(len(varied)-1)/2]
	}
	for i := range w.Parts {
		if !Varies(w.Parts[i].Data) {
			scales[i] = max(scales[i], typical)
		}
	}
	return scales
}

// Varies reports whether x has unequal elements.
func Varies[T kernel.Float](x []T) bool {
	return slices.ContainsFunc(x, func(v T) bool { return v != x[0] })
}

// RMS is the root mean square.
func RMS[T kernel.Float](x []T) float64 { return math.Sqrt(kernel.SumSquares(x) / float64(len(x))) }

func shapeOf[T kernel.Float](p *flat.Part[T]) (matrix.Shape, bool) {
	return matrix.ShapeOf(p.Weight.Value().Shape())
}
