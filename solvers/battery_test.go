package solvers_test

import (
	"errors"
	"math"
	"slices"
	"sync"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
)

// A row puts one solver through the battery.
type row struct {
	name string
	// make returns a new solver with Seed 1. A nil rate means the default.
	make       func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver
	needsSteps bool // with the default rate
	noRate     bool
}

var rows = []row{
	{name: "SGD", make: func(_ *gorgonia.Node, _ int, rate solvers.Schedule) solver { return &solvers.SGD{Rate: rate} }},
	{name: "SGD-Nesterov", make: func(_ *gorgonia.Node, _ int, rate solvers.Schedule) solver {
		return &solvers.SGD{Rate: rate, Momentum: 0.9, Nesterov: true, WeightDecay: 0.01, Clip: 2}
	}},
	{name: "SGD-normalized", needsSteps: true, make: func(_ *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		return &solvers.SGD{Rate: rate, Steps: steps, Normalize: true}
	}},
	{name: "SGD-relative", make: func(_ *gorgonia.Node, _ int, rate solvers.Schedule) solver {
		return &solvers.SGD{Rate: rate, RelativeClip: 0.5, WeightDecaySchedule: solvers.Constant(0.1).Until(0.7).Over(10)}
	}},
	{name: "Adam", make: func(_ *gorgonia.Node, _ int, rate solvers.Schedule) solver { return &solvers.Adam{Rate: rate} }},
	{name: "AdamW", make: func(_ *gorgonia.Node, _ int, rate solvers.Schedule) solver { return &solvers.AdamW{Rate: rate} }},
	{name: "Lion", make: func(_ *gorgonia.Node, _ int, rate solvers.Schedule) solver {
		if rate == nil {
			rate = solvers.Constant(0.002)
		}
		return &solvers.Lion{Rate: rate}
	}},
	{name: "Muon", make: func(_ *gorgonia.Node, _ int, rate solvers.Schedule) solver { return &solvers.Muon{Rate: rate} }},
	{name: "ScheduleFree", make: func(_ *gorgonia.Node, _ int, rate solvers.Schedule) solver { return &solvers.ScheduleFree{Rate: rate} }},
	{name: "SOAP", make: func(_ *gorgonia.Node, _ int, rate solvers.Schedule) solver { return &solvers.SOAP{Rate: rate} }},
	{name: "SparseAdam", make: func(_ *gorgonia.Node, _ int, rate solvers.Schedule) solver { return &solvers.SparseAdam{Rate: rate} }},
	{name: "Auto", noRate: true, make: func(_ *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		if rate != nil {
			return &solvers.Auto{Steps: steps, RateScale: rate(0, steps)}
		}
		return &solvers.Auto{Steps: steps}
	}},
	{name: "SAM-Auto", noRate: true, make: func(loss *gorgonia.Node, _ int, _ solvers.Schedule) solver {
		return &solvers.SAM{Loss: loss, Base: &solvers.Auto{Clip: 2}, Seed: 1}
	}},
	{name: "PowerHP-robust", make: func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		return &solvers.PowerHP{Loss: loss, Steps: steps, Rate: rate, Robust: true, RateScale: 0.5, Seed: 1}
	}},
	{name: "PowerHP-AdamW", make: func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		return &solvers.PowerHP{Loss: loss, Steps: steps, Base: &solvers.AdamW{Rate: rate}, Seed: 1}
	}},
	{name: "SAM", make: func(loss *gorgonia.Node, _ int, rate solvers.Schedule) solver {
		if rate == nil {
			return &solvers.SAM{Loss: loss, Seed: 1}
		}
		return &solvers.SAM{Loss: loss, Base: &solvers.SGD{Rate: rate}, Seed: 1}
	}},
	{name: "SAM-Adam", make: func(loss *gorgonia.Node, _ int, rate solvers.Schedule) solver {
		return &solvers.SAM{Loss: loss, Base: &solvers.Adam{Rate: rate}, Seed: 1}
	}},
	{name: "SLGHr", needsSteps: true, make: func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		return &solvers.SLGH{Loss: loss, Steps: steps, Rate: rate, Seed: 1}
	}},
	{name: "SLGHd", needsSteps: true, make: func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		return &solvers.SLGH{Loss: loss, Steps: steps, Rate: rate, Decay: 0.99, RadiusRate: 0.01, Probes: 2, Normalize: true, Seed: 1}
	}},
	{name: "PowerHP", make: func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		return &solvers.PowerHP{Loss: loss, Steps: steps, Rate: rate, Seed: 1}
	}},
	{name: "PowerHP-network", make: func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		return &solvers.PowerHP{Loss: loss, Steps: steps, Rate: rate, Clip: 2, Seed: 1}
	}},
	{name: "PowerHP-search", make: func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		return &solvers.PowerHP{Loss: loss, Steps: steps, Rate: rate, Probes: 2, Seed: 1}
	}},
	{name: "PowerHP-raw", needsSteps: true, make: func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		if rate == nil {
			rate = solvers.Constant(0.05)
		}
		return &solvers.PowerHP{Loss: loss, Steps: steps, Rate: rate, RawStep: true, Probes: 3,
			Power: solvers.Linear(0.1, 0.5), Radius: solvers.Geometric(0.1, 0.001), Seed: 1}
	}},
}

