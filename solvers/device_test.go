package solvers_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/device/devicetest"
	"github.com/basinopt/basin/solvers"
)

// placed has place put the row's solvers on a device.
func (w row) placed(t *testing.T, place func(solver, *graph.Device) error, d *graph.Device) row {
	build := w.make
	w.make = func(loss *gorgonia.Node, steps int, rate solvers.Schedule) solver {
		s := build(loss, steps, rate)
		succeed(t, place(s, d))
		return s
	}
	return w
}

// It leaves out what is about the CPU's cores and Go's allocations.
func TestBatteryOnGPU(t *testing.T) {
	batteryDevice = devicetest.Open(t)
	defer func() { batteryDevice = nil }()
	run := func(tests ...func(*testing.T)) {
		for _, test := range tests {
			t.Run(path.Ext(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name())[1:], test)
		}
	}
	run(
		TestBatteryLoopsAgree, TestBatteryBadBatchChangesNothing,
		TestBatteryBadGradientIsNeverSilent, TestBatteryFailureAtAnyEvaluation, TestBatteryRateZeroChangesNoBit,
		TestBatteryZeroGradient, TestBatteryListedWeights, TestBatteryWeightsMayBeRebound,
		TestBatteryRunsDoNotInterfere, TestBatteryReport, TestBatteryMisuse, TestBatteryNothingToWorkOn,
		TestBatteryHugeRateIsNeverSilent, TestBatterySecondGoroutineIsRefused, TestBatteryProbesShareOneDraw,
		TestBatteryBatchNormMovesOnceAStep, TestBatterySeedMatters, TestBatterySumOfWeights, TestBatteryScalarAddedToCost,
		TestBatteryClearsAccumulatedGradients, TestBatteryInputOverwrittenByTape, TestBatteryManyGraphs, TestBatteryFillsReads,
		TestSampleCheckpointsStillResume, TestCheckpointRewindsAUsedSolver,
	)
	if devicetest.Emulated() { // where a step takes a millisecond
		defer func(all []row) { rows = all }(rows)
		rows = named("SGD", "Adam", "AdamW", "Muon", "Auto", "SAM", "PowerHP", "ZoVH-fisher", "MeZO", "FZOO")
	} else {
		run(TestBatteryLearns, TestBatteryBatchOfOne)
	}
	run(TestBatteryLearnsFromZero)
}

// layered has, from a width of 68, a matrix of more than one block each way, which the battery's models lack.
func layered[T graph.Float](t *testing.T, width int) *rig[T] {
	r, rng := newRig[T](t, 8), rand.New(rand.NewPCG(1, 2))
	x := r.x
	for i, shape := range [][]int{{features, width}, {width, width - 3}, {width - 3, 1}} {
		data := make([]T, shape[0]*shape[1])
		for k := range data {
			data[k] = T(rng.NormFloat64() / 16)
		}
		x = must(gorgonia.Tanh(must(gorgonia.Mul(x, r.weight(fmt.Sprint("w", i), data, shape...)))))
	}
	return r.fit(x)
}

// onGPU finishes the graph for a machine there.
func (r *rig[T]) onGPU(d *graph.Device) *rig[T] {
	_, err := gorgonia.Grad(r.cost, r.weights...)
	succeed(r.t, err)
	r.vm, err = graph.NewMachine(r.g, graph.On(d))
	succeed(r.t, err)
	return r
}

func named(names ...string) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(w row) bool { return !slices.Contains(names, w.name) })
}

// deviceRows adds bounds, the paper's Hessian over many directions, groups, and bases that take copies.
func deviceRows() []row {
	with := func(name string, build func(loss *gorgonia.Node) solver) row {
		return row{name: name, make: func(loss *gorgonia.Node, _ int, _ solvers.Schedule) solver { return build(loss) }}
	}
	return append(slices.DeleteFunc(slices.Clone(rows), func(w row) bool { return w.name == "SOAP" }), // which is slow on a table
		with("ZoVH-bounded", func(loss *gorgonia.Node) solver {
			return &solvers.ZoVH{Loss: loss, Steps: horizon, Queries: 6, Regularization: 1e5, Lower: []float64{-0.1}}
		}),
		with("SAM-Lion", func(loss *gorgonia.Node) solver { return &solvers.SAM{Loss: loss, Base: new(solvers.Lion)} }),
		with("SAM-Muon", func(loss *gorgonia.Node) solver { return &solvers.SAM{Loss: loss, Base: new(solvers.Muon)} }),
	)
}

