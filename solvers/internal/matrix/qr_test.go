package matrix

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestOrthonormalRowsSpanTheGivenOnes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{2, 5, panelRows, panelRows + 1, 3*panelRows + 7} {
		for _, rank := range []int{0, 1, n / 2, n} {
			a := make([]float64, n*n)
			for i := range n * rank {
				a[i] = rng.NormFloat64()
			}
			copy(a[n*rank:], a[:n]) // one dependent row, and then zeros
			o, q := newOrthonormalizer[float64](n), mat.NewDense(n, n, nil)
			o.run(q.RawMatrix().Data, slices.Clone(a), make([]float64, o.scratch()))
			var gram, triangle mat.Dense
			gram.Mul(q, q.T())
			triangle.Mul(mat.NewDense(n, n, a), q.T())
			lower := mat.NewTriDense(n, mat.Lower, triangle.RawMatrix().Data)
			if !mat.EqualApprox(&gram, mat.NewDiagDense(n, slices.Repeat([]float64{1}, n)), 1e-12) || !mat.EqualApprox(&triangle, lower, 1e-12) {
				t.Errorf("%d rows of rank %d", n, rank)
			}
		}
	}
}

func BenchmarkOrthonormalize(b *testing.B) {
	for _, n := range []int{64, 256} {
		a := make([]float64, n*n)
		for i := range a {
			a[i] = rand.NormFloat64()
		}
		o, q, work := newOrthonormalizer[float64](n), make([]float64, n*n), make([]float64, n*n)
		scratch := make([]float64, o.scratch())
		b.Run(fmt.Sprint("basin/", n), func(b *testing.B) {
			for b.Loop() {
				copy(work, a)
				o.run(q, work, scratch)
			}
		})
		b.Run(fmt.Sprint("gonum/", n), func(b *testing.B) {
			var qr mat.QR
			for b.Loop() {
				qr.Factorize(mat.NewDense(n, n, a))
				qr.QTo(mat.NewDense(n, n, q))
			}
		})
	}
}