const horizon = 100

func (w row) on(loss *gorgonia.Node) solver { return w.make(loss, horizon, nil) }

func (w row) hasLoss() bool {
	_, ok := w.on(nil).(reporter)
	return ok
}

// batteryDevice is set while TestBatteryOnGPU runs.
var batteryDevice *graph.Device

func eachRow(t *testing.T, test func(*testing.T, row)) {
	for _, w := range rows {
		t.Run(w.name, func(t *testing.T) {
			if batteryDevice != nil {
				w = w.placed(t, solver.On, batteryDevice)
			}
			test(t, w)
		})
	}
}

// eachLoop runs a case for every solver in every loop that it works in.
func eachLoop(t *testing.T, test func(*testing.T, row, loop)) {
	eachRow(t, func(t *testing.T, w row) {
		for _, l := range []loop{onTape, onDualTape, onMachine, unaided} {
			if (l != unaided || w.hasLoss()) && (batteryDevice == nil || l == onMachine) { // the loops differ only on the host
				t.Run(string(l), func(t *testing.T) { test(t, w, l) })
			}
		}
	})
}

// eachLossLoop is eachLoop for the solvers that have a Loss.
func eachLossLoop(t *testing.T, test func(*testing.T, row, loop)) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		if w.hasLoss() {
			test(t, w, l)
		}
	})
}

// solo is the result of undisturbed steps.
func solo(t *testing.T, w row, l loop, steps int) []float64 {
	r := regression[float64](t, l)
	return r.train(w.on(r.cost), steps).values()
}

func learns[T graph.Float](t *testing.T, w row, r *rig[T]) {
	t.Helper()
	const steps = 600
	before := r.validate()
	if after := r.train(w.make(r.cost, steps, nil), steps).validate(); !(after < before/2) {
		t.Fatalf("the cost went from %v to %v", before, after)
	}
}

func TestBatteryLearns(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		learns(t, w, regression[float32](t, onMachine))
		learns(t, w, regression[float64](t, onMachine))
	})
}

func TestBatteryLearnsFromZero(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		r := regression[float32](t, onMachine)
		r.setValues(make([]float64, features+1))
		learns(t, w, r)
	})
}

func TestBatteryLoopsAgree(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		near(t, solo(t, w, l, 10), solo(t, w, onMachine, 10), 1e-12)
		got, want := regression[float32](t, l), regression[float32](t, onMachine)
		near(t, got.train(w.on(got.cost), 10).values(), want.train(w.on(want.cost), 10).values(), 1e-5)
	})
}

