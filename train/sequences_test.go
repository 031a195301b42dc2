package train

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/layers"
	"github.com/basinopt/basin/solvers"
)

// votes has sequences of the tokens 0 to 2. The label is the commonest, and row numbers the example.
func votes(rows, longest int, seed uint64) datasets.Fields {
	rng := rand.New(rand.NewPCG(seed, 0))
	tokens, labels, numbers := make(datasets.Sequences[int], rows), make(datasets.Values[int], rows), make(datasets.Values[int], rows)
	importance := make(datasets.Values[float32], rows)
	for i := range rows {
		labels[i], numbers[i], importance[i] = rng.IntN(3), i, 0.5+rng.Float32()
		for step := range 1 + rng.IntN(longest) {
			tokens[i] = append(tokens[i], labels[i])
			if step%3 == 2 {
				tokens[i][step] = rng.IntN(3)
			}
		}
	}
	return datasets.Fields{"tokens": tokens, "row": numbers, "label": labels, "importance": importance}
}

// A counter scores each class by a sum over the tokens, times a scalar gain. Only the first graph has values.
type counter struct {
	masked, resizable bool
	built             []*models.Model
}

func (c *counter) build(batch, length int) (*models.Model, error) {
	g := gorgonia.NewGraph()
	node := func(name string, dtype tensor.Dtype, shape ...int) *gorgonia.Node {
		return gorgonia.NewTensor(g, dtype, len(shape), gorgonia.WithShape(shape...), gorgonia.WithName(name))
	}
	table, gain := node("table", tensor.Float64, 3, 3), gorgonia.NewScalar(g, tensor.Float64, gorgonia.WithName("gain"))
	m := &models.Model{
		Inputs:  gorgonia.Nodes{node("tokens", tensor.Int, batch, length), node("row", tensor.Int, batch)},
		Targets: gorgonia.Nodes{node("label", tensor.Int, batch), node("importance", tensor.Float64, batch)},
		Weights: gorgonia.Nodes{table, gain},
	}
	scores := must(layers.Embedding(table, m.Inputs[0]))
	if c.masked {
		m.Mask = node("mask", tensor.Float64, batch, length)
		scores = must(gorgonia.BroadcastHadamardProd(scores, m.Mask, nil, []byte{2}))
	}
	m.Output = must(gorgonia.HadamardProd(must(gorgonia.Sum(scores, 1)), gain))
	m.Loss = must(gorgonia.HadamardProd(must(layers.CrossEntropy(m.Output, m.Targets[0], nil)), m.Targets[1]))
	if c.resizable {
		m.Resize = c.build
	}
	if c.built = append(c.built, m); len(c.built) > 1 {
		return m, nil
	}
	start := tensor.New(tensor.WithShape(3, 3), tensor.WithBacking([]float64{0, .2, .1, .3, 0, -.1, .2, .4, 0}))
	return m, errors.Join(gorgonia.Let(table, start), gorgonia.Let(gain, 0.7))
}

func counters() map[string]*counter {
	return map[string]*counter{"exact": {resizable: true}, "padded": {masked: true, resizable: true}, "fixed": {masked: true}}
}

func (c *counter) task(rows int) *Task {
	return &Task{Model: must(c.build(4, 21)), Train: votes(rows, 21, 1), Validation: votes(19, 15, 2), Seed: 3}
}

func TestFieldsScoreAsPlainLoopsDo(t *testing.T) {
	data := votes(37, 21, 5)
	for name, c := range counters() {
		task := c.task(30)
		must(Run(t.Context(), task, &solvers.SGD{}, Options{Steps: 9}))
		w := weightsOf(task)
		var outputs []float64
		var loss, accuracy float64
		for row, tokens := range data["tokens"].(datasets.Sequences[int]) {
			scores, label := make([]float64, 3), data["label"].(datasets.Values[int])[row]
			for _, token := range tokens {
				floats.AddScaled(scores, w[9], w[3*token:][:3])
			}
			outputs = append(outputs, scores...)
			loss += (floats.LogSumExp(scores) - scores[label]) * data["importance"].AppendRow(nil, row)[0] / 37
			if floats.MaxIdx(scores) == label {
				accuracy += 1.0 / 37
			}
		}
		e := must(NewEvaluator(task.Model, 1))
		if got := []float64{must(e.Loss(data)), must(e.Accuracy(data))}; !floats.EqualApprox(got, []float64{loss, accuracy}, 1e-9) {
			t.Errorf("%s: loss and accuracy %v, want %v and %v", name, got, loss, accuracy)
		}
		if got := must(e.Predict(datasets.Fields{"tokens": data["tokens"], "row": data["row"]})); !floats.EqualApprox(got, outputs, 1e-9) {
			t.Errorf("%s: predictions %v, want %v", name, got, outputs)
		}
	}
}

