package layerwise

import (
	"math"
	"slices"

	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/matrix"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// trainedStructure is a level of matrix.Structure that a random matrix does not reach.
const trainedStructure = 8

// Structured reports whether the rows or the columns of some matrix are correlated, as training leaves them.
func Structured[T vector.Float](w *flat.Weights[T]) bool {
	for i := range w.Parts {
		if structured(&w.Parts[i]) {
			return true
		}
	}
	return false
}

func structured[T vector.Float](p *flat.Part[T]) bool {
	shape, ok := shapeOf(p)
	return ok && matrix.Structure(p.Data.Elements(new([]T)), shape) > trainedStructure
}

// Depth is the number of matrices that do not start as constants. A bias never counts.
func Depth[T vector.Float](w *flat.Weights[T]) (count int) {
	for i := range w.Parts {
		if _, ok := shapeOf(&w.Parts[i]); ok && Varies(w.Parts[i].Data) {
			count++
		}
	}
	return count
}

// StartingScales returns each weight's root mean square. A constant, such as a bias of 0 or 0.01,
// does not tell how large it will be, and gets at least the median of the others.
func StartingScales[T vector.Float](w *flat.Weights[T]) []float64 {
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
func Varies[T vector.Float](x vector.Vector[T]) bool {
	host := x.Elements(new([]T))
	return slices.ContainsFunc(host, func(v T) bool { return v != host[0] })
}

// RMS is the root mean square.
func RMS[T vector.Float](x vector.Vector[T]) float64 {
	return math.Sqrt(x.SumSquares() / float64(x.Len()))
}

func shapeOf[T vector.Float](p *flat.Part[T]) (matrix.Shape, bool) {
	return matrix.ShapeOf(p.Weight.Value().Shape())
}