func TestBatteryBadBatchChangesNothing(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		r := regression[float64](t, l)
		s := w.on(r.cost)
		for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e300} {
			weights, state := r.values(), saved(t, s)
			r.load(r.batch)[4] = bad
			if err := r.step(s); !errors.Is(err, solvers.ErrNotFinite) {
				t.Fatalf("a feature of %v gave error %v", bad, err)
			}
			sameBits(t, r.values(), weights)
			if saved(t, s) != state {
				t.Fatal("the solver's state changed")
			}
			r.train(s, 3)
		}
		sameBits(t, r.values(), solo(t, w, l, 12))
	})
}

// The loss √|y·w·x| is finite at y = 0, and its gradient is not.
func TestBatteryBadGradientIsNeverSilent(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		r := newRig[float64](t, 8)
		product := must(gorgonia.Mul(r.x, r.weight("w", []float64{0.31, 0.47, -0.23}, features, 1)))
		r.fit(must(gorgonia.Sqrt(must(gorgonia.Abs(must(gorgonia.HadamardProd(product, r.y))))))).in(l)
		s := w.on(r.cost)
		before, state := r.train(s, 2).values(), saved(t, s)
		r.load(2)
		r.y.Value().Data().([]float64)[0] = 0
		err := r.step(s)
		if report, ok := s.(reporter); ok && report.Report().Backward == 0 {
			succeed(t, err)
			return
		}
		if !errors.Is(err, solvers.ErrNotFinite) || saved(t, s) != state {
			t.Fatalf("got error %v and weights %v", err, r.values())
		}
		sameBits(t, r.values(), before)
		r.train(s, 1)
	})
}

func TestBatteryFailureAtAnyEvaluation(t *testing.T) {
	broken := errors.New("the simulator broke")
	faults := map[error]func([]float64) error{
		broken:               func([]float64) error { return broken },
		solvers.ErrNotFinite: func(x []float64) error { x[0] = math.NaN(); return nil },
	}
	eachLossLoop(t, func(t *testing.T, w row, l loop) {
		run := func(failAt int, want error) (weights []float64, evaluations int) {
			r, armed := newRig[float64](t, 8), false
			r.fit(spyOn(r.linear(r.x), func(x []float64) error {
				if armed {
					if evaluations++; evaluations == failAt {
						return faults[want](x)
					}
				}
				return nil
			})).in(l)
			s := w.on(r.cost)
			before, state := r.train(s, 4).values(), saved(t, s)
			r.load(r.batch)
			err := r.step(solverFunc(func(model []gorgonia.ValueGrad) error {
				armed = true
				defer func() { armed = false }()
				return s.Step(model)
			}))
			if want == nil {
				succeed(t, err)
				return r.values(), evaluations
			}
			failWith(t, err, want.Error())
			sameBits(t, r.values(), before)
			if saved(t, s) != state {
				t.Fatalf("a failure at evaluation %d changed the solver's state", failAt)
			}
			return r.train(s, 1).values(), evaluations
		}
		want, evaluations := run(0, nil)
		if evaluations == 0 {
			t.Fatal("the step evaluated nothing")
		}
		for k := range evaluations {
			for fault := range faults {
				got, _ := run(k+1, fault)
				sameBits(t, got, want)
			}
		}
	})
}

type solverFunc func([]gorgonia.ValueGrad) error

func (f solverFunc) Step(model []gorgonia.ValueGrad) error { return f(model) }

func TestBatteryRateZeroChangesNoBit(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		if w.noRate {
			return
		}
		r := regression[float32](t, l)
		negativeZero := math.Copysign(0, -1)
		r.setValues([]float64{negativeZero, 0, 0.7, negativeZero})
		before := r.values()
		sameBits(t, r.train(w.make(r.cost, horizon, solvers.Constant(0)), 5).values(), before)
	})
}

