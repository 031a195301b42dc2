package catalog

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
)

// skewedProblems have targets whose rare values are true, so a solver that takes them for outliers misses the mean.
func skewedProblems() []problemEntry {
	settings := func(own Setting) []Setting {
		return []Setting{own,
			integer("d", 20, 1, 10_000, "features"),
			integer("rows", 8000, 20, 10_000_000, "to train on; a quarter as many validate"),
			batchSetting(64), precisionSetting()}
	}
	amounts := func(target func(v values) distribution) problemMaker {
		return func(v values, m *Model) (*Problem, error) {
			return inPrecision(v, meanOfAmounts[float32], meanOfAmounts[float64])(v, m, target(v))
		}
	}
	return []problemEntry{
		{
			Entry: Entry{Name: "rare-events", Help: "give the probability of an event that few rows have",
				Settings: settings(number("share", 0.04, 1e-4, 0.5, "of the rows that have it, roughly"))},
			model: "logistic",
			make:  byPrecision(rareEvents[float32], rareEvents[float64]),
		},
		{
			Entry: Entry{Name: "counts", Help: "Poisson regression, scored by the negative log-likelihood",
				Settings: settings(number("mean", 0.5, 1e-3, 1000, "of the counts"))},
			make: byPrecision(counts[float32], counts[float64]),
		},
		{
			Entry: Entry{Name: "zero-inflated", Help: "predict the mean of an amount that is mostly zero",
				Settings: settings(number("share", 0.15, 1e-3, 0.5, "of the rows that have an amount, roughly"))},
			model: "mlp:widths=16",
			make:  amounts(func(v values) distribution { return hurdle(v.float("share")) }),
		},
		{
			Entry: Entry{Name: "skewed", Help: "predict the mean of a log-normal amount",
				Settings: settings(number("noise", 1, 0, 3, "deviation of the amount's logarithm, given the features"))},
			model: "mlp:widths=16",
			make:  amounts(func(v values) distribution { return logNormal(v.float("noise")) }),
		},
	}
}

// A distribution draws a row's target, and gives that target's mean. a and b are standard normal, and linear in the row's features.
type distribution func(a, b float64, rng *rand.Rand) (y, mean float64)

