package predict_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/layers"
	"github.com/basinopt/basin/models/predict"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func near(t *testing.T, what string, got, want []float64) {
	t.Helper()
	if len(got) != len(want) || !floats.EqualApprox(got, want, 1e-10) {
		t.Errorf("%s: got %.60s, want %.60s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// trained has BatchNorm's statistics away from their start.
func trained(t *testing.T, net models.Network, batch int) *models.Model {
	model := must(models.NewNetwork[float64](net, batch, 1))
	digits := datasets.Digits[float64]()
	digits.X, digits.Y = digits.X[:100*64], digits.Y[:100]
	must(train.Run(t.Context(), &train.Task{Model: model, Train: digits, KeepLast: true}, &solvers.Adam{}, train.Options{Steps: 5, ValidateEvery: 5}))
	return model
}

var networks = map[string]models.Network{
	"logistic": {Shape: []int{64}, Classes: 10},
	"mlp":      {Shape: []int{64}, Hidden: []int{12, 7}, Classes: 10, BatchNorm: true, Dropout: 0.5},
	"cnn":      {Shape: []int{1, 8, 8}, Filters: []int{3, 4}, Hidden: []int{5}, Classes: 10, BatchNorm: true, Dropout: 0.2},
}

func TestAnyNumberOfRowsGetsTheEvaluatorsAnswers(t *testing.T) {
	digits := datasets.Digits[float64]()
	for name, net := range networks {
		for _, batch := range []int{1, 12, 200} {
			model := trained(t, net, batch)
			p, want := must(predict.New[float64](model)), must(must(train.NewEvaluator(model, 1)).Predict(digits))
			for _, rows := range []int{0, 1, 3, 12, 13, 129, 700} {
				near(t, fmt.Sprint(name, " built for ", batch, ", rows: ", rows), must(p.Predict(nil, digits.X[:rows*64])), want[:rows*10])
			}
			alone := must(predict.New[float64](model, graph.Threads(1)))
			if !slices.Equal(must(alone.Predict(nil, digits.X)), must(p.Predict(nil, digits.X))) {
				t.Errorf("%s: the answers depend on the threads", name)
			}
		}
	}
}

func TestSixteenGoroutinesGetTheAnswersOfOne(t *testing.T) {
	x := datasets.Digits[float64]().X
	for name, net := range networks {
		model := trained(t, net, 8)
		p := must(predict.New[float64](model))
		var want [16][]float64
		rows := func(i int) []float64 { return x[i*64:][:(1+i*i)*64] }
		for i := range want {
			want[i] = must(p.Predict(nil, rows(i)))
		}
		var group sync.WaitGroup
		for i := range want {
			group.Go(func() {
				for range 10 {
					if got, err := p.Predict(nil, rows(i)); err != nil || !slices.Equal(got, want[i]) {
						t.Errorf("%s: goroutine %d got another answer, or the error %v", name, i, err)
					}
				}
			})
		}
		// Meanwhile the model trains on.
		must(train.Run(t.Context(), &train.Task{Model: model, Train: datasets.Digits[float64](), KeepLast: true}, &solvers.Adam{}, train.Options{Steps: 5, ValidateEvery: 5}))
		group.Wait()
	}
}

func TestBatchNormBuiltForOneRowUsesItsStatistics(t *testing.T) {
	model, path, row := trained(t, networks["cnn"], 8), t.TempDir()+"/w.safetensors", datasets.Digits[float64]().X[:64]
	net := networks["cnn"]
	net.Dropout = 0
	one := must(models.NewNetwork[float64](net, 1, 2))
	for _, err := range []error{
		models.SaveWeights(path, model.Weights), models.LoadWeights(path, one.Weights),
		gorgonia.Let(one.Input, tensor.New(tensor.WithShape(1, 1, 8, 8), tensor.WithBacking(row))),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	o := must(graph.NewObjective[float64](one.Output, nil)) // not in evaluation mode
	must(o.Losses(nil))
	near(t, "one row", o.Output(), must(must(predict.New[float64](model)).Predict(nil, row)))
}

func TestModelsOfTokens(t *testing.T) {
	for name, model := range map[string]*models.Model{
		"transformer": must(models.NewTransformer[float64](models.Transformer{Vocabulary: 7, Length: 4, Width: 8, Heads: 2, Blocks: 2}, 4, 1)),
		"lstm":        must(models.NewRecurrent[float64](models.Recurrent{Vocabulary: 7, Length: 4, Width: 4}, 4, 1)),
	} {
		fields := datasets.Fields{"tokens": datasets.Sequences[int]{{1, 2, 3, 4}, {6, 0, 0, 5}, {2, 2, 1, 1}}}
		p, want := must(predict.New[float64](model)), must(must(train.NewEvaluator(model, 1)).Predict(fields))
		near(t, name, slices.Concat(must(p.PredictFields(fields))...), want)
		near(t, name, must(p.Predict(nil, []float64{6, 0, 0, 5})), want[28:56])
		_, err := p.PredictFields(datasets.Fields{"tokens": datasets.Sequences[int]{{1, 2}}})
		wantError(t, err, "row 0 has 2 steps, but the model takes 4")
	}
}

func TestAModelWithSeveralInputs(t *testing.T) {
	model := must(models.NewClickModel[float64](models.Recommender{Users: 5, Items: 4, Width: 3}, 6, 8, 1))
	p, users := must(predict.New[float64](model)), datasets.Values[int]{4, 0, 2}
	fields := datasets.Fields{"user": users, "item": datasets.Values[int]{1, 3, 3}}
	near(t, "clicks", slices.Concat(must(p.PredictFields(fields))...), must(must(train.NewEvaluator(model, 1)).Predict(fields)))
	for want, fields := range map[string]datasets.Fields{
		`takes "item"`:         {"user": users},
		`"item" has 1 rows`:    {"user": users, "item": datasets.Values[int]{1}},
		"outside a table of 4": {"user": users, "item": datasets.Values[int]{1, 4, 1}},
		"takes integers":       {"user": users, "item": datasets.Values[float32]{1, 1.5, 1}},
		"row 1 has 2 values":   {"user": users, "item": datasets.Vectors[int]{{1}, {1, 2}, {1}}},
		"no axis for their":    {"user": users, "item": datasets.Sequences[int]{{1}, {1}, {1}}},
	} {
		_, err := p.PredictFields(fields)
		wantError(t, err, want)
	}
	_, err := p.Predict(nil, []float64{1})
	wantError(t, err, "needs PredictFields")
}

// tagger scores each step by its token and by the sum of its whole sequence, so padding would show.
func tagger(masked bool) func(batch, length int) (*models.Model, error) {
	var build func(batch, length int) (*models.Model, error)
	build = func(batch, length int) (*models.Model, error) {
		g, values := gorgonia.NewGraph(), make([]float64, 5*3)
		random.Normal(values, uint64(length), 0) // a resized graph's own values must not count
		table := gorgonia.NodeFromAny(g, dense.Over(values, []int{5, 3}, false), gorgonia.WithName("table"))
		m := &models.Model{Weights: gorgonia.Nodes{table}, Resize: build}
		m.Input = gorgonia.NewMatrix(g, gorgonia.Int, gorgonia.WithShape(batch, length), gorgonia.WithName("tokens"))
		x := must(layers.Embedding(table, m.Input))
		if masked {
			m.Mask = gorgonia.NewMatrix(g, gorgonia.Float64, gorgonia.WithShape(batch, length), gorgonia.WithName("mask"))
			x = must(gorgonia.BroadcastHadamardProd(x, must(gorgonia.Reshape(m.Mask, []int{batch, length, 1})), nil, []byte{2}))
		}
		m.Output = must(gorgonia.BroadcastAdd(x, must(gorgonia.Reshape(must(gorgonia.Sum(x, 1)), []int{batch, 1, 3})), nil, []byte{1}))
		return m, nil
	}
	return build
}

func TestSequencesOfAnyLength(t *testing.T) {
	sequences := datasets.Sequences[int]{{1, 2}, {4, 4, 3, 1, 0, 2}, {3, 1, 2, 2}, {0, 4}, {2, 3, 1}}
	for _, masked := range []bool{false, true} {
		model := must(tagger(masked)(3, 4))
		p, table := must(predict.New[float64](model)), model.Weights[0].Value().Data().([]float64)
		var want []float64
		for _, tokens := range sequences {
			sum := make([]float64, 3)
			for _, token := range tokens {
				floats.Add(sum, table[3*token:][:3])
			}
			for _, token := range tokens {
				want = append(want, floats.AddTo(make([]float64, 3), sum, table[3*token:][:3])...)
			}
		}
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				near(t, fmt.Sprint("masked ", masked), slices.Concat(must(p.PredictFields(datasets.Fields{"tokens": sequences}))...), want)
			})
		}
		group.Wait()
	}
}

func TestModelsThatCannotPredict(t *testing.T) {
	change := func(change func(m *models.Model)) *models.Model {
		m := must(models.NewNetwork[float64](models.Network{Shape: []int{3}}, 4, 1))
		change(m)
		return m
	}
	for want, model := range map[string]*models.Model{
		"needs an Output":         nil,
		"needs an Input":          change(func(m *models.Model) { m.Input = nil }),
		`on its target "target"`:  change(func(m *models.Model) { m.Output = m.Loss }),
		"depends on the other ro": change(func(m *models.Model) { m.Output = must(gorgonia.SoftMax(m.Output, 0)) }),
		"want float64":            must(models.NewNetwork[float32](models.Network{Shape: []int{3}}, 4, 1)),
	} {
		_, err := predict.New[float64](model)
		wantError(t, err, want)
	}
}
