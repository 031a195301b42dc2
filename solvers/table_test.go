package solvers_test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
)

// A factorisation looks a table up twice and a table of biases once, and has a dense head.
type factorisation struct {
	*rig[float64]
	table       *gorgonia.Node
	left, right []int
}

const tableWidth, tableBatch = 3, 4

func newFactorisation(t testing.TB, entries int) *factorisation {
	f := &factorisation{rig: newRig[float64](t, tableBatch), left: make([]int, tableBatch), right: make([]int, tableBatch)}
	rng := rand.New(rand.NewPCG(1, 1))
	weight := func(name string, rows, columns int) *gorgonia.Node {
		data := make([]float64, rows*columns)
		for i := range data {
			data[i] = rng.NormFloat64()
		}
		return f.weight(name, data, rows, columns)
	}
	left := gorgonia.NodeFromAny(f.g, tensor.New(tensor.WithBacking(f.left)), gorgonia.WithName("left"))
	right := gorgonia.NodeFromAny(f.g, tensor.New(tensor.WithBacking(f.right)), gorgonia.WithName("right"))
	f.table = weight("table", entries, tableWidth)
	bias := must(gorgonia.ByIndices(weight("bias", entries, 1), right, 0))
	pairs := must(gorgonia.HadamardProd(must(gorgonia.ByIndices(f.table, left, 0)), must(gorgonia.ByIndices(f.table, right, 0))))
	f.fit(must(gorgonia.Add(must(gorgonia.Mul(pairs, weight("head", tableWidth, 1))), bias)))
	f.cost = must(gorgonia.Mean(must(gorgonia.HadamardProd(f.losses, f.node("shares", []float64{1, 1, 1, 0}, tableBatch, 1)))))
	return f
}

// tableMachines lists every way to get a gradient.
var tableMachines = []string{"Gorgonia's tape", "Gorgonia's dual tape", "tape", "dual tape", "Lisp", "machine", "accumulating", "edited"}

func (f *factorisation) on(machine string) *factorisation {
	var err error
	if machine != "Lisp" {
		_, err = gorgonia.Grad(f.cost, f.weights...)
		succeed(f.t, err)
	}
	switch dual := gorgonia.BindDualValues(f.weights...); machine {
	case "Gorgonia's tape":
		f.vm = gorgonia.NewTapeMachine(f.g)
	case "Gorgonia's dual tape":
		f.vm = gorgonia.NewTapeMachine(f.g, dual)
	case "tape":
		f.vm = graph.NewTapeMachine(f.g)
	case "dual tape":
		f.vm = graph.NewTapeMachine(f.g, dual)
	case "Lisp":
		f.vm = graph.NewLispMachine(f.g.SubgraphRoots(f.cost))
	default:
		f.vm, err = graph.NewMachine(f.g, map[string]graph.Option{"accumulating": graph.Accumulate(), "edited": graph.EditedGradients()}[machine])
	}
	succeed(f.t, err)
	return f
}

// run takes the gradient of a batch among the first 50 rows, and returns the table's.
func (f *factorisation) run(number int) []float64 {
	rng := rand.New(rand.NewPCG(uint64(number), 2))
	for j := range f.left {
		f.left[j], f.right[j] = rng.IntN(50), rng.IntN(50)
	}
	f.load(number)
	succeed(f.t, f.vm.RunAll())
	f.vm.Reset()
	return f.gradient(f.table)
}

func (f *factorisation) gradient(w *gorgonia.Node) []float64 {
	g, err := w.Grad()
	succeed(f.t, err)
	return g.(*tensor.Dense).Float64s()
}

func (f *factorisation) apply(s gorgonia.Solver) error {
	return s.Step(gorgonia.NodesToValueGrads(f.weights))
}

func TestSparseAdamMatchesPyTorch(t *testing.T) {
	var ref struct {
		Start       []float64
		Left, Right [][]int
		Targets     [][]float64
		Runs        map[string][]float64
	}
	data, err := os.ReadFile("testdata/sparse_adam.json")
	succeed(t, err)
	succeed(t, json.Unmarshal(data, &ref))
	for name, settings := range map[string]solvers.SparseAdam{
		"default":  {},
		"settings": {Rate: solvers.Constant(0.1), Betas: [2]float64{0.5, 0.8}, Epsilon: 0.01},
	} {
		for _, machine := range append(tableMachines, "as a Base") {
			t.Run(name+"/"+machine, func(t *testing.T) {
				f := newFactorisation(t, 12).on(machine)
				f.setValues(ref.Start)
				var s solver
				for step, targets := range ref.Targets {
					// Each step has a new solver, restored from the last.
					var next solver = new(settings)
					if machine == "as a Base" {
						next = &solvers.SAM{Loss: f.cost, Base: next, Radius: solvers.Constant(0)}
					}
					if s != nil {
						succeed(t, next.UnmarshalBinary([]byte(saved(t, s))))
					}
					s = next
					copy(f.left, ref.Left[step])
					copy(f.right, ref.Right[step])
					succeed(t, gorgonia.Let(f.y, tensor.New(tensor.WithShape(tableBatch, 1), tensor.WithBacking(slices.Clone(targets)))))
					succeed(t, f.step(s))
				}
				near(t, f.values(), ref.Runs[name], 1e-12)
			})
		}
	}
}

