package train

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// blobs draws three noisy classes with four features.
func blobs[T graph.Float]() *datasets.Generator[T] {
	return &datasets.Generator[T]{Features: 4, Classes: 3, Draw: func(x, y []T, seed uint64) {
		random.Normal(x, seed, 0)
		for i := range y {
			class := random.Index(seed+1, uint64(i), 3)
			y[i] = T(class)
			x[4*i+class] += 2
		}
	}}
}

// classifier has everything that holds state: dropout, BatchNorm and passes that end inside a batch.
func classifier[T graph.Float]() *Task {
	net := models.Network{Shape: []int{4}, Hidden: []int{6}, Classes: 3, Dropout: 0.1, BatchNorm: true}
	return &Task{Model: must(models.NewNetwork[T](net, 8, 1)), Seed: 1,
		Train: blobs[T]().Sample(45, 10), Validation: blobs[T]().Sample(21, 20), Test: blobs[T]().Sample(50, 30)}
}

// scripted is a solver that moves its one scalar weight through the given values.
type scripted struct{ values []float64 }

func (s *scripted) Step(weights []gorgonia.ValueGrad) error {
	*weights[0].Value().(*gorgonia.F64), s.values = gorgonia.F64(s.values[0]), s.values[1:]
	return nil
}

// parabola is w² with no data.
func parabola(start float64) *Task {
	w := gorgonia.NewScalar(gorgonia.NewGraph(), tensor.Float64, gorgonia.WithName("w"), gorgonia.WithValue(start))
	return &Task{Model: &models.Model{Loss: must(gorgonia.Square(w)), Weights: gorgonia.Nodes{w}}}
}

func weightsOf(task *Task) []float64 { return must(NewEvaluator(task.Model, 1)).Weights() }

// learnt spells out a model's state, bit for bit.
func learnt(task *Task) string {
	return fmt.Sprint(weightsOf(task), graph.Statistics(task.Model.Loss.Graph()))
}

func TestEveryKindOfSolverLearns(t *testing.T) {
	const steps = 400
	for name, c := range map[string]struct {
		solver                     func(loss *gorgonia.Node) gorgonia.Solver
		forward, backward, atStart int
	}{
		"stock": {func(*gorgonia.Node) gorgonia.Solver { return gorgonia.NewAdamSolver(gorgonia.WithLearnRate(0.02)) }, 1, 1, 0},
		"adam":  {func(*gorgonia.Node) gorgonia.Solver { return &solvers.Adam{Rate: solvers.Constant(0.02)} }, 1, 1, 0},
		"auto":  {func(*gorgonia.Node) gorgonia.Solver { return &solvers.Auto{} }, 1, 1, 0},
		"sam": {func(loss *gorgonia.Node) gorgonia.Solver {
			return &solvers.SAM{Loss: loss, Base: &solvers.SGD{Rate: solvers.Constant(0.1)}}
		}, 2, 2, 0},
		"powerhp": {func(loss *gorgonia.Node) gorgonia.Solver { return &solvers.PowerHP{Loss: loss, Steps: steps} }, 1, 1, 4},
	} {
		t.Run(name, func(t *testing.T) {
			task := classifier[float32]()
			task.Train, task.Validation = blobs[float32](), blobs[float64]().Sample(200, 2)
			r := must(Run(t.Context(), task, c.solver(task.Model.Loss), Options{Steps: steps}))
			if r.Metric.Name != "accuracy" || r.Test < 0.75 {
				t.Errorf("%s %v", r.Metric.Name, r.Test)
			}
			if r.Last.Step != steps || r.Last.Forward != c.atStart+c.forward*steps || r.Last.Backward != c.backward*steps {
				t.Errorf("ended at %+v", r.Last)
			}
		})
	}
}

