package solvers_test

import (
	"math"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
)

func times(n *gorgonia.Node, factor float64) *gorgonia.Node {
	return must(gorgonia.Mul(n, gorgonia.NewConstant(factor)))
}

// trainOn runs PowerHP on a function of the regression's losses.
func trainOn(t *testing.T, p *solvers.PowerHP, loss func(r *rig[float64]) *gorgonia.Node) *rig[float64] {
	r := regression[float64](t, unaided)
	p.Loss = loss(r)
	return r.train(p, p.Steps)
}

func TestPowerHPLooksThroughTheCost(t *testing.T) {
	want := trainOn(t, &solvers.PowerHP{Steps: 20}, func(r *rig[float64]) *gorgonia.Node { return r.losses }).values()
	for name, cost := range map[string]func(r *rig[float64]) *gorgonia.Node{
		"mean":   func(r *rig[float64]) *gorgonia.Node { return r.cost },
		"sum":    func(r *rig[float64]) *gorgonia.Node { return must(gorgonia.Sum(r.losses)) },
		"tiny":   func(r *rig[float64]) *gorgonia.Node { return times(r.cost, 1e-18) },
		"huge":   func(r *rig[float64]) *gorgonia.Node { return times(r.losses, 1e18) },
		"offset": func(r *rig[float64]) *gorgonia.Node { return must(gorgonia.Sub(r.cost, gorgonia.NewConstant(100.0))) },
		"negated": func(r *rig[float64]) *gorgonia.Node {
			return must(gorgonia.Neg(must(gorgonia.Mean(times(r.losses, -1)))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := &solvers.PowerHP{Steps: 20}
			near(t, trainOn(t, p, cost).values(), want, 1e-9)
			if got := p.Report().Samples; got != 8 {
				t.Errorf("found %d samples", got)
			}
		})
	}
	p := &solvers.PowerHP{Steps: 300}
	r := trainOn(t, p, func(r *rig[float64]) *gorgonia.Node { return must(gorgonia.Sqrt(r.cost)) })
	if p.Report().Samples != 1 || r.validate() > 1e-4 {
		t.Errorf("any other scalar: %+v, cost %v", p.Report(), r.validate())
	}
}

func TestPowerHPKeepsAPenalty(t *testing.T) {
	penalised := func(r *rig[float64]) *gorgonia.Node {
		return must(gorgonia.Add(r.cost, times(must(gorgonia.Sum(must(gorgonia.Square(r.weights[0])))), 100)))
	}
	p := &solvers.PowerHP{Steps: 500}
	if w := trainOn(t, p, penalised).values(); math.Abs(w[0]) > 0.05 || p.Report().Samples != 8 {
		t.Errorf("weights %v, %+v", w, p.Report())
	}
}

// offset adds to each loss an input, which unlike a constant cannot be told from the rest of the loss.
func offset(by float64) func(r *rig[float64]) *gorgonia.Node {
	return func(r *rig[float64]) *gorgonia.Node {
		return must(gorgonia.Add(r.losses, r.node("offset", slices.Repeat([]float64{by}, 8), 8, 1)))
	}
}

func TestPowerHPShiftOnlyRescales(t *testing.T) {
	run := func(by float64) []float64 {
		return trainOn(t, &solvers.PowerHP{Steps: 30, Probes: 3, Power: solvers.Constant(2)}, offset(by)).values()
	}
	for _, by := range []float64{-1e4, -15.05, -3, 14.95, 1e4} {
		near(t, run(by), run(0), 1e-8)
	}
}

func TestPowerHPOnNegativeAndHugeLosses(t *testing.T) {
	losses := map[string]func(r *rig[float64]) *gorgonia.Node{
		"far below zero": offset(-1e6),
		"far above zero": offset(1e6),
		"a reward": func(r *rig[float64]) *gorgonia.Node {
			return times(must(gorgonia.Exp(times(r.losses, -1))), -1)
		},
		"huge": func(r *rig[float64]) *gorgonia.Node { return times(r.losses, 1e6) },
	}
	for name, loss := range losses {
		for _, power := range []solvers.Schedule{nil, solvers.Linear(0.5, 1)} {
			limit := 1e-4
			if name == "huge" && power != nil {
				limit = 1 // only the best sample of a batch counts
			}
			if cost := trainOn(t, &solvers.PowerHP{Steps: 1000, Power: power}, loss).validate(); !(cost < limit) {
				t.Errorf("%s, default power %v: cost %v", name, power == nil, cost)
			}
		}
	}
	for _, by := range []float64{-1e6, 1e6} {
		raw := &solvers.PowerHP{Steps: 500, RawStep: true, Rate: solvers.Constant(0.1), Power: solvers.Constant(0.5)}
		if cost := trainOn(t, raw, offset(by)).validate(); !(cost < 1e-4) {
			t.Errorf("raw step, offset %v: cost %v", by, cost)
		}
	}
}

func TestPowerHPZeroCoefficientAddsZero(t *testing.T) {
	run := func(target float32) []float64 {
		r := regression[float32](t, unaided)
		r.load(0)
		r.y.Value().Data().([]float32)[0] = target
		succeed(t, r.step(&solvers.PowerHP{Loss: r.cost, Steps: 10, Power: solvers.Constant(1)}))
		return r.values()
	}
	sameBits(t, run(1e15), run(-100))
}

// fitted trains PowerHP on a linear model from zero, with targets that label makes of the true ones.
func fitted(t *testing.T, p solvers.PowerHP, loss func(r *rig[float64]) *gorgonia.Node, label func(row int, y float64) float64) *rig[float64] {
	r := newRig[float64](t, 32)
	p.Loss = loss(r)
	r.setValues(make([]float64, features+1))
	for step := range p.Steps {
		r.load(step)
		for row, y := range r.y.Value().(*tensor.Dense).Float64s() {
			r.y.Value().(*tensor.Dense).Float64s()[row] = label(row, y)
		}
		succeed(t, r.step(&p))
	}
	return r
}

func TestDefaultPowerHPOnLinearRegression(t *testing.T) {
	squared := func(r *rig[float64]) *gorgonia.Node { return r.fit(r.linear(r.x)).cost }
	for _, unit := range []float64{0.01, 1, 1000} {
		r := fitted(t, solvers.PowerHP{Steps: 1000}, squared, func(_ int, y float64) float64 { return unit * y })
		near(t, r.values(), []float64{unit, -unit / 2, unit / 4, unit / 2}, 0.01)
	}
	outliers := func(row int, y float64) float64 {
		if row < 3 {
			return y + 20 // least squares adds 1.875 to the bias
		}
		return y
	}
	near(t, fitted(t, solvers.PowerHP{Steps: 1000, Robust: true}, squared, outliers).values(), []float64{1, -0.5, 0.25, 0.5}, 0.05)
	near(t, fitted(t, solvers.PowerHP{Steps: 3000}, squared, outliers).values(), []float64{1, -0.5, 0.25, 2.375}, 0.1)
}

// A single large power learns to ignore a rare class.
func TestDefaultPowerHPKeepsARareClass(t *testing.T) {
	const threshold = 2.5 // about one row in twelve is above it
	var score *gorgonia.Node
	r := fitted(t, solvers.PowerHP{Steps: 2000}, func(r *rig[float64]) *gorgonia.Node {
		score = r.linear(r.x)
		return must(gorgonia.Softplus(must(gorgonia.Neg(must(gorgonia.HadamardProd(score, r.y))))))
	}, func(_ int, y float64) float64 { return math.Copysign(1, y-threshold) })
	scores, err := graph.NewObjective[float64](score, nil)
	succeed(t, err)
	var rare, found int
	for number := range 50 {
		r.load(-1 - number)
		got, err := scores.Losses(nil)
		succeed(t, err)
		for row, y := range r.y.Value().(*tensor.Dense).Float64s() {
			if y > threshold {
				rare++
				if got[row] > 0 {
					found++
				}
			}
		}
	}
	if found < rare*8/10 || rare == 0 {
		t.Errorf("found %d of %d rare rows", found, rare)
	}
}

func TestPowerHPHoldsPastItsHorizon(t *testing.T) {
	r := regression[float32](t, unaided)
	if cost := r.train(&solvers.PowerHP{Loss: r.cost, Steps: 200}, 2000).validate(); !(cost < 1e-6) {
		t.Errorf("cost %v", cost)
	}
}

func TestPowerHPKeepsATrainedStart(t *testing.T) {
	// A vector shows nothing of its training, so only the loss can tell.
	d := newDenseLayer[float64](30, 1, false)
	d.train(t, &solvers.Auto{Steps: 1000}, 0, 1000, 1, 0)
	trained, p := slices.Concat(d.w, d.b), &solvers.PowerHP{Steps: 10_000}
	for step := range 300 {
		near(t, d.train(t, p, step, step+1, 1, 0), trained, 0.02)
	}

	random := newDenseLayer[float64](30, 1, false)
	start, explorer := slices.Clone(random.w), &solvers.PowerHP{Steps: 10_000}
	if moved := random.train(t, explorer, 0, 1, 1, 0); slices.Equal(moved[:30], start) || !explorer.Exploring(1) || p.Exploring(1) {
		t.Errorf("exploring from a random start: %v; from a trained one: %v", explorer.Exploring(1), p.Exploring(1))
	}
}

func TestPowerHPRefusesFieldsThatClash(t *testing.T) {
	r := regression[float64](t, unaided)
	failWith(t, r.step(&solvers.PowerHP{Loss: r.cost, Robust: true, Power: solvers.Constant(1)}), "keep one")
	failWith(t, r.step(&solvers.PowerHP{Loss: r.cost, RateScale: 2, Base: &solvers.SGD{}}), "Base holds the rate")
}