// longTable is too long for a machine to read whole at each step.
const longTable = 40_000

// agree trains on a machine with SGD, and on Gorgonia's tape by a plain loop. edit may change the table's gradient.
func agree(t *testing.T, machine string, edit func(step int, gradient, table []float64)) {
	f, twin := newFactorisation(t, longTable).on(machine), newFactorisation(t, longTable).on("Gorgonia's tape")
	s := new(solvers.SGD)
	if machine == "machine" {
		for batch := range 10 { // as for a validation before training
			f.run(batch)
		}
	}
	for step := range 12 {
		edit(step, f.run(step), f.table.Value().Data().([]float64))
		edit(step, twin.run(step), twin.table.Value().Data().([]float64))
		succeed(t, f.apply(s))
		for _, w := range twin.weights {
			data := w.Value().Data().([]float64)
			for i, g := range twin.gradient(w) {
				data[i] -= 0.01 * g
			}
		}
	}
	got, want := f.values(), twin.values()
	for i := range want {
		if d := got[i] - want[i]; !(d*d < 1e-24) {
			t.Fatalf("weight %d is %v, want %v", i, got[i], want[i])
		}
	}
}

func TestSGDOnTablesFollowsEditedGradients(t *testing.T) {
	for name, edit := range map[string]func(int, []float64, []float64){
		"none": func(int, []float64, []float64) {},
		"scaled": func(_ int, g, _ []float64) {
			for i := range g {
				g[i] *= -0.5
			}
		},
		"one row from the start": func(_ int, g, _ []float64) { g[3*12345]++ },
		"a penalty now and then": func(step int, g, w []float64) {
			for i := 0; step > 5 && step%4 == 0 && i < len(g); i++ {
				g[i] += w[i]
			}
		},
	} {
		for _, machine := range tableMachines[1:] {
			t.Run(name+"/"+machine, func(t *testing.T) { agree(t, machine, edit) })
		}
	}
}

func TestALateEditOfOneRowIsFollowedOrReported(t *testing.T) {
	edit := func(step int, g, _ []float64) {
		if step == 8 {
			g[len(g)-1]++
		}
	}
	for _, machine := range tableMachines[1:] {
		t.Run(machine, func(t *testing.T) {
			if machine != "machine" && machine != "accumulating" {
				agree(t, machine, edit)
				return
			}
			f, s := newFactorisation(t, longTable).on(machine), new(solvers.SGD)
			var err error
			for step := 0; step < 50 && err == nil; step++ {
				if err = f.vm.RunAll(); err == nil {
					edit(step, f.gradient(f.table), nil)
					err = f.apply(s)
				}
			}
			failWith(t, err, "graph.EditedGradients()")
		})
	}
}

func TestGorgoniasSolversTakeATablesGradient(t *testing.T) {
	train := func(machine string) []float64 {
		f, s := newFactorisation(t, longTable).on(machine), gorgonia.NewAdamSolver(gorgonia.WithL2Reg(0.1), gorgonia.WithClip(1))
		for step := range 8 {
			f.run(step)
			succeed(t, f.apply(s))
		}
		return f.values()[:300]
	}
	want := train("Gorgonia's dual tape")
	for _, machine := range tableMachines[2:] {
		near(t, train(machine), want, 1e-9)
	}
}

func TestTablesAccumulate(t *testing.T) {
	train := func(machine string) []float64 {
		f, s := newFactorisation(t, longTable).on(machine), &solvers.SGD{Clip: 0.5}
		for step := range 24 {
			if f.run(step); step%3 == 2 {
				succeed(t, f.apply(s))
			}
		}
		if slices.ContainsFunc(f.gradient(f.table), func(g float64) bool { return g != 0 }) {
			t.Errorf("%s: Step left a gradient", machine)
		}
		return f.values()[:300]
	}
	want := train("Gorgonia's dual tape")
	for _, machine := range []string{"dual tape", "Lisp", "accumulating"} {
		near(t, train(machine), want, 1e-12)
	}
}

func TestATiedTableIsDense(t *testing.T) {
	train := func(s solver, machine string) []float64 {
		f := newFactorisation(t, 50)
		f.cost, f.weights = must(gorgonia.Add(f.cost, must(gorgonia.Mean(must(gorgonia.Square(f.table)))))), gorgonia.Nodes{f.table}
		f.on(machine)
		for step := range 4 {
			f.run(step)
			succeed(t, f.apply(s))
		}
		return f.values()
	}
	for _, machine := range tableMachines {
		sameBits(t, train(new(solvers.SparseAdam), machine), train(new(solvers.Adam), machine))
	}
}

func TestAStepOnTablesAllocatesNothing(t *testing.T) {
	for _, machine := range []string{"machine", "accumulating"} {
		for _, s := range []solver{new(solvers.SGD), new(solvers.SparseAdam)} {
			f := newFactorisation(t, longTable).on(machine)
			list := gorgonia.NodesToValueGrads(f.weights)
			step := func() {
				f.left[0], f.right[1] = f.left[0]+7, f.right[1]+11
				succeed(t, f.vm.RunAll())
				succeed(t, s.Step(list))
			}
			step()
			if n := testing.AllocsPerRun(20, step); n > 0 {
				t.Errorf("%s, %T: %v allocations a step", machine, s, n)
			}
		}
	}
}
