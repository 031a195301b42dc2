package graph_test

import (
	"fmt"
	"log"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

type machineMaker func(g *G.ExprGraph, opts ...G.VMOpt) G.VM

func theirTape(g *G.ExprGraph, opts ...G.VMOpt) G.VM { return G.NewTapeMachine(g, opts...) }
func ourTape(g *G.ExprGraph, opts ...G.VMOpt) G.VM   { return graph.NewTapeMachine(g, opts...) }
func ourLisp(g *G.ExprGraph, opts ...G.VMOpt) G.VM   { return graph.NewLispMachine(g, opts...) }

func TestGradientsAddUpAsOnTheTape(t *testing.T) {
	train := func(newVM machineMaker, grad bool) []float64 {
		s, x, _, cost := network[float64](1, 4, 3, 5)
		cost = must(G.Add(cost, must(G.Square(s.weight()))))
		if grad {
			_, err := G.Grad(cost, s.weights...)
			check(t, err)
		}
		vm, solver := newVM(s.g, G.BindDualValues(s.weights...)), G.NewVanillaSolver(G.WithLearnRate(0.1))
		for batch := range 6 {
			copy(numbers[float64](x.Value()), s.normals(12))
			check(t, vm.RunAll())
			if vm.Reset(); batch%3 == 2 {
				check(t, solver.Step(G.NodesToValueGrads(s.weights)))
			}
		}
		return s.flat()
	}
	want := train(theirTape, true)
	near(t, "the tape's stand-in", train(ourTape, true), want, 1e-12)
	near(t, "the Lisp machine's", train(ourLisp, false), want, 1e-12)
	near(t, "Accumulate", train(func(g *G.ExprGraph, _ ...G.VMOpt) G.VM {
		vm, err := graph.NewMachine(g, graph.Accumulate())
		check(t, err)
		return vm
	}, true), want, 1e-12)
}

func TestEveryNodeHasItsValueAndGradient(t *testing.T) {
	for seed := range uint64(40) {
		s, loss := randomLoss[float64](seed, 3)
		_, err := G.Grad(must(G.Mean(loss)), s.weights...)
		check(t, err)
		check(t, graph.NewTapeMachine(s.g).RunAll())
		results := map[*G.Node]G.Value{}
		for _, n := range s.g.AllNodes() {
			near(t, n.Name(), numbers[float64](n.Value()), numbers[float64](interpret(t, n, results)), 1e-10)
		}

		twin, loss := randomLoss[float64](seed, 3)
		must(G.Mean(loss))
		check(t, graph.NewLispMachine(twin.g.SubgraphRoots(must(G.Mean(loss)))).RunAll())
		for i, n := range twin.g.AllNodes() {
			if d := s.g.AllNodes()[i].Deriv(); d != nil {
				got, err := n.Grad()
				check(t, err)
				near(t, "gradient of "+n.Name(), numbers[float64](got), numbers[float64](d.Value()), 1e-10)
			}
		}
	}
}

func TestATapesValuesMayBeKept(t *testing.T) {
	s := newSketch[float64](1)
	x := s.counting(2)
	y := must(G.Square(x))
	sum := must(G.Sum(y))
	vm := graph.NewTapeMachine(s.g)
	check(t, vm.RunAll())
	keptY, keptSum := y.Value(), sum.Value()
	check(t, vm.Set(x, y))
	check(t, vm.RunAll())
	near(t, "kept", slices.Concat(numbers[float64](keptY), numbers[float64](keptSum)), []float64{1, 4, 5}, 0)
	near(t, "new", numbers[float64](y.Value()), []float64{1, 16}, 0)

	if vm.UnbindAll(); y.Value() != nil || x.Value() == nil {
		t.Errorf("after UnbindAll, x is %v and y is %v", x.Value(), y.Value())
	}
	if err := vm.Let(newSketch[float64](1).input(), 1.0); err == nil {
		t.Error("Let took another graph's node")
	}
}

func TestWatchesNameTheFirstBadNode(t *testing.T) {
	build := func(x ...float64) *sketch64 {
		s := newSketch[float64](1)
		logs := must(G.Log(s.train(s.given(x, 2))))
		G.WithName("logs")(logs)
		must(G.Sum(must(G.Sqrt(must(G.Square(logs))))))
		return s
	}
	findNaN, err := graph.NewMachine(build(1, -1).g, graph.FindNaN())
	check(t, err)
	for _, c := range []struct {
		vm   G.VM
		want string
	}{
		{ourTape(build(1, -1).g, G.WithNaNWatch()), "NaN found in node logs"},
		{ourTape(build(1, 0).g, G.WithNaNWatch(), G.WithInfWatch()), "Inf found in node logs"},
		{ourLisp(build(2, math.NaN()).g, G.WithNaNWatch()), "from input n1"},
		{ourLisp(build(2, 1).g, G.WithNaNWatch()), "NaN found in the gradient of logs"},
		{findNaN, "NaN found in node logs"},
	} {
		if err := c.vm.RunAll(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	check(t, ourTape(build(1, 0).g, G.WithNaNWatch()).RunAll())
}

func TestModesBelongToTheMachine(t *testing.T) {
	s := newSketch[float64](1)
	normed, _ := batchNorm(s, s.input(50, 2))
	y := must(G.Dropout(normed, 0.5))
	dropped := func(vm G.VM) (zeros []bool) {
		check(t, vm.RunAll())
		for _, x := range numbers[float64](y.Value()) {
			zeros = append(zeros, x == 0)
		}
		return zeros
	}
	training := ourTape(s.g)
	first := dropped(training)
	statistics := graph.Statistics(s.g)
	evaluation, another := ourTape(s.g, G.EvalMode()), ourTape(s.g)
	if slices.Contains(dropped(evaluation), true) || !reflect.DeepEqual(graph.Statistics(s.g), statistics) {
		t.Error("evaluation dropped entries, or the statistics changed")
	}
	if next := dropped(another); !slices.Contains(dropped(training), true) || slices.Equal(next, first) {
		t.Error("a training machine drops nothing, or a new one repeats the first one's mask")
	}
}

func TestPrecompiledProgramsRunOnlyTheirNodes(t *testing.T) {
	s := newSketch[float64](1)
	x := s.counting(2)
	y := must(G.Square(x))
	must(G.Add(y, G.NewVector(s.g, G.Float64, G.WithShape(2), G.WithName("labels"))))
	prog, locations, err := G.CompileFunction(s.g, G.Nodes{x}, G.Nodes{y})
	check(t, err)
	var logged strings.Builder
	check(t, ourTape(s.g, G.WithPrecompiled(prog, locations), G.WithLogger(log.New(&logged, "", 0)), G.WithWatchlist(y), G.WithValueFmt("%.1f")).RunAll())
	if near(t, "y", numbers[float64](y.Value()), []float64{1, 4}, 0); !strings.Contains(logged.String(), "4.0") {
		t.Errorf("logged %q", logged.String())
	}
}

func TestWhatCannotBeHonouredIsAnError(t *testing.T) {
	s := newSketch[float64](1)
	must(G.Square(s.input(2)))
	for want, vm := range map[string]G.VM{
		"register":         ourTape(s.g, G.WithWatchlist(3)),
		"ExecuteFwdOnly":   ourTape(s.g, G.ExecuteFwdOnly()),
		"WithEngine":       ourTape(s.g, G.WithEngine(struct{ tensor.StdEng }{})),
		"TraceExec":        ourLisp(s.g, G.TraceExec()),
		"ExecuteBwdOnly":   ourLisp(s.g, G.ExecuteBwdOnly()),
		"must be a scalar": ourLisp(s.g),
		"graph is nil":     ourLisp(nil),
	} {
		if err := vm.RunAll(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	check(t, ourLisp(s.g, G.ExecuteFwdOnly()).RunAll())
	check(t, ourLisp(s.g, G.WithManualGradient()).RunAll())
}

// lispDoubler has a derivative for the Lisp machine alone.
type lispDoubler struct{ doubler }

func (lispDoubler) DoDiff(_ G.ExecutionContext, inputs G.Nodes, output *G.Node) error {
	to, err := inputs[0].Grad()
	if err != nil {
		return err
	}
	from, err := output.Grad()
	for i, g := range numbers[float64](from) {
		numbers[float64](to)[i] += 2 * g
	}
	return err
}

func TestTheLispMachineTakesAUsersOps(t *testing.T) {
	s := newSketch[float64](1)
	data := must(G.ApplyOp(doubler{}, s.counting(2)))
	must(G.Mul(must(G.ApplyOp(lispDoubler{}, s.weight(2))), data))
	check(t, graph.NewLispMachine(s.g).RunAll())
	near(t, "gradient", s.gradients(t), []float64{4, 8}, 0)
}

func TestANewGraphOrMachineHasNewDrawsUnlessSeeded(t *testing.T) {
	type seeder interface {
		G.VM
		Seed(uint64)
	}
	for _, newVM := range []func(*G.ExprGraph) seeder{
		func(g *G.ExprGraph) seeder { return graph.NewTapeMachine(g) },
		func(g *G.ExprGraph) seeder { return graph.NewLispMachine(g, G.ExecuteFwdOnly()) },
	} {
		for _, draw := range []func(*sketch64) *G.Node{
			func(s *sketch64) *G.Node { return must(G.Dropout(s.counting(128), 0.5)) },
			func(s *sketch64) *G.Node { return G.GaussianRandomNode(s.g, G.Float64, 0, 1, 8) },
		} {
			// distinct counts the results of two runs on each of five graphs.
			distinct := func(seeded bool) int {
				seen := map[string]bool{}
				for range 5 {
					s := newSketch[float64](1)
					y, vm := draw(s), newVM(s.g)
					if seeded {
						vm.Seed(7)
					}
					for range 2 {
						check(t, vm.RunAll())
						seen[fmt.Sprint(numbers[float64](y.Value()))] = true
					}
				}
				return len(seen)
			}
			if free, seeded := distinct(false), distinct(true); free != 10 || seeded != 2 {
				t.Errorf("%d distinct draws, and %d with a seed; want 10 and 2", free, seeded)
			}
		}
	}
}

func TestKeptValuesAreThoseOfGorgoniasMachines(t *testing.T) {
	keep := func(newVM machineMaker, anew bool) (all []float64) {
		s := newSketch[float64](1)
		x := s.input(2)
		squares := must(G.Square(x))
		cost := must(G.Sum(squares))
		var readCost G.Value
		G.Read(cost, &readCost)
		var kept []G.Value
		vm := newVM(s.g)
		for _, v := range []float64{1, 2, 3} {
			check(t, G.Let(x, tensor.New(tensor.WithBacking([]float64{v, v}))))
			if anew {
				vm = newVM(s.g)
			}
			check(t, vm.RunAll())
			kept = append(kept, readCost, cost.Value(), squares.Value())
			vm.Reset()
		}
		for _, v := range kept {
			all = append(all, numbers[float64](v)...)
		}
		return all
	}
	want := []float64{2, 2, 1, 1, 8, 8, 4, 4, 18, 18, 9, 9}
	near(t, "Gorgonia's Lisp machine", keep(func(g *G.ExprGraph, _ ...G.VMOpt) G.VM { return G.NewLispMachine(g) }, true), want, 0)
	near(t, "new Lisp machines", keep(ourLisp, true), want, 0)
	near(t, "one Lisp machine", keep(ourLisp, false), want, 0)
	near(t, "new tapes", keep(ourTape, true), keep(theirTape, true), 0)
}

func TestAKeptComparisonIsNotOverwritten(t *testing.T) {
	s := newSketch[float64](1)
	x := s.counting(2)
	less := must(G.Lt(x, s.given([]float64{1.5, 1.5}, 2), false))
	vm := ourTape(s.g)
	check(t, vm.RunAll())
	kept := less.Value()
	numbers[float64](x.Value())[0] = 2
	check(t, vm.RunAll())
	if got := slices.Concat(kept.Data().([]bool), less.Value().Data().([]bool)); !slices.Equal(got, []bool{true, false, false, false}) {
		t.Errorf("got %v", got)
	}
}
