package solvers

import (
	"cmp"
	"math"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"github.com/basinopt/basin/solvers/internal/zeroth"
	"gorgonia.org/gorgonia"
)

// HiZOO is [MeZO] with a diagonal estimate h of the curvature, which starts at 1.
// With y₀ = loss(w) and y± = loss(w ± μu/√h), element by element,
//
//	h ← (1−α)h + α·|y₊ + y₋ − 2y₀|·h·u²/(2μ²)
//	g = (y₊ − y₋)/(2μ) · u/√h
//
// It takes the normalised step of [ZoVH], and costs three forward passes.
type HiZOO struct {
	// Loss is the cost, or the node of per-sample losses, whose mean is then used.
	Loss *gorgonia.Node
	// Steps is the number of steps you plan to take: the horizon of the schedules.
	Steps int
	// Rate and Radius (μ) have the meanings and the defaults of [ZoVH]'s, but Rate starts at 0.02·s.
	Rate, Radius Schedule
	// Smoothing is α, in (0, 1). The default is its authors' 1e-8.
	Smoothing float64
	// RawStep selects w ← w − Rate·g in place of the normalised step. Rate then has no default.
	RawStep bool
	// Clip limits the norm of g over all weights. The default is no limit.
	Clip float64
	// Lower and Upper bound the weights, as [ZerothOrder] describes. The default is no bound.
	Lower, Upper []float64
	// FillReads has each step fill the graph's Reads with their values at the weights.
	FillReads bool
	// Seed fixes the directions, Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	lossSolver[*HiZOO]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (h *HiZOO) Step(model []gorgonia.ValueGrad) error { return h.step(h, model) }

func (*HiZOO) name() string { return "HiZOO" }

func (*HiZOO) hostOnly() {}

func (*HiZOO) newStates() (single, double core.State[*HiZOO]) {
	return zeroth.OnGraph(new(hizooRule[float32])), zeroth.OnGraph(new(hizooRule[float64]))
}

func (h *HiZOO) job() zeroth.Job { return zeroth.NewJob(h.name(), h, new(hizooRule[float64])) }

type hizooRule[T vector.Float] struct {
	settings *HiZOO
	zeroth.Descent[T]
	// logH holds log h, because 1 + 1e-8 is 1 in float32.
	logH vector.Vector[T]

	next, noise, direction vector.Vector[T]
}

// maxLogCurvature keeps h and its root far inside float32.
const maxLogCurvature = 40

func (*hizooRule[T]) Options(h *HiZOO) zeroth.Options {
	return zeroth.Options{Loss: h.Loss, Seed: h.Seed, Threads: h.Threads, FillReads: h.FillReads, Lower: h.Lower, Upper: h.Upper}
}

func (r *hizooRule[T]) Plan(h *HiZOO, w *flat.Weights[T], seed uint64) (probes int, centre bool, err error) {
	r.settings = h
	o := zeroth.Schedules{Steps: h.Steps, Rate: h.Rate, Radius: h.Radius, Raw: h.RawStep, Clip: h.Clip, FirstRate: zeroth.RateAlone}
	if err := cmp.Or(check.Fraction("Smoothing", h.Smoothing), r.Begin(o, w)); err != nil {
		return 0, false, err
	}
	r.next, r.direction, r.noise = w.Vector(r.next), w.Vector(r.direction), w.Vector(r.noise)
	r.noise.Normal(random.Derive(seed, 0), 0)
	r.logH = w.Vector(r.logH)
	r.whiten(r.direction, r.logH)
	return 2, true, nil
}

// whiten sets dst to u/√h.
func (r *hizooRule[T]) whiten(dst, logH vector.Vector[T]) {
	dst.Scale(-0.5, logH)
	dst.Exp(dst)
	dst.Multiply(dst, r.noise)
}

func (r *hizooRule[T]) Probe(dst vector.Vector[T], k int) {
	r.Weights.Displace(dst, r.Radius*float64(1-2*k), r.direction)
}

func (r *hizooRule[T]) Propose(dst vector.Vector[T], centre float64, y []float64, _ zeroth.Samples) error {
	alpha := cmp.Or(r.settings.Smoothing, 1e-8)
	curve := math.Abs((y[0]-centre)+(y[1]-centre)) / (2 * r.Radius * r.Radius)
	next := r.next.Host()
	for i, u := range r.noise.Host() {
		next[i] = T(alpha * (curve*float64(u*u) - 1))
	}
	r.next.Log1p(r.next)
	for i, logH := range r.logH.Host() {
		next[i] = min(max(logH+next[i], -maxLogCurvature), maxLogCurvature)
	}
	r.whiten(dst, r.next)
	return r.Descend(dst, (y[0]-y[1])/(2*r.Radius))
}

func (r *hizooRule[T]) Accept() {
	r.Descent.Accept()
	r.logH, r.next = r.next, r.logH
}

func (r *hizooRule[T]) Fields(c *checkpoint.Codec) {
	r.Descent.Fields(c)
	checkpoint.Flat(c, &r.logH)
}
