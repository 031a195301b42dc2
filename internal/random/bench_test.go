package random

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/basinopt/basin/internal/kernel"
)

// BenchmarkNormal reports the time for one value, and how many times longer math/rand/v2 takes on its fastest source.
func BenchmarkNormal(b *testing.B) {
	for _, n := range []int{150, 4096} {
		b.Run(fmt.Sprint("float32/", n), func(b *testing.B) { benchNormal(b, make([]float32, n)) })
		b.Run(fmt.Sprint("float64/", n), func(b *testing.B) { benchNormal(b, make([]float64, n)) })
	}
}

func benchNormal[T kernel.Float](b *testing.B, z []T) {
	for i := range b.N {
		Normal(z, uint64(i), 0)
	}
	ours, r := b.Elapsed(), rand.New(rand.NewPCG(1, 2))
	for range b.N {
		for i := range z {
			z[i] = T(r.NormFloat64())
		}
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(ours)/float64(b.N*len(z)), "ns/value")
	b.ReportMetric(float64(b.Elapsed()-ours)/float64(ours), "x-math/rand")
}
