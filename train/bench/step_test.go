package bench

import (
	"fmt"
	"runtime"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

type workload struct {
	name  string
	build func() (*models.Model, error)
}

func mlp[T graph.Float](name string, batch, inputs, hidden int) workload {
	return workload{name, func() (*models.Model, error) {
		return models.NewNetwork[T](models.Network{Shape: []int{inputs}, Hidden: []int{hidden}, Classes: 10}, batch, 1)
	}}
}

func workloads[T graph.Float]() []workload {
	return []workload{
		{"phase", func() (*models.Model, error) { return models.PhaseRetrieval[T](150, 32, 1) }},
		{"student", func() (*models.Model, error) { return models.Student[T](19, 19, 30, 1) }},
		mlp[T]("mlp", 128, 784, 128),
		{"cnn", func() (*models.Model, error) {
			return models.NewNetwork[T](models.Network{Shape: []int{1, 28, 28}, Filters: []int{16, 32}, Classes: 10}, 64, 1)
		}},
	}
}

func check(b testing.TB, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// prepare builds a model and fills in one batch.
func prepare[T graph.Float](b testing.TB, w workload) *models.Model {
	m, err := w.build()
	check(b, err)
	bind := func(n *gorgonia.Node) []T {
		data := make([]T, n.Shape().TotalSize())
		check(b, gorgonia.Let(n, tensor.New(tensor.WithShape(n.Shape()...), tensor.WithBacking(data))))
		return data
	}
	random.Normal(bind(m.Input), 2, 0)
	targets := bind(m.Target)
	if shape := m.Target.Shape(); len(shape) == 2 && shape[1] > 1 {
		for row := range shape[0] {
			targets[row*shape[1]+row%shape[1]] = 1
		}
	} else {
		random.Uniform(targets, 3, 0)
	}
	return m
}

// The rate is tiny so that every iteration does the same work: a model that had
// learnt its one batch would have gradients of zero.
const rate = 1e-9

// stepper returns a function that takes one training step.
func stepper(b testing.TB, m *models.Model, method string, opts ...graph.Option) func() {
	weights := gorgonia.NodesToValueGrads(m.Weights)
	if method == "powerhp" {
		solver := &solvers.PowerHP{Loss: m.Loss, Rate: solvers.Constant(rate), Power: solvers.Constant(1e-4), Radius: solvers.Constant(0.01)}
		return func() {
			if err := solver.Step(weights); err != nil {
				b.Fatal(err)
			}
		}
	}
	_, err := gorgonia.Grad(gorgonia.Must(gorgonia.Mean(m.Loss)), m.Weights...)
	check(b, err)
	var vm gorgonia.VM
	var solver gorgonia.Solver
	if method == "tape" {
		vm = gorgonia.NewTapeMachine(m.Loss.Graph(), gorgonia.BindDualValues(m.Weights...))
		solver = gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(rate))
	} else {
		vm, err = graph.NewMachine(m.Loss.Graph(), opts...)
		check(b, err)
		solver = &solvers.SGD{Rate: solvers.Constant(rate)}
	}
	return func() {
		if err := vm.RunAll(); err != nil {
			b.Fatal(err)
		}
		if err := solver.Step(weights); err != nil {
			b.Fatal(err)
		}
		vm.Reset()
	}
}

// measure times steps, and returns the nanoseconds that one took.
func measure(b *testing.B, step func()) float64 {
	step()
	b.ReportAllocs()
	for b.Loop() {
		step()
	}
	return float64(b.Elapsed().Nanoseconds()) / float64(b.N)
}

func BenchmarkStep(b *testing.B) {
	b.Run("float32", benchmarkStep[float32])
	b.Run("float64", benchmarkStep[float64])
}

func benchmarkStep[T graph.Float](b *testing.B) {
	for _, w := range workloads[T]() {
		b.Run(w.name, func(b *testing.B) {
			took := map[string]float64{}
			for _, method := range []string{"tape", "sgd", "powerhp"} {
				b.Run(method, func(b *testing.B) {
					took[method] = measure(b, stepper(b, prepare[T](b, w), method))
					if method == "sgd" && took["tape"] > 0 {
						b.ReportMetric(took["tape"]/took["sgd"], "tape/sgd")
					} else if method == "powerhp" && took["sgd"] > 0 {
						b.ReportMetric(took["powerhp"]/took["sgd"], "powerhp/sgd")
					}
				})
			}
		})
	}
}

// BenchmarkScaling reports the time per multiply-add of the first layer, relative
// to the MLP of BenchmarkStep.
func BenchmarkScaling(b *testing.B) {
	var base float64
	for _, size := range [][3]int{{128, 784, 128}, {1280, 784, 128}, {128, 784, 1280}, {127, 781, 131}} {
		b.Run(fmt.Sprintf("%dx%dx%d", size[0], size[1], size[2]), func(b *testing.B) {
			m := prepare[float32](b, mlp[float32]("", size[0], size[1], size[2]))
			perUnit := measure(b, stepper(b, m, "sgd")) / float64(size[0]*size[1]*size[2])
			if base == 0 {
				base = perUnit
			}
			b.ReportMetric(perUnit/base, "time/work")
		})
	}
}

// BenchmarkMemory reports what a million steps add to the heap.
func BenchmarkMemory(b *testing.B) {
	for _, method := range []string{"sgd", "powerhp"} {
		b.Run(method, func(b *testing.B) {
			step := stepper(b, prepare[float32](b, workloads[float32]()[0]), method)
			step()
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for b.Loop() {
				for range 1_000_000 {
					step()
				}
			}
			runtime.ReadMemStats(&after)
			b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N), "B/million-steps")
		})
	}
}

func BenchmarkSampleGradients(b *testing.B) {
	b.Run("float32", benchmarkSampleGradients[float32])
	b.Run("float64", benchmarkSampleGradients[float64])
}

func benchmarkSampleGradients[T graph.Float](b *testing.B) {
	for _, w := range workloads[T]()[2:] {
		for _, suffix := range []string{"", "-norms"} {
			b.Run(w.name+suffix, func(b *testing.B) {
				m := prepare[T](b, w)
				o, err := graph.NewObjective[T](m.Loss, m.Weights)
				check(b, err)
				take, dst := o.SampleGradientNorms, make([]T, o.Samples())
				if suffix == "" {
					take, dst = o.SampleGradients, make([]T, o.Samples()*o.Dim())
				}
				measure(b, func() {
					_, err := o.Losses(nil)
					check(b, err)
					check(b, take(dst))
				})
			})
		}
	}
}