func TestOneStepIsTheGradientOfTheMeanLoss(t *testing.T) {
	model := must(models.NewNetwork[float64](models.Network{Shape: []int{1}}, 2, 1))
	model.Weights = append(model.Weights, model.Weights[0]) // listed twice, moved once
	task := &Task{Model: model, Train: &datasets.Set[float64]{X: []float64{1, 2}, Y: []float64{3, 5}, Features: 1}}
	w := weightsOf(task)[0]
	r := must(Run(t.Context(), task, gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(0.1)), Options{Steps: 1}))
	e1, e2 := w-3, 2*w-5
	got, want := append(weightsOf(task), r.Last.TrainLoss), []float64{w - 0.1*(e1+2*e2), -0.1 * (e1 + e2), (e1*e1 + e2*e2) / 2}
	if !floats.EqualApprox(got, want, 1e-14) || r.Metric.Name != "rmse" || math.Abs(r.Test*r.Test-r.Best.ValidationLoss) > 1e-12 {
		t.Errorf("weight, bias and loss %v, want %v; %s %v", got, want, r.Metric.Name, r.Test)
	}
}

func TestEvaluationCoversEveryRowAtAnyBatchSize(t *testing.T) {
	net := models.Network{Shape: []int{4}, Classes: 3}
	set := blobs[float64]().Sample(23, 1)
	w := must(NewEvaluator(must(models.NewNetwork[float64](net, 1, 1)), 1)).Weights()
	var logits []float64
	var loss, accuracy float64
	for i, label := range set.Y {
		row := make([]float64, 3)
		for f, x := range set.X[4*i : 4*i+4] {
			floats.AddScaled(row, x, w[3*f:3*f+3])
		}
		logits, loss = append(logits, row...), loss+(floats.LogSumExp(row)-row[int(label)])/23
		if floats.MaxIdx(row) == int(label) {
			accuracy += 1.0 / 23
		}
	}
	for _, batch := range []int{1, 3, 5, 23, 64} {
		for _, scalarCost := range []bool{false, true} {
			model := must(models.NewNetwork[float64](net, batch, 1))
			if scalarCost {
				model.Loss = must(gorgonia.Mean(model.Loss))
			}
			e := must(NewEvaluator(model, 1))
			got := append(must(e.Predict(&datasets.Set[float64]{X: set.X, Features: 4})), must(e.Loss(set)), must(e.Accuracy(set)))
			if want := append(slices.Clone(logits), loss, accuracy); !floats.EqualApprox(got, want, 1e-12) {
				t.Errorf("batch %d, scalar cost %t:\n got %v\nwant %v", batch, scalarCost, got, want)
			}
		}
	}
}

func TestValidatingDoesNotChangeTheTrajectory(t *testing.T) {
	for name, solver := range allSolvers {
		trajectory := func(options Options, meddle bool) (losses []float64, end string) {
			task := classifier[float32]()
			options.Steps = 12
			options.OnStep = func(_ int, loss float64) error {
				if losses, end = append(losses, loss), learnt(task); meddle {
					must(must(NewEvaluator(task.Model, 1)).Loss(task.Test))
				}
				return nil
			}
			must(Run(t.Context(), task, solver(task.Model.Loss, 12), options))
			return losses, end
		}
		quiet, quietEnd := trajectory(Options{ValidateEvery: 100, Threads: 1}, false)
		busy, busyEnd := trajectory(Options{ValidateEvery: 1, Watch: true, Threads: 2}, true)
		if !slices.Equal(quiet, busy) || quietEnd != busyEnd {
			t.Errorf("%s: losses %v without validation, %v with", name, quiet, busy)
		}
	}
}

func TestEverySolverSeesTheSameBatches(t *testing.T) {
	var first []float32
	for name, solver := range allSolvers {
		task := classifier[float32]()
		var seen []float32
		must(Run(t.Context(), task, solver(task.Model.Loss, 9), Options{Steps: 9, OnStep: func(int, float64) error {
			seen = append(seen, memory[float32](task.Model.Input)...)
			return nil
		}}))
		if first == nil {
			first = seen
		}
		if !slices.Equal(seen, first) || slices.Equal(seen[:32], seen[32:64]) {
			t.Errorf("%s saw other batches", name)
		}
	}
}

