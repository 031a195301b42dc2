package cpu

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// chooser binds the larger or the smaller of each pair.
func (p *executable[T]) chooser(v *ir.Value) func() {
	dst, left, right, larger := p.dense(v.Whole()), p.dense(v.Args[0]), p.dense(v.Args[1]), v.Op == ir.OpLarger
	return func() {
		out, y := dst(), right()
		for i, x := range left() {
			if larger {
				out[i] = max(x, y[i])
			} else {
				out[i] = min(x, y[i])
			}
		}
	}
}

// sparsemax projects each row onto the simplex.
func (p *executable[T]) sparsemax(v *ir.Value) func() {
	dst, src, n := p.dense(v.Whole()), p.dense(v.Args[0]), v.Args[0].Shape[1]
	return func() {
		for out, x := dst(), src(); len(x) > 0; out, x = out[n:], x[n:] {
			top := float64(slices.Max(x[:n]))
			cut := simplexThreshold(x[:n], top)
			for i, e := range x[:n] {
				out[i] = T(max(float64(e)-top-cut, 0))
			}
		}
	}
}

// simplexThreshold finds τ with Σ max(x − top − τ, 0) = 1. It is Michelot's
// iteration, which needs no sorting: τ rises until no further entry drops out.
func simplexThreshold[T kernel.Float](x []T, top float64) float64 {
	for cut, before := -1.0, len(x)+1; ; {
		sum, kept := 0.0, 0
		for _, e := range x {
			if d := float64(e) - top; d > cut {
				sum, kept = sum+d, kept+1
			}
		}
		if kept >= before {
			return cut
		}
		cut, before = (sum-1)/float64(kept), kept
	}
}
