package catalog

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
)

// recoveryProblems have a hidden truth to find, and local minima on the way.
func recoveryProblems() []problemEntry {
	return []problemEntry{{
		Entry: Entry{"phase-retrieval", "find a signal from the squares of random projections", []Setting{
			integer("d", 150, 1, 100_000, "length of the signal"),
			integer("m", 400, 1, 10_000_000, "measurements"),
			number("units", 1, 1e-3, 1e3, "factor on the signal and on the start"),
			number("noise", 0, 0, 10, "deviation of the noise on a projection, relative to the signal's norm"),
			batchSetting(32), precisionSetting(),
		}},
		make: byPrecision(phaseRetrieval[float32], phaseRetrieval[float64]),
	}, {
		Entry: Entry{"teacher-student", "fit a ReLU layer to another, on fresh samples", []Setting{
			integer("n", 20, 1, 2000, "units of the student"),
			integer("k", 20, 1, 2000, "units of the teacher, and inputs"),
			batchSetting(30), precisionSetting(),
		}},
		make: byPrecision(teacherStudent[float32], teacherStudent[float64]),
	}, {
		Entry: Entry{"matrix-completion", "find a square matrix of low rank from some of its entries", []Setting{
			integer("n", 40, 2, 2000, "rows, and columns"),
			integer("rank", 3, 1, 2000, "of the matrix and of the model"),
			number("observed", 0.3, 0, 1, "share of the entries that are known"),
			batchSetting(32), precisionSetting(),
		}},
		make: byPrecision(matrixCompletion[float32], matrixCompletion[float64]),
	}}
}

// normals draws n values for the given purpose.
func normals[T kernel.Float](n int, deviation float64, seed uint64, purpose string) []T {
	x := make([]T, n)
	random.Normal(x, random.Named(seed, purpose), 0)
	kernel.Scale(x, T(deviation), x)
	return x
}

// leastOverRun is the papers' figure: the best score at any validation, which takes the truth to find.
func leastOverRun(r *train.Result) float64 {
	least := math.Inf(1)
	for _, p := range r.History {
		if p.Metric < least {
			least = p.Metric
		}
	}
	return least
}

func everBelow(goal float64) Extra {
	return Extra{fmt.Sprintf("least error ≤ %g", goal), func(r *train.Result) float64 {
		if leastOverRun(r) <= goal {
			return 1
		}
		return 0
	}}
}

func phaseRetrieval[T kernel.Float](v values, _ *Model) (*Problem, error) {
	d, m, batch, units, noise := v.int("d"), v.int("m"), v.int("batch"), v.float("units"), v.float("noise")
	p := &Problem{
		Loss:    SquaredError,
		Steps:   60_000,
		Metric:  train.Metric{Name: "error"},
		Extras:  []Extra{{"least error", leastOverRun}, everBelow(0.001), everBelow(0.05)},
		presets: phaseRetrievalRates(float64(d), float64(batch), units),
		recipes: phaseRetrievalRecipes(),
	}
	// Noise bounds the error from below; with much of it, finding the right basin no longer shows in the error.
	if noise <= 0.1 {
		p.Metric.Goal = new(max(0.001, 3*noise))
		// The mean loss at a relative error e is about (2e)² times the fourth power of a typical signal's norm. This is at half the goal.
		p.Fitted = math.Pow(*p.Metric.Goal*0.1*float64(d)*units*units, 2)
	}
	p.New = func(seed uint64) (*Instance, error) {
		model, err := models.PhaseRetrieval[T](d, batch, random.Named(seed, "start"))
		if err != nil {
			return nil, err
		}
		start := model.Weights[0].Value().(*tensor.Dense)
		for i := range d {
			start.Set(i, start.Get(i).(T)*T(units))
		}
		truth := normals[T](d, math.Sqrt(0.1)*units, seed, "truth")
		norm := math.Sqrt(kernel.SumSquares(truth))
		data := &datasets.Set[T]{X: normals[T](m*d, 1, seed, "vectors"), Y: normals[T](m, noise*norm, seed, "noise"), Features: d}
		for i := range data.Y {
			y := kernel.Dot(data.X[i*d:(i+1)*d], truth) + data.Y[i]
			data.Y[i] = y * y
		}
		metric := p.Metric
		metric.Measure = func(e *train.Evaluator, _ datasets.Source) (float64, error) {
			var same, opposite float64
			for i, x := range e.Weights() {
				t := float64(truth[i])
				same, opposite = same+(x-t)*(x-t), opposite+(x+t)*(x+t)
			}
			return math.Sqrt(min(same, opposite)) / norm, nil
		}
		task := &train.Task{Model: model, Train: data, Metric: metric, Seed: random.Named(seed, "batches"), Replace: true}
		return &Instance{Task: task, Rows: m, Features: d}, nil
	}
	return p, checkSize("the measurements", max(m, batch), d)
}