func TestBatteryZeroGradient(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		r := newRig[float32](t, 8) // its inputs start at zero
		r.fit(must(gorgonia.Mul(r.x, r.weight("w", []float32{0.3, 0.4, -0.2}, features, 1)))).in(l)
		s, before := w.on(r.cost), r.values()
		for range 3 {
			succeed(t, r.step(s))
		}
		near(t, r.values(), before, 0.1) // some solvers decay the weights
		r.train(s, 2)
	})
}

func TestBatteryListedWeights(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		for listed := range 2 {
			r := regression[float64](t, l)
			in, out := r.weights[listed], r.weights[1-listed]
			inBefore, outBefore := r.values(in), r.values(out)
			r.train(w.on(r.cost), 5, in)
			sameBits(t, r.values(out), outBefore)
			if slices.Equal(r.values(in), inBefore) {
				t.Fatalf("%v did not move", in.Name())
			}
		}
		r := regression[float64](t, l)
		r.train(w.on(r.cost), 5, r.weights[0], r.weights[0], r.weights[1], r.weights[0])
		sameBits(t, r.values(), solo(t, w, l, 5))
	})
}

func TestBatteryWeightsMayBeRebound(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		r := regression[float64](t, l)
		s := w.on(r.cost)
		for range 5 {
			for _, weight := range r.train(s, 1).weights {
				clone, err := gorgonia.CloneValue(weight.Value())
				succeed(t, errors.Join(err, gorgonia.Let(weight, clone)))
			}
		}
		sameBits(t, r.values(), solo(t, w, l, 5))
	})
}

func TestBatteryBatchOfOne(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		single := func(l loop) *rig[float64] {
			r := newRig[float64](t, 1)
			return r.fit(r.linear(r.x)).in(l)
		}
		got, want := single(l), single(onMachine)
		near(t, got.train(w.on(got.cost), 5).values(), want.train(w.on(want.cost), 5).values(), 1e-12)
		if l == onMachine {
			learns(t, w, single(l))
		}
	})
}

func TestBatteryRunsDoNotInterfere(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		a, b := regression[float64](t, l), regression[float64](t, l)
		first, second := w.on(a.cost), w.on(b.cost)
		for range 6 {
			a.train(first, 1).validate()
			b.train(second, 1)
		}
		sameBits(t, a.values(), solo(t, w, l, 6))
		sameBits(t, b.values(), a.values())
	})
}

func TestBatteryReport(t *testing.T) {
	eachLossLoop(t, func(t *testing.T, w row, l loop) {
		r := regression[float64](t, l)
		s := w.on(r.cost)
		if got := s.(reporter).Report(); got != (solvers.Report{}) {
			t.Fatalf("before any step: %+v", got)
		}
		r.train(s, 3)
		if got := s.(reporter).Report(); got.Samples != 8 || got.Forward < 3 || got.Backward > got.Forward || !(got.Loss > 0) {
			t.Fatalf("after three steps on batches of 8: %+v", got)
		}
	})
}

func TestBatteryStepAllocatesNothing(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		for _, l := range []loop{onMachine, unaided} {
			if l == unaided && !w.hasLoss() {
				continue
			}
			r := regression[float32](t, l)
			s, model := w.on(r.cost), gorgonia.NodesToValueGrads(r.weights)
			r.train(s, 20)
			if n := testing.AllocsPerRun(20, func() {
				if r.vm != nil {
					succeed(t, r.vm.RunAll())
				}
				succeed(t, s.Step(model))
			}); n != 0 {
				t.Errorf("%s: %v allocations a step", l, n)
			}
		}
	})
}