func TestEveryKindOfSolverLearnsOnManyGraphs(t *testing.T) {
	for name, solver := range map[string]func(loss *gorgonia.Node) gorgonia.Solver{
		"Gorgonia's": func(*gorgonia.Node) gorgonia.Solver { return gorgonia.NewAdamSolver(gorgonia.WithLearnRate(0.02)) },
		"SGD":        func(*gorgonia.Node) gorgonia.Solver { return &solvers.SGD{} },
		"PowerHP":    func(loss *gorgonia.Node) gorgonia.Solver { return &solvers.PowerHP{Loss: loss, Steps: 1000} },
		"ZoVH":       func(loss *gorgonia.Node) gorgonia.Solver { return &solvers.ZoVH{Loss: loss, Steps: 1000} },
	} {
		for kind, c := range counters() {
			task := c.task(50)
			s := solver(task.Model.Loss)
			result := must(Run(t.Context(), task, s, Options{Steps: 1000, ValidateEvery: 250}))
			if result.Metric.Name != "accuracy" || result.Test < 0.9 || result.Best.ValidationLoss > result.History[0].ValidationLoss/3 {
				t.Errorf("%s, %s: %s %v, loss %v", name, kind, result.Metric.Name, result.Test, result.Best.ValidationLoss)
			}
			if loss := lossField(s); loss != nil && *loss != task.Model.Loss {
				t.Errorf("%s, %s: the solver is left with another graph's loss", name, kind)
			}
		}
	}
}

// A spy is a solver with a Loss that records the batch of each step.
type spy struct {
	Loss    *gorgonia.Node
	batches []batch
}

func (*spy) Report() solvers.Report { return solvers.Report{} }

func (s *spy) Step([]gorgonia.ValueGrad) error {
	g := s.Loss.Graph()
	s.batches = append(s.batches, batch{slices.Clone(g.ByName("row")[0].Value().(*tensor.Dense).Ints()), g.ByName("tokens")[0].Shape()[1]})
	return nil
}

func TestEachPassTakesEveryRowOnce(t *testing.T) {
	const rows, passes = 50, 3
	for name, c := range counters() {
		task := c.task(rows)
		s := &spy{Loss: task.Model.Loss}
		must(Run(t.Context(), task, s, Options{Steps: 100}))
		var orders []string
		for range passes {
			var order []int
			for len(order) < rows {
				b := s.batches[0]
				order, s.batches = append(order, b.rows...), s.batches[1:]
				longest := 0
				for _, row := range b.rows {
					length := len(task.Train.(datasets.Fields)["tokens"].AppendRow(nil, row))
					if longest = max(longest, length); length != b.length && !c.masked {
						t.Fatalf("%s: a row of length %d went to a graph of length %d", name, length, b.length)
					}
				}
				if c.resizable && 4*b.length > 5*longest {
					t.Errorf("%s: length %d is padded to %d", name, longest, b.length)
				}
			}
			orders = append(orders, fmt.Sprint(order))
			if distinct := len(slices.Compact(slices.Sorted(slices.Values(order)))); distinct != rows || c.resizable && len(order) != rows {
				t.Errorf("%s: a pass took %d rows, %d of them distinct", name, len(order), distinct)
			}
		}
		if len(slices.Compact(orders)) != passes {
			t.Errorf("%s: two passes had the same order", name)
		}
		shapes := map[string]bool{}
		for _, m := range c.built {
			shapes[fmt.Sprint(m.Inputs[0].Shape())] = true
		}
		if len(shapes) != len(c.built) {
			t.Errorf("%s: built %d graphs for %d shapes", name, len(c.built), len(shapes))
		}
	}
}

func TestReplacementDrawsAllRowsAlike(t *testing.T) {
	task := counters()["exact"].task(20)
	task.Replace = true
	s := &spy{Loss: task.Model.Loss}
	must(Run(t.Context(), task, s, Options{Steps: 5000, ValidateEvery: 5000}))
	counts := make([]float64, 20)
	for _, b := range s.batches {
		for _, row := range b.rows {
			counts[row]++
		}
	}
	if slices.Min(counts) < 800 || slices.Max(counts) > 1200 {
		t.Errorf("each row should be drawn about 1000 times: %v", counts)
	}
}

