package catalog

import (
	"errors"
	"math"
	"strconv"

	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
)

// networkProblems train a network of the user's choice on rows of data.
func networkProblems() []problemEntry {
	digitsSettings := []Setting{labelNoiseSetting(), batchSetting(32), precisionSetting(), metricSetting()}
	onDigits := byPrecision(digits[float32], digits[float64])
	synthetic := func(name, help, model string, classes int, own ...Setting) problemEntry {
		return problemEntry{
			Entry: Entry{name, help, append(own,
				integer("d", 50, 1, 100_000, "features"),
				integer("rows", 2000, 20, 10_000_000, "split 60/20/20"),
				number("noise", 0.1, 0, 100, "deviation of the noise on a score whose own is about 1"),
				batchSetting(32), precisionSetting(), metricSetting())},
			model: model,
			make: func(v values, m *Model) (*Problem, error) {
				return inPrecision(v, linearTruth[float32], linearTruth[float64])(v, m, classes)
			},
		}
	}
	return []problemEntry{
		{Entry{"digits", "classify 1,797 handwritten digits of 8×8 pixels", digitsSettings}, "mlp", onDigits},
		{Entry{"deep-mlp", "the digits, through ten ReLU layers of 16 units", digitsSettings}, "mlp:widths=16x16x16x16x16x16x16x16x16x16", onDigits},
		fashionMNIST(),
		synthetic("linear-regression", "fit a noisy linear function", "linear", 0),
		synthetic("logistic-regression", "classify by the sign of a noisy linear function", "logistic", 2),
		synthetic("outlier-regression", "fit a linear function despite gross errors in the training and validation targets", "linear", 0,
			number("outliers", 0.1, 0, 1, "share of targets with an error of deviation 20")),
	}
}

func labelNoiseSetting() Setting {
	return number("label-noise", 0, 0, 1, "share of training and validation labels that are wrong")
}

// parts are the three sets of one instance.
type parts[T kernel.Float] struct{ train, validation, test *datasets.Set[T] }

// layout is what a network must know of its data. shape is nil unless a row is an image, and classes 0 for regression.
type layout struct {
	features int
	shape    []int
	classes  int
	schema   *datasets.Schema // nil where the rows come from no file
}

// supervised returns the problem of fitting a model to the sets that split makes for each seed.
func supervised[T kernel.Float](m *Model, data layout, batch int, split func(seed uint64) (parts[T], error)) (*Problem, error) {
	net, err := m.network(data.features, data.shape, data.classes)
	if err != nil {
		return nil, err
	}
	if net.BatchNorm && batch == 1 {
		return nil, errors.New("batch norm needs a batch of at least 2 to learn its statistics")
	}
	activations := data.features
	for _, width := range net.Hidden {
		activations += width
	}
	for stage, filters := range net.Filters {
		activations += filters * data.features >> (2 * stage)
	}
	if err := checkSize("a batch's way through the model", batch, activations); err != nil {
		return nil, err
	}
	// Building it once refuses a model that cannot work before any trial starts.
	if _, err := models.NewNetwork[T](net, batch, 0); err != nil {
		return nil, err
	}
	p := &Problem{Steps: 10_000, Metric: train.Metric{Name: "rmse", Measure: (*train.Evaluator).RMSE}, Loss: SquaredError, presets: networkRates(net, batch)}
	if data.classes > 0 {
		p.Metric = train.Metric{Name: "accuracy", HigherIsBetter: true, Measure: (*train.Evaluator).Accuracy}
		p.Loss = CrossEntropy
	}
	p.New = func(seed uint64) (*Instance, error) {
		sets, err := split(random.Named(seed, "data"))
		if err != nil {
			return nil, err
		}
		model, err := models.NewNetwork[T](net, batch, random.Named(seed, "start"))
		if err != nil {
			return nil, err
		}
		return &Instance{
			Task: &train.Task{Model: model, Train: sets.train, Validation: sets.validation, Test: sets.test,
				Metric: p.Metric, ChooseByMetric: data.classes > 0, Seed: random.Named(seed, "batches")},
			Rows:     sets.train.Rows() + sets.validation.Rows() + sets.test.Rows(),
			Features: data.features,
			Network:  &net,
			Schema:   data.schema,
		}, nil
	}
	return p, nil
}