func TestBatteryMisuse(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		r := regression[float64](t, l)
		s, weight, bias := w.on(r.cost), r.weights[0], r.weights[1]
		other := regression[float32](t, l).weights[0]
		refuse := func(s solver, text string, weights ...*gorgonia.Node) {
			t.Helper()
			r.load(r.batch)
			failWith(t, r.step(s, weights...), text)
		}
		refuse(s, "empty", gorgonia.Nodes{}...)
		refuse(s, "weight 1 is nil", weight, nil)
		refuse(s, "all float32 or all float64", weight, other)
		refuse(s, `"unset" has no value`, gorgonia.NewScalar(gorgonia.NewGraph(), gorgonia.Float64, gorgonia.WithName("unset")))
		refuse(s, "unused", weight, bias, newRig[float64](t, 1).node("unused", []float64{1, 2}, 2))
		if w.hasLoss() {
			refuse(w.on(nil), "Loss")
		}
		if w.needsSteps {
			refuse(w.make(r.cost, 0, nil), "Steps")
		}
		if !w.noRate {
			for _, rate := range []float64{-1, math.NaN(), math.Inf(1)} {
				refuse(w.make(r.cost, horizon, solvers.Constant(rate)), "Rate")
			}
		}
		r.train(s, 2)
		for _, list := range []gorgonia.Nodes{{}, {weight}, {bias, weight}, {weight, nil}, {weight, bias, bias}} {
			refuse(s, "differs from the last", list...)
		}
		sameBits(t, r.train(s, 2).values(), solo(t, w, l, 4))
	})
}

func TestBatteryNothingToWorkOn(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		r := newRig[float64](t, 8)
		r.y = gorgonia.NewMatrix(r.g, gorgonia.Float64, gorgonia.WithShape(8, 1), gorgonia.WithName("targets"))
		r.fit(r.linear(r.x))
		want := "RunAll"
		if w.hasLoss() {
			want = "targets"
		}
		failWith(t, r.step(w.on(r.cost)), want)
		r.in(onTape) // Grad has been called, and still no machine has run
		failWith(t, w.on(r.cost).Step(gorgonia.NodesToValueGrads(r.weights)), want)
	})
}

func TestBatteryHugeRateIsNeverSilent(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		for _, rate := range []float64{10, 1e20, 1e38, 1e300} {
			r := regression[float32](t, onMachine)
			s := w.make(r.cost, horizon, solvers.Constant(rate))
			for step := range 20 {
				r.load(step)
				if err := r.step(s); err != nil && !errors.Is(err, solvers.ErrNotFinite) {
					t.Fatal(err)
				}
				if slices.ContainsFunc(r.values(), func(x float64) bool { return x*0 != 0 }) {
					t.Fatalf("rate %v, step %d: weights %v", rate, step, r.values())
				}
			}
		}
	})
}

// The first goroutine waits inside its step, where it asks a weight for its value.
func TestBatterySecondGoroutineIsRefused(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		r := regression[float64](t, onMachine)
		s := w.on(r.cost)
		r.train(s, 2)
		state := saved(t, s)
		r.load(r.batch)
		succeed(t, r.vm.RunAll())
		slow := &slowWeight{r.weights[0], sync.Once{}, make(chan struct{}), make(chan struct{})}
		done := make(chan error)
		go func() { done <- s.Step([]gorgonia.ValueGrad{slow, r.weights[1]}) }()
		<-slow.entered
		_, marshalErr := s.MarshalBinary()
		for _, err := range []error{s.Step(gorgonia.NodesToValueGrads(r.weights)), marshalErr, s.UnmarshalBinary([]byte(state))} {
			failWith(t, err, "another goroutine")
		}
		if report, ok := s.(reporter); ok && report.Report().Forward < 2 {
			t.Errorf("the report during a step is %+v", report.Report())
		}
		close(slow.resume)
		succeed(t, <-done)
		sameBits(t, r.values(), solo(t, w, onMachine, 3))
	})
}

type slowWeight struct {
	node            *gorgonia.Node
	once            sync.Once
	entered, resume chan struct{}
}

func (w *slowWeight) Value() gorgonia.Value {
	w.once.Do(func() {
		close(w.entered)
		<-w.resume
	})
	return w.node.Value()
}

func (w *slowWeight) Grad() (gorgonia.Value, error) { return w.node.Grad() }
func (w *slowWeight) Node() *gorgonia.Node          { return w.node }
