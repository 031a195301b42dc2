package solvers_test

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// freeVector returns a weight whose memory is x, and its list for Step.
func freeVector[T float32 | float64](x []T) (*gorgonia.Node, []gorgonia.ValueGrad) {
	w := gorgonia.NodeFromAny(gorgonia.NewGraph(), tensor.New(tensor.WithBacking(x)), gorgonia.WithName("w"))
	return w, []gorgonia.ValueGrad{w}
}

func takeSteps(t testing.TB, solver gorgonia.Solver, model []gorgonia.ValueGrad, steps int) {
	t.Helper()
	for step := range steps {
		if err := solver.Step(model); err != nil {
			t.Fatalf("step %d: %v", step, err)
		}
	}
}

func TestStepAndMethodMakeTheSameMoves(t *testing.T) {
	for i := range zerothOrder(nil, 0, nil, nil) {
		start := make([]float64, 60)
		floats.Span(start, -1, 2)
		x := slices.Clone(start)
		w, model := freeVector(x)
		loss := gorgonia.Must(gorgonia.Mul(w, w))
		solver := zerothOrder(loss, 50, []float64{-0.5}, nil)[i]
		for j := range x {
			x[j] = max(x[j], -0.5)
		}
		takeSteps(t, solver, model, 30)
		nearest := math.Inf(1)
		minimize(t, solver, func(p []float64) float64 {
			nearest = min(nearest, floats.Distance(p, x, 2))
			return floats.Dot(p, p)
		}, start, optimize.Settings{MajorIterations: 31})
		if nearest > 1e-9 {
			t.Errorf("%T: AsMethod comes no nearer than %g to Step's iterate", solver, nearest)
		}
	}
}

// cliff is Σ w^1.5 + w, which falls towards the edge of its domain and is NaN beyond it.
func cliff() (*gorgonia.Node, []float64, []gorgonia.ValueGrad) {
	x := []float64{1, 2, 0.5}
	w, model := freeVector(x)
	return gorgonia.Must(gorgonia.Add(gorgonia.Must(gorgonia.Mul(gorgonia.Must(gorgonia.Sqrt(w)), w)), gorgonia.Must(gorgonia.Sum(w)))), x, model
}

func TestCheckpointsResumeBesideABadRegion(t *testing.T) {
	for i := range zerothOrder(nil, 0, nil, nil) {
		loss, want, model := cliff()
		whole := zerothOrder(loss, 300, nil, nil)[i]
		takeSteps(t, whole, model, 300)

		loss, got, model := cliff()
		var state []byte
		for range 100 {
			s := zerothOrder(loss, 300, nil, nil)[i].(solver)
			if state != nil {
				if err := s.UnmarshalBinary(state); err != nil {
					t.Fatal(err)
				}
			}
			takeSteps(t, s, model, 3)
			state = []byte(saved(t, s))
		}
		sameBits(t, got, want)
		if whole.(reporter).Report().Forward <= 300*[]int{7, 3, 3, 4, 2, 9, 3}[i] {
			t.Errorf("%T never met the region", whole)
		}
	}
}

func TestStepGoesAroundBadRegions(t *testing.T) {
	for i := range 1 + len(zerothOrder(nil, 0, nil, nil)) {
		loss, x, model := cliff()
		// The last leaps in, where no probe has been.
		leaper := &solvers.MeZO{Loss: loss, Rate: solvers.Constant(3), Radius: solvers.Constant(1e-6)}
		solver := append(zerothOrder(loss, 1000, nil, nil), leaper)[i]
		takeSteps(t, solver, model, 1000)
		if sum := floats.Sum(x); floats.Min(x) < 0 || sum > 2 || sum > 0.5 && solver != leaper {
			t.Errorf("%T ends at %v", solver, x)
		}
	}
}

func TestFloat32WeightsStayInTheBox(t *testing.T) {
	const low, high = 0.7, 1.1 // float32 rounds both outwards
	for i := range zerothOrder(nil, 0, nil, nil) {
		x := []float32{-2, 0.9, 3}
		w, model := freeVector(x)
		solver := zerothOrder(gorgonia.Must(gorgonia.Mul(w, w)), 300, []float64{low}, []float64{high})[i]
		for range 300 {
			if takeSteps(t, solver, model, 1); float64(slices.Min(x)) < low || float64(slices.Max(x)) > high {
				t.Fatalf("%T moves to %v", solver, x)
			}
		}
		if slices.Max(x) > low+0.02 {
			t.Errorf("%T ends at %v", solver, x)
		}
	}
}

func TestPlateauMovesNothing(t *testing.T) {
	for i := range zerothOrder(nil, 0, nil, nil) {
		x := []float64{100, 200, 300}
		w, model := freeVector(x)
		loss := gorgonia.Must(gorgonia.Mul(gorgonia.Must(gorgonia.Sign(gorgonia.Must(gorgonia.Square(w)))), gorgonia.NewConstant(0.1)))
		takeSteps(t, zerothOrder(loss, 20, nil, nil)[i], model, 20)
		if !slices.Equal(x, []float64{100, 200, 300}) {
			t.Errorf("solver %d moves to %v", i, x)
		}
	}
}

func TestZerothOrderStepsDoNotAllocate(t *testing.T) {
	for i := range zerothOrder(nil, 0, nil, nil) {
		m, _ := models.NewFunction[float32](models.Rosenbrock(200), 1)
		solver, model := zerothOrder(m.Loss, 100, nil, nil)[i], gorgonia.NodesToValueGrads(m.Weights)
		takeSteps(t, solver, model, 10)
		if n := testing.AllocsPerRun(20, func() { takeSteps(t, solver, model, 1) }); n > 0 {
			t.Errorf("%T allocates %v times a step", solver, n)
		}
	}
}

// extraCopies is all that ZoVH allocates beyond one inference, in copies of the weights.
// It bounds the peak, whatever the garbage collector does.
func extraCopies(t testing.TB, dim int, solver solvers.ZoVH, steps int) float64 {
	allocated := func(work func()) float64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	w, model := freeVector(slices.Repeat([]float32{0.5}, dim))
	solver.Loss, solver.Steps = gorgonia.Must(gorgonia.Mul(w, w)), steps
	inference := allocated(func() {
		objective, err := graph.NewObjective[float32](solver.Loss, nil)
		if err == nil {
			_, err = objective.Losses(nil)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	return (allocated(func() { takeSteps(t, &solver, model, steps) }) - inference) / float64(4*dim)
}

func TestZoVHNeedsOneCopyOfTheWeights(t *testing.T) {
	for _, solver := range []solvers.ZoVH{{History: 2}, {Queries: 2, History: 200, Decoupled: true}} {
		if copies := extraCopies(t, 1<<20+1, solver, 2); copies > 1.25 {
			t.Errorf("%.2f copies with N = %d", copies, solver.History)
		}
	}
}
