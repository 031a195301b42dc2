package random

import (
	"math"
	"slices"
	"testing"

	"github.com/basinopt/basin/internal/kernel"
)

func TestAnyCutGivesTheSameBits(t *testing.T) {
	t.Run("float32", testCuts[float32])
	t.Run("float64", testCuts[float64])
}

func testCuts[T kernel.Float](t *testing.T) {
	const seed, guard = 7, 99
	lengths := []int{383, 384, 385, 1000}
	for n := range 71 {
		lengths = append(lengths, n)
	}
	for _, base := range []uint64{0, 1<<34 - 40} { // the second crosses into the counter's upper word
		normals, uniforms := make([]float32, 1010), make([]float32, 1010)
		Normal(normals, seed, base)
		Uniform(uniforms, seed, base)
		for _, n := range lengths {
			for skip := range 6 {
				offset := base + uint64(skip)
				check := func(name string, f func(dst []T), want func(i int) T) {
					all := slices.Repeat([]T{guard}, n+101)
					f(all[1 : 1+n])
					for i, got := range all {
						if inside := i >= 1 && i <= n; inside && got != want(skip+i-1) || !inside && got != guard {
							t.Fatalf("%s of %d from %d: element %d is %v", name, n, offset, i-1, got)
						}
					}
				}
				check("Normal", func(dst []T) { Normal(dst, seed, offset) }, func(i int) T { return T(normals[i]) })
				check("Uniform", func(dst []T) { Uniform(dst, seed, offset) }, func(i int) T { return T(uniforms[i]) })
				check("Perturb", func(dst []T) { Perturb(dst, dst, 0.5, seed, offset) }, func(i int) T { return guard + T(normals[i])/2 })
			}
		}
	}
}

// Checkpoints hold seeds in place of noise, so the streams must be the same in every version and on every processor.
func TestStreamsArePinned(t *testing.T) {
	sum := Derive(Named(1, "pinned"), uint64(Index(1, 2, 1000)))
	for _, v := range slices.Concat(draw(Normal, 1, 0), draw(Uniform, 1, 0)) {
		sum = 31*mix(sum) + math.Float64bits(v)
	}
	if want := uint64(0x835d0b21d2e0e52a); sum != want {
		t.Errorf("the streams hash to %#x, want %#x", sum, want)
	}
}

const samples = 1 << 20

func draw(f func([]float64, uint64, uint64), seed, offset uint64) []float64 {
	z := make([]float64, samples)
	f(z, seed, offset)
	return z
}

// expectMean fails if the mean of n independent terms is over 4.5 standard errors from what theory gives.
func expectMean(t *testing.T, name string, n int, term func(i int) float64, mean, variance float64) {
	t.Helper()
	var sum float64
	for i := range n {
		sum += term(i)
	}
	if score := (sum/float64(n) - mean) / math.Sqrt(variance/float64(n)); !(math.Abs(score) < 4.5) {
		t.Errorf("%s: mean %v, want %v: %.1f standard errors off", name, sum/float64(n), mean, score)
	}
}

func TestNormalMoments(t *testing.T) {
	z := draw(Normal, 1, 0)
	expectMean(t, "mean", samples, func(i int) float64 { return z[i] }, 0, 1)
	expectMean(t, "variance", samples, func(i int) float64 { return z[i] * z[i] }, 1, 2)
	expectMean(t, "skewness", samples, func(i int) float64 { return z[i] * z[i] * z[i] }, 0, 15)
	expectMean(t, "kurtosis", samples, func(i int) float64 { return z[i] * z[i] * z[i] * z[i] }, 3, 96)
}

func TestNormalTails(t *testing.T) {
	rounds := 32
	if kernel.InstructionSet() == "portable" {
		rounds = 2
	}
	var counts [2][14]float64 // by sign and half standard deviation
	z := make([]float32, samples)
	for round := range rounds {
		Normal(z, 2, uint64(round)*samples)
		for _, v := range z {
			counts[math.Float32bits(v)>>31][int(2*math.Abs(float64(v)))]++
		}
	}
	for sign := range counts {
		for bin, count := range counts[sign] {
			want := float64(rounds*samples) * (math.Erfc(float64(bin)/2/math.Sqrt2) - math.Erfc(float64(bin+1)/2/math.Sqrt2)) / 2
			if math.Abs(count-want) > 4.5*math.Sqrt(want)+2 {
				t.Errorf("%v values of sign bit %d from %v, want %.1f", count, sign, float64(bin)/2, want)
			}
		}
	}
}

func TestNoCorrelation(t *testing.T) {
	const n = samples / 4
	z := draw(Normal, 3, 0)
	across := make([]float64, n+1) // the first element of neighbouring seeds
	for seed := range across[:n/8+1] {
		Normal(across[seed:seed+1], uint64(seed), 0)
	}
	u := draw(Uniform, 3, 0)
	expectMean(t, "uniform", n, func(i int) float64 { return (u[i] - 0.5) * (z[i]*z[i] - 1) }, 0, 2.0/12)
	for name, pair := range map[string][2][]float64{
		"lag 1": {z[:n], z[1:]}, "lag 2": {z[:n], z[2:]}, "lag 3": {z[:n], z[3:]}, "lag 4": {z[:n], z[4:]}, "lag 16": {z[:n], z[16:]},
		"next seed": {z[:n], draw(Normal, 4, 0)}, "derived seed": {z[:n], draw(Normal, Derive(3, 0), 0)},
		"far offset": {z[:n], draw(Normal, 3, 1<<34)}, "across seeds": {across[:n/8], across[1:]},
	} {
		x, y := pair[0], pair[1]
		expectMean(t, name, len(x), func(i int) float64 { return x[i] * y[i] }, 0, 1)
		expectMean(t, name+", squared", len(x), func(i int) float64 { return (x[i]*x[i] - 1) * (y[i]*y[i] - 1) }, 0, 4)
	}
}

func TestUniformAndIndex(t *testing.T) {
	const bins, n = 10, 100_000
	u := draw(Uniform, 5, 0)
	if slices.Min(u) < 0 || slices.Max(u) >= 1 {
		t.Error("a value is outside [0, 1)")
	}
	one := map[bool]float64{true: 1}
	for bin := range bins {
		expectMean(t, "Uniform", n, func(i int) float64 { return one[int(u[i]*bins) == bin] }, 0.1, 0.09)
		expectMean(t, "Index", n, func(i int) float64 { return one[Index(5, uint64(i), bins) == bin] }, 0.1, 0.09)
	}
}

func TestDerivedSeedsDiffer(t *testing.T) {
	var seeds []uint64
	for seed := range uint64(100) {
		seeds = append(seeds, seed)
		for label := range uint64(100) {
			seeds = append(seeds, Derive(seed, label))
		}
		for _, label := range []string{"", "a", "b", "ab", "ba", "a\x00"} {
			seeds = append(seeds, Named(seed, label))
		}
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(seeds))); len(distinct) != len(seeds) {
		t.Errorf("%d of %d seeds are distinct", len(distinct), len(seeds))
	}
}

func TestNoAllocations(t *testing.T) {
	x := make([]float32, 500)
	if n := testing.AllocsPerRun(10, func() {
		Normal(x, 1, 1)
		Uniform(x, 1, 1)
		Perturb(x, x, 1, 1, 1)
	}); n > 0 {
		t.Errorf("%v allocations a run", n)
	}
}