func TestTheBestIterateIncludesBatchNormStatistics(t *testing.T) {
	for _, byMetric := range []bool{false, true} {
		task := classifier[float64]()
		task.ChooseByMetric = byMetric
		states := map[int]string{}
		r := must(Run(t.Context(), task, &solvers.Adam{Rate: solvers.Constant(0.1)}, Options{Steps: 200, ValidateEvery: 5,
			OnValidation: func(p Point) error { states[p.Step] = learnt(task); return nil }}))
		if r.Best.Step == 0 || r.Best.Step == 200 || learnt(task) != states[r.Best.Step] {
			t.Errorf("the model is not as it was at the best step, %d", r.Best.Step)
		}
		for _, p := range r.History {
			tie := !byMetric || p.ValidationMetric == r.Best.ValidationMetric
			if p.ValidationMetric > r.Best.ValidationMetric || tie && p.ValidationLoss < r.Best.ValidationLoss {
				t.Errorf("%+v beats the best, %+v", p, r.Best)
			}
		}
	}
}

func TestTheBestIterateAmongTinyLosses(t *testing.T) {
	task := parabola(3e-9)
	r := must(Run(t.Context(), task, &scripted{[]float64{2e-9, 1.0001e-9, 1e-9, 1.0002e-9}}, Options{Steps: 4}))
	if r.Best.Step != 3 || weightsOf(task)[0] != 1e-9 || r.Test != r.Best.ValidationLoss {
		t.Errorf("best %+v, weight %v", r.Best, weightsOf(task))
	}
}

func TestTheBestIterateWhenTheFirstLossIsNaN(t *testing.T) {
	// The loss √(w−x) is NaN on the validation row until w passes 1.
	g := gorgonia.NewGraph()
	w := gorgonia.NewScalar(g, tensor.Float64, gorgonia.WithName("w"), gorgonia.WithValue(0.5))
	x := gorgonia.NewVector(g, tensor.Float64, gorgonia.WithName("x"), gorgonia.WithShape(2))
	task := &Task{Model: &models.Model{Input: x, Loss: must(gorgonia.Sqrt(must(gorgonia.Sub(w, x)))), Weights: gorgonia.Nodes{w}},
		Train: &datasets.Set[float64]{X: []float64{0}, Features: 1}, Validation: &datasets.Set[float64]{X: []float64{1}, Features: 1}}
	r := must(Run(t.Context(), task, &scripted{[]float64{10, 5, 0.7, 17}}, Options{Steps: 4}))
	if !math.IsNaN(r.History[0].ValidationLoss) || r.Best.Step != 2 || r.Test != 2 {
		t.Errorf("history %+v, best %+v", r.History, r.Best)
	}
}

func TestDivergenceReturnsTheBestIterateAndAnError(t *testing.T) {
	task := parabola(3)
	r, err := Run(t.Context(), task, &scripted{[]float64{1, 1e200}}, Options{Steps: 9})
	if !errors.Is(err, solvers.ErrNotFinite) || r.Last.Step != 2 || r.Test != 1 || weightsOf(task)[0] != 1 {
		t.Errorf("result %+v, error %v", r, err)
	}
}

func TestBudgetInEvaluations(t *testing.T) {
	task := classifier[float32]()
	r := must(Run(t.Context(), task, &solvers.SAM{Loss: task.Model.Loss}, Options{Evaluations: 21, ValidateEvery: 5}))
	var at []int
	for _, p := range r.History {
		at = append(at, p.Forward)
	}
	if !slices.Equal(at, []int{0, 6, 10, 16, 20}) || r.Last.Step != 10 {
		t.Errorf("validated at %v evaluations, in %d steps", at, r.Last.Step)
	}
}

func TestWaysToEndEarly(t *testing.T) {
	own := errors.New("the caller's own")
	for _, c := range []struct {
		give, want error
		best       int
	}{{ErrStop, nil, 7}, {own, own, 5}, {nil, context.Canceled, 5}} {
		ctx, cancel := context.WithCancel(t.Context())
		r, err := Run(ctx, parabola(3), &solvers.SGD{}, Options{Steps: 99, ValidateEvery: 5, OnStep: func(steps int, _ float64) error {
			if steps < 7 {
				return nil
			} else if c.give == nil {
				cancel()
			}
			return c.give
		}})
		if cancel(); !errors.Is(err, c.want) || r.Last.Step != 7 || r.Best.Step != c.best {
			t.Errorf("%v: error %v, last %+v, best %+v", c.give, err, r.Last, r.Best)
		}
	}
}

