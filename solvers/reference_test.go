package solvers_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
)

// reference holds values from PyTorch for the losses ((aⱼ·w)² − yⱼ²)².
type reference struct {
	A     [][]float64
	Y, W0 []float64
	Runs  []struct {
		Solver  string
		Options struct {
			LR, Momentum float64
			Nesterov     bool
			Betas        [2]float64
			WeightDecay  float64 `json:"weight_decay"`
		}
		Rho     float64 `json:"sam_rho"`
		Weights [][]float64
	}
	PowerHP struct {
		Noise        [][]float64
		Power, Sigma float64
		Ascent       []float64 `json:"ascent_gradient"`
	}
}

func loadReference(t *testing.T) *reference {
	data, err := os.ReadFile("testdata/first_order.json")
	succeed(t, err)
	ref := new(reference)
	succeed(t, json.Unmarshal(data, ref))
	return ref
}

func (ref *reference) rig(t *testing.T, w []float64) *rig[float64] {
	r := newRig[float64](t, 1)
	a := r.node("a", slices.Concat(ref.A...), len(ref.Y), len(w))
	r.y = r.node("squares", floats.MulTo(make([]float64, len(ref.Y)), ref.Y, ref.Y), len(ref.Y))
	return r.fit(must(gorgonia.Square(must(gorgonia.Mul(a, r.weight("w", slices.Clone(w), len(w)))))))
}

// tilted is the mean of exp(−power·loss)·∇loss at w, by hand.
func (ref *reference) tilted(w []float64, power float64) []float64 {
	g := make([]float64, len(w))
	for j, a := range ref.A {
		z := floats.Dot(a, w)
		e := z*z - ref.Y[j]*ref.Y[j]
		floats.AddScaled(g, math.Exp(-power*e*e)*4*e*z/float64(len(ref.A)), a)
	}
	return g
}

func moved(w []float64, by float64, direction []float64) []float64 {
	return floats.AddScaledTo(make([]float64, len(w)), w, by, direction)
}

func TestTrajectoriesMatchPyTorch(t *testing.T) {
	ref := loadReference(t)
	for _, run := range ref.Runs {
		for _, l := range []loop{onTape, onDualTape, onMachine} {
			t.Run(fmt.Sprint(run.Solver, run.Options, run.Rho, l), func(t *testing.T) {
				r, o := ref.rig(t, ref.W0).in(l), run.Options
				rate := solvers.Constant(o.LR)
				s := map[string]gorgonia.Solver{
					"SGD":   &solvers.SGD{Rate: rate, Momentum: o.Momentum, Nesterov: o.Nesterov, WeightDecay: o.WeightDecay},
					"Adam":  &solvers.Adam{Rate: rate, Betas: o.Betas, WeightDecay: o.WeightDecay},
					"AdamW": &solvers.AdamW{Rate: rate, Betas: o.Betas, WeightDecay: o.WeightDecay},
				}[run.Solver]
				if run.Rho > 0 {
					s = &solvers.SAM{Loss: r.cost, Base: s}
				}
				for _, want := range run.Weights {
					succeed(t, r.step(s))
					near(t, r.values(), want, 1e-9)
				}
			})
		}
	}
}

// The reference fixes the noise, so each of its probes is a start with radius 0.
func TestPowerHPGradientMatchesPyTorch(t *testing.T) {
	ref := loadReference(t)
	p := ref.PowerHP
	got, twin := make([]float64, len(ref.W0)), make([]float64, len(ref.W0))
	for _, noise := range p.Noise {
		probe := moved(ref.W0, p.Sigma, noise)
		r := ref.rig(t, probe)
		succeed(t, r.step(&solvers.PowerHP{
			Loss: r.losses, RawStep: true, Rate: solvers.Constant(p.Power), Power: solvers.Constant(p.Power), Radius: solvers.Constant(0),
		}))
		floats.AddScaled(got, 1.0/3, moved(r.values(), -1, probe))
		floats.AddScaled(twin, -p.Power/3, ref.tilted(probe, p.Power))
	}
	near(t, got, p.Ascent, 1e-9)
	near(t, twin, p.Ascent, 1e-9)
}