// phaseRetrievalRates stays a little below where SGD starts to diverge. The curvature grows with the
// squared norms of the start and the signal, and a small batch sees it unevenly.
func phaseRetrievalRates(d, batch, units float64) map[string]string {
	stable := 0.075 / (max(4, math.Sqrt(d)+0.1*d) * (8 + 2*(d+40)/batch) * units * units)
	presets := rates(stable, stable/10, 0.1*units)
	// SAM's usual radius would keep it further from the signal than the goal allows.
	presets["sam"] += fmt.Sprintf(",radius=%.2g", 0.001*units)
	presets["adamw"] += fmt.Sprintf(",weight-decay=%.2g", 0.01/units)
	presets["powerhp-paper"] = fmt.Sprintf("n0=%.3g,delta=%.3g,alpha=%.3g,alpha-fall=0.015,sigma0=%.3g,b=%.3g",
		2.5e-4/math.Pow(units, 4), 7.5e-4/math.Pow(units, 4), 4*units*units, 0.6*units, 1e-5*units)
	presets["slgh"] += ",relative-radius=1"
	return presets
}

// phaseRetrievalRecipes pull the weights in hard while long, clipped steps search, and then let them go.
// Neither the pull nor the clipping gets far alone.
func phaseRetrievalRecipes() map[string]string {
	const shared = "normalize=true,decay=cosine,relative-clip=0.02,relative-weight-decay=0.08,weight-decay-until=0.7,relative-rate="
	return map[string]string{
		"sgd": shared + "0.3", "adam": shared + "0.3", "adamw": shared + "0.3", "sam": shared + "0.3", "slgh": shared + "0.3",
		"momentum": shared + "0.03",
	}
}

func teacherStudent[T kernel.Float](v values, _ *Model) (*Problem, error) {
	const validationRows, testRows = 2000, 5000
	n, k := v.int("n"), v.int("k")
	stiffness := float64(max(n, k, 8)) * max(1, 30/v.float("batch"))
	p := &Problem{
		Loss:    SquaredError,
		Steps:   35_000,
		Metric:  train.Metric{Name: "error", Goal: new(0.001), Measure: (*train.Evaluator).Loss},
		Extras:  []Extra{{"least error", leastOverRun}, everBelow(0.001)},
		presets: rates(1.6/stiffness, 0.35/stiffness, 0.06),
		recipes: teacherStudentRecipes(),
	}
	p.presets["powerhp-paper"] = fmt.Sprintf("n0=0.3,delta=0.6,alpha=%.3g,alpha-fall=0.023,sigma0=0.1,b=0.0002", 10/stiffness)
	p.New = func(seed uint64) (*Instance, error) {
		model, err := models.Student[T](n, k, v.int("batch"), random.Named(seed, "start"))
		if err != nil {
			return nil, err
		}
		samples := teacher[T](k, seed)
		return &Instance{Rows: validationRows + testRows, Features: k, Task: &train.Task{
			Model:      model,
			Train:      samples,
			Validation: samples.Sample(validationRows, random.Named(seed, "validation")),
			Test:       samples.Sample(testRows, random.Named(seed, "test")),
			Metric:     p.Metric,
			Seed:       random.Named(seed, "batches"),
		}}, nil
	}
	return p, nil
}

