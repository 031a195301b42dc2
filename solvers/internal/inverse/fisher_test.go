package inverse

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// plainFisher solves a system for each sample, as the formula has it.
func plainFisher(slopes *mat.Dense, lambda, factor float64) []float64 {
	probes, samples := slopes.Dims()
	sum := mat.NewVecDense(probes, nil)
	for j := range samples {
		system := mat.NewDense(probes, probes, nil)
		for k := range probes {
			system.Set(k, k, 1)
		}
		for other := range samples {
			if other != j {
				system.RankOne(system, 1/(lambda*float64(samples)), slopes.ColView(other), slopes.ColView(other))
			}
		}
		var x mat.VecDense
		if err := x.SolveVec(system, slopes.ColView(j)); err != nil {
			panic(err)
		}
		sum.AddScaledVec(sum, factor/float64(samples), &x)
	}
	return sum.RawVector().Data
}

func TestFisherFollowsItsFormula(t *testing.T) {
	const radius = 0.3
	rng := rand.New(rand.NewPCG(1, 2))
	for _, size := range [][2]int{{1, 4}, {3, 32}, {16, 5}} {
		var f Fisher
		var sum, weight, first float64
		// The slopes grow, so that the step shortens, and then fall below their first size.
		for step, steepness := range []float64{1, 1, 1, 1, 1, 3, 5, 5, 0.1} {
			slopes := mat.NewDense(size[0], size[1], nil)
			slopes.Apply(func(int, int, float64) float64 { return steepness * (1 + rng.NormFloat64()) }, slopes)
			trace := math.Pow(mat.Norm(slopes, 2), 2) / float64(size[1])
			tau := trace
			if step > 0 {
				tau = sum / weight
			}
			if step < 5 {
				first = tau
			}
			sum, weight = 0.95*sum+0.05*trace, 0.95*weight+0.05
			want, got := plainFisher(slopes, tau/10, radius*min(1, first/tau)), make([]float64, size[0])
			slopes.Scale(radius, slopes)
			f.Precondition(got, slopes.RawMatrix().Data, radius)
			f.Accept()
			if !floats.EqualApprox(got, want, 1e-10) {
				t.Fatalf("%v, step %d: got %v, want %v", size, step, got, want)
			}
		}
	}
}

// At the minimum of a loss with rare steep samples, the steps must cancel as the slopes do.
func TestFisherKeepsTheMinimum(t *testing.T) {
	const samples, rare, steps = 8, 0.05, 20_000
	rng := rand.New(rand.NewPCG(3, 4))
	var f Fisher
	var sum, size float64
	for range steps {
		slopes, mean := make([]float64, samples), make([]float64, 1)
		for j := range slopes {
			if slopes[j] = rare; rng.Float64() < rare {
				slopes[j]--
			}
		}
		f.Precondition(mean, slopes, 1)
		f.Accept()
		sum, size = sum+mean[0], size+math.Abs(mean[0])
	}
	if math.Abs(sum) > 0.03*size {
		t.Errorf("%.0f%% of the steps' length went one way", 100*sum/size)
	}
}

func TestFisherPassesOverAPlateauAndAWildBatch(t *testing.T) {
	var f Fisher
	step := func(size float64) float64 {
		mean := []float64{math.NaN(), math.NaN()}
		f.Precondition(mean, []float64{size, 2 * size, -size, -2 * size}, 1)
		f.Accept()
		return mean[0]
	}
	if flat := step(0); flat != 0 {
		t.Errorf("a plateau gives %v", flat)
	}
	var usual float64
	for range 50 {
		usual = step(1)
	}
	if wild, after := step(1e12), step(1); !(wild > 0) || math.IsInf(wild, 0) || !(after > usual/4) {
		t.Errorf("the usual step is %v, a wild one %v, and the next %v", usual, wild, after)
	}
}
