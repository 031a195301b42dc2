package solvers

import (
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/evaluate"
)

// ProbeNoise is the noise of the k-th probe in a step of SLGH, or of PowerHP with a given Radius.
func ProbeNoise(seed uint64, step, k, dim int) []float64 {
	noise := make([]float64, dim)
	random.Normal(noise, random.Derive(evaluate.NoiseSeed(seed, step), uint64(k)), 0)
	return noise
}