func TestGraphsAreBounded(t *testing.T) {
	c := counters()["exact"]
	model, data := must(c.build(1, 1)), votes(3*maxGraphs, 2*maxGraphs, 1)
	s := newScorer[float64](model, 1)
	if loss := must(s.loss(data, nil)); !finite(loss) || len(c.built) <= maxGraphs+1 || len(s.resized) != maxGraphs {
		t.Errorf("loss %v, with %d graphs built and %d kept", loss, len(c.built), len(s.resized))
	}
}

func TestSequencesResumeToTheSameBits(t *testing.T) {
	for name := range counters() {
		run := func(dir string, stop int, change func(*Task)) (string, error) {
			task := counters()[name].task(30)
			change(task)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, err := Run(ctx, task, &solvers.PowerHP{Loss: task.Model.Loss, Steps: 60}, Options{Steps: 60, Checkpoint: Checkpoint{Dir: dir},
				OnStep: func(step int, _ float64) error {
					if step == stop {
						cancel()
					}
					return nil
				}})
			return learnt(task), err
		}
		dir, same := t.TempDir(), func(*Task) {}
		if _, err := run(dir, 23, same); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		if got, want := must(run(dir, 0, same)), must(run("", 0, same)); got != want {
			t.Errorf("%s: resumed to %s, want %s", name, got, want)
		}
		_, err := run(dir, 0, func(task *Task) { task.Train.(datasets.Fields)["tokens"].(datasets.Sequences[int])[7][0] ^= 1 })
		if err == nil || !strings.Contains(err.Error(), "training data") {
			t.Errorf("%s: other tokens gave %v", name, err)
		}
	}
}

// With a Resize, 6 rows in batches of 8 are one short batch, and must train as a model built for 6 does.
func TestShortBatchSharesWeightsAndStatistics(t *testing.T) {
	net := models.Network{Shape: []int{4}, Hidden: []int{5}, Classes: 3, BatchNorm: true}
	var states [][]float64
	for _, batch := range []int{6, 8} {
		model := must(models.NewNetwork[float64](net, batch, 1))
		model.Weights = model.Weights[1:] // the first is frozen, and must still be shared
		model.Resize = func(batch, _ int) (*models.Model, error) { return models.NewNetwork[float64](net, batch, 2) }
		task := &Task{Model: model, Train: blobs[float64]().Sample(6, 1)}
		result := must(Run(t.Context(), task, &solvers.SGD{}, Options{Steps: 20}))
		statistics := graph.Statistics(model.Loss.Graph())
		states = append(states, slices.Concat(weightsOf(task), statistics["batchnorm.0.running_mean"], []float64{result.Test, float64(result.Best.Step)}))
	}
	if !floats.EqualApprox(states[0], states[1], 1e-10) || states[0][len(states[0])-1] == 0 {
		t.Errorf("a short batch gave %v, want %v", states[1], states[0])
	}
}

func TestOutputForEachStepIsCutToItsRow(t *testing.T) {
	g := gorgonia.NewGraph()
	x := gorgonia.NewTensor(g, tensor.Float32, 3, gorgonia.WithShape(2, 3, 2), gorgonia.WithName("x"))
	labels := gorgonia.NewMatrix(g, tensor.Int, gorgonia.WithShape(2, 3), gorgonia.WithName("labels"))
	mask := gorgonia.NewMatrix(g, tensor.Float32, gorgonia.WithShape(2, 3), gorgonia.WithName("mask"))
	output := must(gorgonia.Neg(x))
	e := must(NewEvaluator(&models.Model{Input: x, Target: labels, Mask: mask, Output: output, Loss: must(layers.CrossEntropy(output, labels, mask))}, 1))
	data := datasets.Fields{"x": datasets.Sequences[float64]{{1, 2}, {4, 3, 5, 6, 7, 8}, {2, 1, 3, 4}}, "labels": datasets.Sequences[int]{{0}, {1, 1, 0}, {0, 0}}}
	if got := must(e.Predict(data)); !slices.Equal(got, []float64{-1, -2, -4, -3, -5, -6, -7, -8, -2, -1, -3, -4}) {
		t.Errorf("predictions %v", got)
	}
	right, wrong := math.Log1p(math.Exp(-1)), math.Log1p(math.E)
	want := []float64{4.0 / 6, (right + (2*right+wrong)/3 + (right+wrong)/2) / 3}
	if got := []float64{must(e.Accuracy(data)), must(e.Loss(data))}; !floats.EqualApprox(got, want, 1e-6) {
		t.Errorf("accuracy and loss %v, want %v", got, want)
	}
}