// A run goes to the GPU in a checkpoint and comes back by On. In float64 its rounding stays far below any fault.
func TestARunEqualsTheCPUsOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for _, w := range deviceRows() {
		t.Run(w.name, func(t *testing.T) {
			run := func(d *graph.Device, r *rig[float64], step func(solver)) []float64 {
				first, s, start := w.on(r.cost), w.on(r.cost), r.values()
				step(first)
				succeed(t, errors.Join(s.On(d), s.UnmarshalBinary([]byte(saved(t, first)))))
				for range 4 {
					step(s)
				}
				succeed(t, s.On(nil))
				step(s)
				return moved(r.values(), -1, start)
			}
			net := func(d *graph.Device) []float64 {
				r := layered[float64](t, 70).in(onMachine)
				return run(d, r, func(s solver) { r.train(s, 1) })
			}
			table := func(d *graph.Device) []float64 {
				f := newFactorisation(t, 200).on("machine")
				return run(d, f.rig, func(s solver) {
					f.run(f.batch)
					f.batch++
					succeed(t, f.apply(s))
				})
			}
			near(t, net(d), net(nil), 1e-7)
			near(t, table(d), table(nil), 1e-7)
		})
	}
}

// These steps reach the whitener's statistics and roots, the samples and the growing scales.
func TestTheLayerwiseRuleEqualsTheCPUsOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for _, w := range named("Auto", "PowerHP") {
		run := func(d *graph.Device) []float64 {
			r := layered[float64](t, 68).in(onMachine)
			start := r.values()
			return moved(r.train(w.placed(t, solver.On, d).on(r.cost), 13).values(), -1, start)
		}
		near(t, run(d), run(nil), 1e-7)
	}
}

func TestGroupsAndAForeignBaseOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for _, build := range []func(r *rig[float64]) solver{
		func(r *rig[float64]) solver { return &solvers.SAM{Loss: r.cost, Base: gorgonia.NewAdamSolver()} },
		func(r *rig[float64]) solver {
			return &solvers.AdamW{Groups: []solvers.Group{{Weights: r.weights[2:], RateScale: 3}}}
		},
	} {
		run := func(d *graph.Device) []float64 {
			r := layered[float64](t, 8).onGPU(d)
			s, start := build(r), r.values()
			succeed(t, s.KeepOn(d))
			r.train(s, 3)
			succeed(t, s.Sync())
			return moved(r.values(), -1, start)
		}
		near(t, run(d), run(nil), 1e-7)
	}
}

// Between the Syncs a step fails, the user edits a weight, and Let replaces another.
func TestKeptWeightsEqualCopiedOnesOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for _, w := range deviceRows() {
		t.Run(w.name, func(t *testing.T) {
			run := func(place func(solver, *graph.Device) error) []float64 {
				r := normalized(t, unaided).onGPU(d)
				s := w.placed(t, place, d).on(r.cost)
				r.train(s, 2).load(r.batch)[0] = math.NaN()
				if err := r.step(s); !errors.Is(err, solvers.ErrNotFinite) {
					t.Fatal(err)
				}
				r.train(s, 1)
				succeed(t, gorgonia.Let(r.weights[2], tensor.New(tensor.WithShape(1, features), tensor.WithBacking([]float64{0.1, 0, 0.2}))))
				r.train(s, 2)
				succeed(t, s.Sync())
				r.weights[0].Value().Data().([]float64)[1] = 0.5
				r.train(s, 2)
				succeed(t, s.Sync())
				return append(r.values(), r.statistics()...)
			}
			near(t, run(solver.KeepOn), run(solver.On), 1e-9)
		})
	}
}

