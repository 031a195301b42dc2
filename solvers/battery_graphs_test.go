package solvers_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
)

// This half of the battery is about graphs with state or randomness, and Gorgonia's faults.

func TestBatteryProbesShareOneDraw(t *testing.T) {
	sources := map[string]func(*rig[float64]) *gorgonia.Node{
		"dropout": func(r *rig[float64]) *gorgonia.Node { return must(gorgonia.Dropout(r.x, 0.5)) },
		"random node": func(r *rig[float64]) *gorgonia.Node {
			return must(gorgonia.Add(gorgonia.GaussianRandomNode(r.g, gorgonia.Float64, 0, 0.1, 8, features), r.x))
		},
	}
	eachLossLoop(t, func(t *testing.T, w row, l loop) {
		for name, source := range sources {
			run := func() []float64 {
				var seen [][]float64
				r := newRig[float64](t, 8)
				r.fit(r.linear(spyOn(source(r), func(x []float64) error {
					seen = append(seen, slices.Clone(x))
					return nil
				}))).in(l)
				s := w.on(r.cost)
				var last []float64
				for range 3 {
					r.load(0)
					succeed(t, r.step(solverFunc(func(model []gorgonia.ValueGrad) error {
						seen = nil // the machine's own draw is its own affair
						return s.Step(model)
					})))
					for _, draw := range seen {
						sameBits(t, draw, seen[0])
					}
					if slices.Equal(seen[0], last) {
						t.Fatalf("%s: two steps had the same draw", name)
					}
					last = seen[0]
				}
				return r.values()
			}
			sameBits(t, run(), run())
		}
	})
}

// normalized has a BatchNorm whose input depends on the weights.
func normalized(t *testing.T, l loop) *rig[float64] {
	r := newRig[float64](t, 8)
	hidden := must(gorgonia.Mul(r.x, r.weight("mix", []float64{1, 0.2, 0, -0.1, 0.9, 0.3, 0, 0.4, 1.1}, features, features)))
	scale, shift := r.weight("scale", []float64{1, 1, 1}, 1, features), r.weight("shift", make([]float64, features), 1, features)
	out, _, _, _, err := gorgonia.BatchNorm(hidden, scale, shift, 0.1, 1e-5)
	succeed(t, err)
	return r.fit(r.linear(out)).in(l)
}

func (r *rig[T]) statistics() []float64 {
	all := graph.Statistics(r.g)
	return slices.Concat(all["batchnorm.0.running_mean"], all["batchnorm.0.running_var"])
}

func TestBatteryBatchNormMovesOnceAStep(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		r, twin := normalized(t, l), normalized(t, onTape)
		s := w.on(r.cost)
		for step := range 4 {
			twin.setValues(r.values())
			twin.train(solverFunc(func([]gorgonia.ValueGrad) error { return nil }), 1)
			r.train(s, 1).validate()
			near(t, r.statistics(), twin.statistics(), 1e-12)
			if step == 1 && (w.hasLoss() || l == onMachine) {
				r.load(r.batch)[0] = math.NaN()
				if err := r.step(s); !errors.Is(err, solvers.ErrNotFinite) {
					t.Fatal(err)
				}
				near(t, r.statistics(), twin.statistics(), 1e-12)
			}
		}
	})
}

func TestBatterySameBitsOnAnyCores(t *testing.T) {
	const batch, width = 128, 256
	eachRow(t, func(t *testing.T, w row) {
		run := func(cores int) []float64 {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
			r, rng := newRig[float32](t, batch), rand.New(rand.NewPCG(1, 2))
			x := r.x
			for i, shape := range [][]int{{features, width}, {width, width}, {width, 1}} {
				data := make([]float32, shape[0]*shape[1])
				for k := range data {
					data[k] = float32(rng.NormFloat64() / 16)
				}
				x = must(gorgonia.Mul(x, r.weight(string(rune('a'+i)), data, shape...)))
			}
			return r.fit(x).in(onMachine).train(w.on(r.cost), 2).values()
		}
		if !slices.Equal(run(1), run(3)) {
			t.Fatal("one core and three differ")
		}
	})
}

func TestBatterySeedMatters(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		if !w.hasLoss() {
			return
		}
		run := func(seed uint64) []float64 {
			r := newRig[float64](t, 8)
			s := w.on(r.fit(r.linear(must(gorgonia.Dropout(r.x, 0.25)))).cost)
			reflect.ValueOf(s).Elem().FieldByName("Seed").SetUint(seed)
			return r.train(s, 4).values()
		}
		if slices.Equal(run(1), run(2)) {
			t.Fatal("two seeds gave one result")
		}
	})
}

// Without dual values the two weights share a gradient, which a stock Step zeroes after the first.
func TestBatterySumOfWeights(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		run := func(l loop) []float64 {
			r := newRig[float64](t, 8)
			a, b := r.weight("a", []float64{0.1, 0.2, 0.3}, features, 1), r.weight("b", []float64{0.3, -0.1, 0.2}, features, 1)
			before := r.values(b)
			r.fit(must(gorgonia.Mul(r.x, must(gorgonia.Add(a, b))))).in(l).train(w.on(r.cost), 5)
			if slices.Equal(r.values(b), before) {
				t.Fatal("b did not move")
			}
			return r.values()
		}
		near(t, run(l), run(onMachine), 1e-12)
	})
}

// The gradient of a scalar added to the cost is Gorgonia's own constant 1, which a stock Step zeroes for good.
func TestBatteryScalarAddedToCost(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		want := solo(t, rows[0], onTape, 1)
		r := newRig[float64](t, 8)
		r.fit(r.linear(r.x))
		extra := r.weight("extra", []float64{0.5})
		r.cost = must(gorgonia.Add(r.cost, extra))
		r.in(l).train(w.on(r.cost), 5)
		if r.values(extra)[0] == 0.5 {
			t.Fatal("the scalar did not move")
		}
		sameBits(t, solo(t, rows[0], onTape, 1), want)
	})
}

func TestBatteryClearsAccumulatedGradients(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		r := regression[float64](t, onDualTape)
		r.train(w.on(r.cost), 2)
		for _, weight := range r.weights {
			grad, err := weight.Grad()
			succeed(t, err)
			if data := grad.Data(); data != 0.0 && !reflect.DeepEqual(data, make([]float64, features)) {
				t.Errorf("the gradient of %s is still %v", weight.Name(), grad)
			}
		}
	})
}

func TestBatteryInputOverwrittenByTape(t *testing.T) {
	eachLossLoop(t, func(t *testing.T, w row, l loop) {
		r := newRig[float64](t, 8)
		flat := must(gorgonia.Reshape(r.x, tensor.Shape{8 * features}))
		shifted := must(gorgonia.Add(flat, gorgonia.NewConstant(1.0)))
		r.fit(r.linear(must(gorgonia.Reshape(shifted, tensor.Shape{8, features})))).in(l)
		x := r.load(0)
		original := slices.Clone(x)
		if err := r.step(w.on(r.cost)); l == onTape || l == onDualTape {
			failWith(t, err, "graph.NewMachine")
		} else {
			succeed(t, err)
			sameBits(t, x, original)
		}
	})
}
