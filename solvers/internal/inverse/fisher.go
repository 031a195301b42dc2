package inverse

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"

	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/scaling"
)

const (
	damping    = 0.1  // λ over τ
	memory     = 0.95 // of τ
	firstSteps = 5    // whose τ is τ₀
	// maxGrowth bounds how much a step shortens, so that a run that starts on a plateau can leave it.
	maxGrowth = 10
	// maxJump bounds a batch's trace over τ, so that one wild batch does not slow the steps after it.
	maxJump = 100
)

// Fisher takes the natural gradient within the span of a step's probes. Let dⱼ hold the slopes of the
// j-th sample's loss along them. The empirical Fisher matrix there is F = Σ dⱼdⱼᵀ/J, and the result is
//
//	min(1, τ₀/τ) · Σ (I + F₋ⱼ/λ)⁻¹dⱼ/J
//
// where τ is the running mean of F's trace, τ₀ is its first value and λ = τ/10. F₋ⱼ leaves the j-th sample out, and τ
// this step. A sample that damped itself would count for less the steeper it is, and the loss would have another minimum.
type Fisher struct {
	kept, next    traces
	gram, weights []float64
}

type traces struct {
	running scaling.Average // τ
	first   float64         // τ₀
	steps   int             // in which the losses differed
}

// Precondition takes the differences of each probe's losses from their baseline, row by row, and overwrites them.
// It sets mean to what should stand for each row's mean.
func (f *Fisher) Precondition(mean, differences []float64, radius float64) {
	samples := len(differences) / len(mean)
	unit := radius * radius * float64(samples) // F = DDᵀ/unit
	trace := floats.Dot(differences, differences) / unit
	if f.next = f.kept; trace == 0 {
		clear(mean)
		return
	}
	tau := trace
	if f.kept.steps > 0 {
		tau = f.kept.running.Value()
	}
	f.next.running = f.kept.running.With(min(trace, maxJump*tau), memory)
	if f.next.steps++; f.next.steps <= firstSteps {
		f.next.first = tau
	}
	growth := max(1, math.Sqrt(tau/f.next.first))
	// The floor keeps each leverage measurably below 1.
	scale := math.Sqrt(unit * max(damping*tau, 1e-8*trace))
	floats.Scale(1/scale, differences)
	f.solve(mean, blas64.General{Rows: len(mean), Cols: samples, Stride: samples, Data: differences})
	floats.Scale(scale/(float64(samples)*growth*min(growth, maxGrowth)), mean)
}

// solve sets x to Σ (I + DDᵀ − dⱼdⱼᵀ)⁻¹dⱼ over the columns of D, which it overwrites.
// By Sherman and Morrison, a term is (I + DDᵀ)⁻¹dⱼ/(1 − hⱼ), with the leverage hⱼ = dⱼᵀ(I + DDᵀ)⁻¹dⱼ.
func (f *Fisher) solve(x []float64, d blas64.General) {
	n := d.Rows
	f.gram, f.weights = slices.Grow(f.gram[:0], n*n)[:n*n], slices.Grow(f.weights[:0], d.Cols)[:d.Cols]
	system := blas64.Symmetric{Uplo: blas.Lower, N: n, Stride: n, Data: f.gram}
	blas64.Syrk(blas.NoTrans, 1, d, 0, system)
	for k := range n {
		f.gram[k*n+k]++
	}
	factor, _ := lapack64.Potrf(system) // it fails only on numbers that are not finite, which then reach x
	blas64.Trsm(blas.Left, blas.NoTrans, 1, factor, d)
	for j := range f.weights {
		z := blas64.Vector{N: n, Inc: d.Stride, Data: d.Data[j:]}
		f.weights[j] = 1 / (1 - blas64.Dot(z, z))
	}
	blas64.Gemv(blas.NoTrans, 1, d, column(f.weights), 0, column(x))
	blas64.Trsv(blas.Trans, factor, column(x))
}

func column(x []float64) blas64.Vector { return blas64.Vector{N: len(x), Inc: 1, Data: x} }

// Accept keeps what the last call of Precondition learnt.
func (f *Fisher) Accept() { f.kept = f.next }

// Fields lists what a checkpoint holds.
func (f *Fisher) Fields(c *checkpoint.Codec) {
	if c.Section("fisher", f.kept.steps > 0) {
		f.kept.running.Fields(c)
		c.Float(&f.kept.first)
		c.Int(&f.kept.steps)
		f.next = f.kept
	}
}