func TestAGradientOfOlderWeightsIsRefusedOnGPU(t *testing.T) {
	r, s := regression[float32](t, onMachine), new(solvers.AdamW)
	succeed(t, s.KeepOn(devicetest.Open(t)))
	failWith(t, r.train(s, 1).step(s), "graph.On")
}

func TestAWarmZerothOrderStepCopiesOnlyTheBatchAndTheLossesOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for _, w := range named("ZoVH-fisher", "MeZO", "FZOO") {
		r := layered[float32](t, 24)
		s := w.placed(t, solver.KeepOn, d).make(r.cost, 1000, nil)
		r.train(s, 34) // every sixteenth step keeps a copy of the weights, and is warm from its third time on
		for range 16 {
			before := s.(reporter).Report().Forward
			counts := devicetest.Count(t, func() { r.train(s, 1) })
			probes := int64(s.(reporter).Report().Forward - before)
			// With the batch go each probe's seed and coefficient, and with the losses come two norms.
			const batch, losses, norms = 4 * 8 * (features + 1), 4 * 8, 2 * 8
			if counts.Calls > 4 || counts.Uploaded > batch+64*(probes+2) || counts.Downloaded != probes*losses+norms {
				t.Fatalf("%s, with %d probes of %d weights: %+v", w.name, probes, len(r.values()), counts)
			}
		}
	}
}

func TestAWarmStepWithGradientsReadsOnlyLossesAndNormsOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for _, w := range named("PowerHP", "SAM", "SAM-Adam", "SAM-Auto") {
		r := layered[float32](t, 24)
		s := w.placed(t, solver.KeepOn, d).on(r.cost)
		r.train(s, 6)
		if counts := devicetest.Count(t, func() { r.train(s, 1) }); counts.Uploaded > 600 || counts.Downloaded > 128 || counts.Allocated != 0 {
			t.Errorf("%s, with %d bytes of weights: %+v", w.name, 4*len(r.values()), counts)
		}
	}
}

// The card's memory runs out at each allocation in turn, of a first step and of one after a checkpoint.
func TestTooLittleMemoryChangesNothingOnGPU(t *testing.T) {
	devicetest.NeedEmulated(t)
	for _, w := range named("AdamW", "Muon", "ScheduleFree", "Auto", "PowerHP", "SAM-Adam", "ZoVH") {
		for _, earlier := range []int{0, 2} {
			t.Run(fmt.Sprint(w.name, earlier), func(t *testing.T) {
				d, r, twin := devicetest.Open(t), layered[float64](t, 8).in(onMachine), layered[float64](t, 8).in(onMachine)
				s := w.on(r.cost)
				weights, state := r.train(s, earlier).values(), saved(t, s)
				succeed(t, s.KeepOn(d))
				available, total, err := device.QueueOf(d).Memory()
				succeed(t, err)
				r.load(r.batch)
				failures := 0
				for ; ; failures++ {
					t.Setenv("STANDIN_MEMORY", fmt.Sprint(total-available+failures*failures*failures*32))
					if err = r.step(s); !errors.Is(err, device.ErrFull) {
						break
					}
					succeed(t, s.Sync())
					if sameBits(t, r.values(), weights); saved(t, s) != state {
						t.Fatal("the solver's state changed")
					}
				}
				if succeed(t, errors.Join(err, s.Sync())); failures == 0 {
					t.Fatal("the memory never ran out")
				}
				near(t, r.values(), twin.train(w.on(twin.cost), earlier+1).values(), 1e-9)
			})
		}
	}
}

func TestAClosedDeviceIsAnErrorOnGPU(t *testing.T) {
	d, r, s := devicetest.Open(t), regression[float32](t, onMachine), new(solvers.Adam)
	succeed(t, s.On(d))
	before := r.train(s, 2).values()
	succeed(t, d.Close())
	_, err := s.MarshalBinary()
	for _, err := range []error{r.step(s), err, s.On(nil)} {
		failWith(t, err, "closed")
	}
	sameBits(t, r.values(), before)
}