// networkRates suits features and targets of about unit scale.
func networkRates(net models.Network, batch int) map[string]string {
	features := float64(tensor.Shape(net.Shape).TotalSize())
	sgd, momentum, adam := 0.3, 0.06, 0.01
	switch {
	case net.Classes == 0:
		// A squared error's curvature grows with the features, and is greatest when they move together.
		sgd = min(0.02, 0.25/features)
		momentum, adam = sgd/4, 0.003
	case len(net.Filters) > 0 || len(net.Hidden) > 2:
		sgd, momentum, adam = 0.1, 0.01, 0.005
	case features > 200:
		sgd, momentum, adam = 0.1, 0.02, 0.003
	}
	small := min(1, float64(batch)/32) // these were measured at 32 rows, and fewer are noisier
	return rates(sgd*small, momentum*small, adam*math.Sqrt(small))
}

// fifthForTest is the Overlap of splits that keep a fifth of the rows for testing.
const fifthForTest = 0.2 / 0.8

func splitOf[T kernel.Float](all *datasets.Set[T], seed uint64) (p parts[T], err error) {
	p.train, p.validation, p.test, err = all.Split(0.2, 0.2, seed)
	return p, err
}

// withLabelNoise leaves the test set clean.
func (p parts[T]) withLabelNoise(fraction float64, seed uint64) (_ parts[T], err error) {
	if p.train, err = p.train.WithLabelNoise(fraction, random.Named(seed, "training labels")); err == nil {
		p.validation, err = p.validation.WithLabelNoise(fraction, random.Named(seed, "validation labels"))
	}
	return p, err
}

func digits[T kernel.Float](v values, m *Model) (*Problem, error) {
	all := datasets.Digits[T]()
	data := layout{features: all.Features, shape: all.Shape, classes: all.Classes, schema: digitsSchema(all)}
	p, err := supervised(m, data, v.int("batch"), func(seed uint64) (parts[T], error) {
		sets, err := splitOf(all, seed)
		if err != nil {
			return sets, err
		}
		return sets.withLabelNoise(v.float("label-noise"), seed)
	})
	if err == nil {
		p.Overlap = fifthForTest
	}
	return p, err
}

// digitsSchema describes the file that the digits come from: pixels from 0 to 16, then the label.
func digitsSchema[T kernel.Float](all *datasets.Set[T]) *datasets.Schema {
	s := &datasets.Schema{Columns: all.Features + 1, Shape: all.Shape, Target: datasets.Column{Name: "label", Position: all.Features + 1}}
	for i := range all.Features {
		s.Features = append(s.Features, datasets.Column{Name: strconv.Itoa(i + 1), Position: i + 1, Scale: 16})
	}
	for class := range all.Classes {
		s.Target.Categories = append(s.Target.Categories, strconv.Itoa(class))
	}
	return s
}

// linearTruth draws normal features and scores them with a hidden vector. With two classes the label is the score's sign.
func linearTruth[T kernel.Float](v values, m *Model, classes int) (*Problem, error) {
	d, rows := v.int("d"), v.int("rows")
	if err := checkSize("the data", rows, d); err != nil {
		return nil, err
	}
	return supervised(m, layout{features: d, classes: classes}, v.int("batch"), func(seed uint64) (parts[T], error) {
		truth := normals[T](d, 1/math.Sqrt(float64(d)), seed, "truth")
		all := &datasets.Set[T]{X: normals[T](rows*d, 1, seed, "features"), Y: normals[T](rows, v.float("noise"), seed, "noise"), Features: d, Classes: classes}
		for i := range all.Y {
			score := kernel.Dot(all.X[i*d:(i+1)*d], truth) + all.Y[i]
			switch {
			case classes == 0:
				all.Y[i] = score
			case score > 0:
				all.Y[i] = 1
			default:
				all.Y[i] = 0
			}
		}
		sets, err := splitOf(all, seed)
		if err == nil {
			addOutliers(sets.train.Y, v.float("outliers"), seed, "training outliers")
			addOutliers(sets.validation.Y, v.float("outliers"), seed, "validation outliers")
		}
		return sets, err
	})
}

// addOutliers spoils the first rows, which are as random as any others.
func addOutliers[T kernel.Float](y []T, share float64, seed uint64, purpose string) {
	for i, e := range normals[T](int(math.Round(share*float64(len(y)))), 20, seed, purpose) {
		y[i] += e
	}
}