func TestSetFeedsIntegerNodes(t *testing.T) {
	m := must(counters()["exact"].build(2, 2))
	e := must(NewEvaluator(&models.Model{Input: m.Inputs[0], Target: m.Targets[0], Output: m.Output, Loss: m.Output}, 1))
	set := &datasets.Set[float32]{X: []float32{1, 2}, Y: []float32{1}, Features: 2, Classes: 3}
	if got := must(e.Predict(set)); !floats.EqualApprox(got, []float64{0.35, 0.28, -0.07}, 1e-9) {
		t.Errorf("predictions %v", got)
	}
	set.X[0] = 1.5
	if _, err := e.Predict(set); err == nil || !strings.Contains(err.Error(), "takes integers") {
		t.Errorf("a fraction gave %v", err)
	}
}

func TestMistakesWithFields(t *testing.T) {
	with := func(name string, field datasets.Field) func(*Task) {
		return func(task *Task) { task.Train.(datasets.Fields)[name] = field }
	}
	resize := func(change func(m *models.Model)) func(*Task) {
		return func(task *Task) {
			build := task.Model.Resize
			task.Model.Resize = func(batch, length int) (*models.Model, error) {
				m := must(build(batch, length))
				change(m)
				return m, nil
			}
		}
	}
	scalar := func(m *models.Model, value float64) {
		gorgonia.NewScalar(m.Loss.Graph(), tensor.Float64, gorgonia.WithName("frozen"), gorgonia.WithValue(value))
	}
	for want, spoil := range map[string]func(*Task){
		`takes "label", but the data has only`: func(task *Task) {
			maps.DeleteFunc(task.Train.(datasets.Fields), func(name string, _ datasets.Field) bool { return name == "label" })
		},
		`"label" has 2 rows`:                 with("label", datasets.Values[int]{1, 2}),
		`"label": row 1 has a value that is`: with("label", datasets.Values[float64]{1, 0.5, 2}),
		`"label": row 2 has 2 values`:        with("label", datasets.Vectors[int]{{1}, {1}, {1, 2}}),
		`"label": it holds sequences`:        with("label", datasets.Sequences[int]{{1}, {1}, {1}}),
		`"tokens": row 1 has 0 values`:       with("tokens", datasets.Sequences[int]{{1}, {}, {1}}),
		"named as the model's Mask":          with("mask", datasets.Sequences[int]{{1}, {1}, {1}}),
		"in neither Inputs nor Targets":      func(task *Task) { task.Model.Targets = task.Model.Targets[:1] },
		"needs datasets.Fields":              func(task *Task) { task.Train = blobs[float64]().Sample(4, 1) },
		"or a Mask to allow padding":         func(task *Task) { task.Model.Resize, task.Model.Mask = nil, nil },
		"row 0 has 22 steps, but the model takes 21": func(task *Task) {
			task.Model.Resize = nil
			with("tokens", datasets.Sequences[int]{make([]int, 22), {1}, {1}})(task)
		},
		"it returned a model of length 21": func(task *Task) {
			task.Model.Resize = func(int, int) (*models.Model, error) { return task.Model, nil }
		},
		"differ in name, type or order": resize(func(m *models.Model) { slices.Reverse(m.Targets) }),
		`lacks the weight "table"`:      resize(func(m *models.Model) { gorgonia.WithName("other")(m.Weights[0]) }),
		`"frozen" has another value`: func(task *Task) {
			scalar(task.Model, 1)
			resize(func(m *models.Model) { scalar(m, 2) })(task)
		},
	} {
		task := counters()["padded"].task(3)
		spoil(task)
		if _, err := Run(t.Context(), task, &solvers.SGD{}, Options{Steps: 5}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	task := counters()["padded"].task(3)
	_, err := Run(t.Context(), task, &solvers.PowerHP{Loss: must(gorgonia.Mean(task.Model.Loss)), Steps: 5}, Options{Steps: 5})
	if err == nil || !strings.Contains(err.Error(), "that is the model's Loss") {
		t.Errorf("a solver with a loss of its own gave %v", err)
	}
}