func bernoulli(share float64) distribution {
	// The sigmoid's mean over a is near that of a sigmoid flattened by this factor.
	offset := math.Log(share/(1-share)) * math.Sqrt(1+math.Pi/8)
	return func(a, _ float64, rng *rand.Rand) (float64, float64) {
		p := sigmoid(offset + a)
		return distuv.Bernoulli{P: p, Src: rng}.Rand(), p
	}
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// unitMean is log-normal with a mean of 1, if z is standard normal.
func unitMean(deviation, z float64) float64 { return math.Exp(deviation*z - deviation*deviation/2) }

func poisson(mean float64) distribution {
	return func(a, _ float64, rng *rand.Rand) (float64, float64) {
		rate := mean * unitMean(0.7, a)
		return distuv.Poisson{Lambda: rate, Src: rng}.Rand(), rate
	}
}

func logNormal(noise float64) distribution {
	return func(_, b float64, rng *rand.Rand) (float64, float64) {
		mean := unitMean(0.5, b)
		return mean * unitMean(noise, rng.NormFloat64()), mean
	}
}

// hurdle is like insurance claims: one score decides whether there is one, and another its size. The mean is about 1.
func hurdle(share float64) distribution {
	occurs, size := bernoulli(share), logNormal(0.5)
	return func(a, b float64, rng *rand.Rand) (float64, float64) {
		event, p := occurs(a, b, rng)
		amount, mean := size(a, b, rng)
		return event * amount / share, p * mean / share
	}
}

// testRows is large because the test set is drawn afresh, and rare targets make a small one noisy.
const testRows = 10_000

// drawParts draws normal features and their targets. It also returns the true mean of each test row's target.
func drawParts[T kernel.Float](v values, target distribution, classes int, seed uint64) (sets parts[T], testMeans []T) {
	d, rng := v.int("d"), rand.New(rand.NewPCG(random.Named(seed, "targets"), 0))
	direction := func(purpose string) []T {
		w := normals[T](d, 1, seed, purpose)
		kernel.Scale(w, T(1/math.Sqrt(kernel.SumSquares(w))), w)
		return w
	}
	a, b := direction("first truth"), direction("second truth")
	draw := func(rows int, purpose string) (*datasets.Set[T], []T) {
		s, means := &datasets.Set[T]{X: normals[T](rows*d, 1, seed, purpose), Y: make([]T, rows), Features: d, Classes: classes}, make([]T, rows)
		for i := range rows {
			x := s.X[i*d:][:d]
			y, mean := target(float64(kernel.Dot(x, a)), float64(kernel.Dot(x, b)), rng)
			s.Y[i], means[i] = T(y), T(mean)
		}
		return s, means
	}
	sets.train, _ = draw(v.int("rows"), "training features")
	sets.validation, _ = draw(v.int("rows")/4, "validation features")
	sets.test, testMeans = draw(testRows, "test features")
	return sets, testMeans
}

const skewedSteps = 3000

func rareEvents[T kernel.Float](v values, m *Model) (*Problem, error) {
	if err := checkSize("the data", v.int("rows")+testRows, v.int("d")); err != nil {
		return nil, err
	}
	p, err := supervised(m, layout{features: v.int("d"), classes: 2}, v.int("batch"), func(seed uint64) (parts[T], error) {
		sets, _ := drawParts[T](v, bernoulli(v.float("share")), 2, seed)
		return sets, nil
	})
	if err != nil {
		return nil, err
	}
	p.Steps, p.Metric, p.presets = skewedSteps, train.Metric{Name: "log-loss", Measure: (*train.Evaluator).LogLoss}, rates(0.2, 0.02, 0.02)
	p.amend(func(instance *Instance) { instance.ChooseByMetric = false }) // the loss is the metric
	return p, nil
}

// meanOfAmounts scores against the true mean, since the targets' own noise would drown the differences between solvers.
func meanOfAmounts[T kernel.Float](v values, m *Model, target distribution) (*Problem, error) {
	if err := checkSize("the data", v.int("rows")+testRows, v.int("d")); err != nil {
		return nil, err
	}
	p, err := supervised(m, layout{features: v.int("d")}, v.int("batch"), func(seed uint64) (parts[T], error) {
		sets, means := drawParts[T](v, target, 0, seed)
		sets.test.Y = means
		return sets, nil
	})
	if err != nil {
		return nil, err
	}
	p.Steps, p.presets = skewedSteps, rates(0.015, 0.0015, 0.002)
	return p, nil
}

func counts[T kernel.Float](v values, _ *Model) (*Problem, error) {
	d, batch := v.int("d"), v.int("batch")
	if err := checkSize("the data", max(v.int("rows")+testRows, batch), d); err != nil {
		return nil, err
	}
	fields := func(s *datasets.Set[T]) datasets.Fields {
		constants := make(datasets.Values[float64], len(s.Y))
		for i, count := range s.Y {
			constants[i], _ = math.Lgamma(float64(count) + 1)
		}
		return datasets.Fields{"features": datasets.Vectors[T](slices.Collect(slices.Chunk(s.X, d))), "count": datasets.Values[T](s.Y), "log-factorial": constants}
	}
	p := &Problem{Steps: skewedSteps, Metric: train.Metric{Name: "log-loss", Measure: (*train.Evaluator).Loss}, presets: rates(0.03, 0.003, 0.006)}
	p.New = func(seed uint64) (*Instance, error) {
		model, err := models.NewPoissonRegression[T](d, batch)
		if err != nil {
			return nil, err
		}
		sets, _ := drawParts[T](v, poisson(v.float("mean")), 0, random.Named(seed, "data"))
		return onFields(p, model, fields(sets.train), fields(sets.validation), fields(sets.test), d, seed), nil
	}
	return p, nil
}

func onFields(p *Problem, model *models.Model, training, validation, test datasets.Fields, features int, seed uint64) *Instance {
	return &Instance{
		Task:     &train.Task{Model: model, Train: training, Validation: validation, Test: test, Metric: p.Metric, Seed: random.Named(seed, "batches")},
		Rows:     training.Rows() + validation.Rows() + test.Rows(),
		Features: features,
	}
}