// teacherStudentRecipes hold a long step for most of the run, whose noise shakes the units out of poor minima.
func teacherStudentRecipes() map[string]string {
	const shared = "normalize=true,decay=tail,relative-clip=0.02,weight-decay-until=0.7,"
	plain, adaptive := shared+"relative-rate=0.15,relative-weight-decay=0.004", shared+"relative-rate=0.15,relative-weight-decay=0.001"
	return map[string]string{
		"sgd": plain, "sam": plain, "slgh": plain, "adam": adaptive, "adamw": adaptive,
		"momentum": shared + "relative-rate=0.015,relative-weight-decay=0.001",
	}
}

// teacher labels normal inputs with the sum of k rectified units whose weights are orthonormal.
func teacher[T kernel.Float](k int, seed uint64) *datasets.Generator[T] {
	var qr mat.QR
	var q mat.Dense
	qr.Factorize(mat.NewDense(k, k, normals[float64](k*k, 1, seed, "truth")))
	qr.QTo(&q)
	units := make([]T, k*k)
	for i := range units {
		units[i] = T(q.At(i/k, i%k))
	}
	gate := kernel.BinaryFunc[T](kernel.Gate, 1, 1)
	var product *kernel.Product[T]
	var hidden []T
	return &datasets.Generator[T]{Features: k, Draw: func(x, y []T, seed uint64) {
		if len(hidden) != len(x) {
			byRow := kernel.Strides{Row: k, Col: 1}
			product, hidden = kernel.NewProduct[T](len(y), k, k, byRow, byRow, nil), make([]T, len(x))
		}
		random.Normal(x, seed, 0)
		product.Run(hidden, x, units)
		gate(hidden, hidden, hidden, 1, len(hidden), 0, 0)
		kernel.Sum(y, hidden, len(y), k, 1)
	}}
}

func matrixCompletion[T kernel.Float](v values, _ *Model) (*Problem, error) {
	n, rank, batch := v.int("n"), v.int("rank"), v.int("batch")
	known := int(math.Round(v.float("observed") * float64(n*n)))
	if rank > n || known == 0 {
		return nil, fmt.Errorf("rank must be at most n, and observed must leave at least one entry")
	}
	stable := float64(min(n, batch)) / 10 / math.Sqrt(float64(rank))
	p := &Problem{
		Loss:    SquaredError,
		Steps:   20_000,
		Metric:  train.Metric{Name: "error", Goal: new(0.001)},
		presets: rates(stable, stable/10, 0.1),
	}
	product := func(factors []float64) []float64 {
		var m mat.Dense
		m.Mul(mat.NewDense(n, rank, factors[:n*rank]), mat.NewDense(n, rank, factors[n*rank:]).T())
		return m.RawMatrix().Data
	}
	p.New = func(seed uint64) (*Instance, error) {
		model, err := models.Factorization[T](n, n, rank, batch, random.Named(seed, "start"))
		if err != nil {
			return nil, err
		}
		truth := product(normals[float64](2*n*rank, math.Pow(float64(rank), -0.25), seed, "truth"))
		data := &datasets.Set[T]{X: make([]T, known*2*n), Y: make([]T, known), Features: 2 * n}
		for i, entry := range rand.New(rand.NewPCG(seed, random.Named(seed, "entries"))).Perm(n * n)[:known] {
			row := data.X[i*2*n:]
			row[entry/n], row[n+entry%n], data.Y[i] = 1, 1, T(truth[entry])
		}
		metric := p.Metric
		metric.Measure = func(e *train.Evaluator, _ datasets.Source) (float64, error) {
			return floats.Distance(product(e.Weights()), truth, 2) / floats.Norm(truth, 2), nil
		}
		task := &train.Task{Model: model, Train: data, Metric: metric, Seed: random.Named(seed, "batches")}
		return &Instance{Task: task, Rows: known, Features: 2 * n}, nil
	}
	return p, checkSize("the known entries", max(known, batch), 2*n)
}