// smoothed is the mean of tilted over a step's probes, and that of its product with their noise.
func (ref *reference) smoothed(w []float64, step, probes int, radius, power float64) (g []float64, slope float64) {
	g = make([]float64, len(w))
	for k := range probes {
		noise := solvers.ProbeNoise(7, step, k, len(w))
		term := ref.tilted(moved(w, radius, noise), power)
		floats.AddScaled(g, 1/float64(probes), term)
		slope += floats.Dot(term, noise) / float64(probes)
	}
	return g, slope
}

func TestPaperFormMatchesPlainTwin(t *testing.T) {
	const steps = 20
	ref := loadReference(t)
	for share, shares := range map[string]solvers.Schedule{"equal": nil, "rising": func(step, _ int) float64 { return float64(step + 1) }} {
		r, w, power := ref.rig(t, ref.W0), ref.W0, 0.1
		s, err := solvers.PowerHPPaper{
			Power: power, PowerGain: 0.4, Shares: shares, Radius: 0.3, RadiusDecay: 0.8, MinRadius: 0.01, Rate: 0.5, Gamma: 0.1,
		}.Solver(r.cost, steps)
		succeed(t, err)
		s.Probes, s.Seed = 3, 7
		for step := range steps {
			at := float64(step + 1)
			power += 0.4 * map[string]float64{"equal": 1.0 / steps, "rising": at / (steps * (steps + 1) / 2)}[share]
			g, _ := ref.smoothed(w, step, 3, 0.01+0.3*math.Pow(0.8, at), power)
			w = moved(w, -0.5*math.Pow(at, -0.6)*power, g)
			succeed(t, r.step(s))
			near(t, r.values(), w, 1e-9)
		}
		if got := s.Report(); got.Forward != 3*steps || got.Backward != 3*steps {
			t.Errorf("report %+v", got)
		}
	}
}

func TestClipAndNormalizeMatchPlainTwin(t *testing.T) {
	const clip = 1.5
	ref := loadReference(t)
	rate := solvers.Constant(0.02)
	for _, c := range []struct {
		radius, power float64
		make          func(loss *gorgonia.Node) gorgonia.Solver
	}{
		{0, 0, func(*gorgonia.Node) gorgonia.Solver { return &solvers.SGD{Rate: rate, Clip: clip, Normalize: true} }},
		{0.1, 0, func(loss *gorgonia.Node) gorgonia.Solver {
			return &solvers.SLGH{Loss: loss, Rate: rate, Radius: 0.1, Decay: 1, Probes: 2, Clip: clip, Normalize: true, Seed: 7}
		}},
		{0.1, 0.01, func(loss *gorgonia.Node) gorgonia.Solver {
			return &solvers.PowerHP{Loss: loss, Rate: rate, Radius: solvers.Constant(0.1), Power: solvers.Constant(0.01), Probes: 2, Clip: clip, Seed: 7}
		}},
	} {
		r, w, v, clipped := ref.rig(t, ref.W0).in(onMachine), ref.W0, 0.0, 0
		s := c.make(r.cost)
		for step := range 100 {
			g, _ := ref.smoothed(w, step, 2, c.radius, c.power)
			if norm := floats.Norm(g, 2); norm > clip {
				floats.Scale(clip/norm, g)
				clipped++
			}
			v = 0.999*v + 0.001*floats.Dot(g, g)/float64(len(g))
			w = moved(w, -0.02/math.Sqrt(v/(1-math.Pow(0.999, float64(step+1)))), g)
			succeed(t, r.step(s))
			near(t, r.values(), w, 1e-9)
		}
		if clipped == 0 || clipped == 100 {
			t.Errorf("%T: %d of 100 steps were clipped, which tests only one side", s, clipped)
		}
	}
}

func TestSLGHMatchesPlainTwin(t *testing.T) {
	ref := loadReference(t)
	for _, eta := range []float64{0, 0.005} {
		r, w, radius := ref.rig(t, ref.W0), ref.W0, 0.2
		s := &solvers.SLGH{Loss: r.losses, Radius: radius, Decay: 0.9, RadiusRate: eta, MinRadius: 0.03, Probes: 2, Seed: 7}
		for step := range 30 {
			g, slope := ref.smoothed(w, step, 2, radius, 0)
			w, radius = moved(w, -0.01, g), max(min(radius-eta*slope, 0.9*radius), 0.03)
			succeed(t, r.step(s))
			near(t, r.values(), w, 1e-9)
		}
	}
}