func TestStepsAllocateNothing(t *testing.T) {
	for _, name := range []string{"sgd", "powerhp"} {
		for _, data := range []datasets.Source{blobs[float32](), blobs[float32]().Sample(45, 1)} {
			allocations := func(steps int) float64 {
				return testing.AllocsPerRun(3, func() {
					model := must(models.NewNetwork[float32](models.Network{Shape: []int{4}, Hidden: []int{6}, Classes: 3}, 8, 1))
					task := &Task{Model: model, Train: data, Validation: blobs[float32]().Sample(9, 1)}
					must(Run(t.Context(), task, allSolvers[name](model.Loss, steps), Options{Steps: steps, ValidateEvery: steps}))
				})
			}
			// Gorgonia's pools make the set-up vary a little.
			if few, many := allocations(10), allocations(5010); many-few > 500 {
				t.Errorf("%s on a %v: %v allocations in 10 steps, %v in 5010", name, reflect.TypeOf(data), few, many)
			}
		}
	}
}

func TestMistakesAreClearErrors(t *testing.T) {
	for want, spoil := range map[string]func(*Task, *Options){
		"set Steps":              func(_ *Task, o *Options) { o.Steps = 0 },
		"negative":               func(_ *Task, o *Options) { o.ValidateEvery = -1 },
		"Model with a Loss":      func(t *Task, _ *Options) { t.Model = nil },
		"no Weights":             func(t *Task, _ *Options) { t.Model.Weights = nil },
		"no starting value":      func(t *Task, _ *Options) { t.Model.Weights[0] = t.Model.Output },
		"must be an input node":  func(t *Task, _ *Options) { t.Model.Target = t.Model.Output },
		"are one node":           func(t *Task, _ *Options) { t.Model.Target = t.Model.Input },
		"has no Input":           func(t *Task, _ *Options) { t.Model.Input, t.Model.Target = nil, nil },
		"needs a set":            func(t *Task, _ *Options) { t.Train = nil },
		"own precision":          func(t *Task, _ *Options) { t.Train = blobs[float64]() },
		"Sample method":          func(t *Task, _ *Options) { t.Train, t.Validation = blobs[float32](), nil },
		"Test: the data has 64":  func(t *Task, _ *Options) { t.Test = datasets.Digits[float32]() },
		"Target has shape":       func(t *Task, _ *Options) { t.Train.(*datasets.Set[float32]).Classes = 5 },
		"row 0 has label 7":      func(t *Task, _ *Options) { t.Train.(*datasets.Set[float32]).Y[0] = 7 },
		"has no Measure":         func(t *Task, _ *Options) { t.Metric.Name = "recall" },
		"cannot be put in a che": func(_ *Task, o *Options) { o.Checkpoint.Dir = t.TempDir() },
	} {
		task, options := classifier[float32](), Options{Steps: 1}
		spoil(task, &options)
		if r, err := Run(t.Context(), task, gorgonia.NewAdamSolver(), options); r != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

// BenchmarkLoop sets a run, with its batches and validations, beside the solver's steps on one fixed batch.
func BenchmarkLoop(b *testing.B) {
	data := &datasets.Set[float32]{X: make([]float32, 400*150), Y: make([]float32, 400), Features: 150}
	random.Normal(data.X, 1, 0)
	kernel.Fill(data.Y, 10)
	start := func(steps int) (*Task, gorgonia.Solver) {
		model := must(models.PhaseRetrieval[float32](150, 32, 1))
		task, solver := &Task{Model: model, Train: data, Replace: true}, &solvers.PowerHP{Loss: model.Loss, Steps: steps, Threads: 1}
		must(Run(b.Context(), task, solver, Options{Steps: steps, Threads: 1}))
		return task, solver
	}
	b.Run("run", func(b *testing.B) { start(b.N) })
	b.Run("solver alone", func(b *testing.B) {
		task, _ := start(1)
		solver, weights := &solvers.PowerHP{Loss: task.Model.Loss, Steps: b.N, Threads: 1}, gorgonia.NodesToValueGrads(task.Model.Weights)
		for range b.N {
			if err := solver.Step(weights); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("set-up", func(b *testing.B) {
		for b.Loop() {
			start(1)
		}
	})
}
