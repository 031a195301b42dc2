package layers_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
)

// A trial is one layer on some inputs, with a plain twin that computes the same from their values.
type trial struct {
	name  string
	build func(s *sketch) (*gorgonia.Node, error)
	twin  func(in [][]float64) []float64 // in has the weights, then the fixed inputs, each in the order made
}

// A sketch makes the inputs of one graph.
type sketch struct {
	graph          *gorgonia.ExprGraph
	dtype          tensor.Dtype
	rng            *rand.Rand
	weights, fixed gorgonia.Nodes
}

func newSketch(dtype tensor.Dtype) *sketch {
	return &sketch{graph: gorgonia.NewGraph(), dtype: dtype, rng: rand.New(rand.NewPCG(1, 2))}
}

func (s *sketch) node(dtype tensor.Dtype, values []float64, shape ...int) *gorgonia.Node {
	t := tensor.New(tensor.Of(dtype), tensor.WithShape(shape...))
	for i, v := range values {
		switch dtype {
		case tensor.Int:
			t.SetI(i, int(v))
		case tensor.Float32:
			t.SetF32(i, float32(v))
		default:
			t.SetF64(i, v)
		}
	}
	name := fmt.Sprint("input", len(s.graph.AllNodes()))
	return gorgonia.NewTensor(s.graph, dtype, len(shape), gorgonia.WithShape(shape...), gorgonia.WithName(name), gorgonia.WithValue(t))
}

func (s *sketch) draw(draw func() float64, shape []int) []float64 {
	values := make([]float64, tensor.ProdInts(shape))
	for i := range values {
		values[i] = draw()
	}
	return values
}

func (s *sketch) given(values []float64, shape ...int) *gorgonia.Node {
	s.weights = append(s.weights, s.node(s.dtype, values, shape...))
	return s.weights[len(s.weights)-1]
}

func (s *sketch) weight(shape ...int) *gorgonia.Node { return s.scaled(1, shape...) }

func (s *sketch) scaled(scale float64, shape ...int) *gorgonia.Node {
	return s.given(s.draw(func() float64 { return scale * s.rng.NormFloat64() }, shape), shape...)
}

// whole makes a fixed input of whole numbers below n.
func (s *sketch) whole(dtype tensor.Dtype, n int, shape ...int) *gorgonia.Node {
	s.fixed = append(s.fixed, s.node(dtype, s.draw(func() float64 { return float64(s.rng.IntN(n)) }, shape), shape...))
	return s.fixed[len(s.fixed)-1]
}

func (s *sketch) inputs() (in [][]float64) {
	for _, n := range slices.Concat(s.weights, s.fixed) {
		in = append(in, wide(n.Value()))
	}
	return in
}

func wide(v gorgonia.Value) (values []float64) {
	if t, ok := v.(*tensor.Dense); ok {
		if v = t.Materialize(); t.Dtype() == tensor.Int {
			for _, i := range t.Ints() {
				values = append(values, float64(i))
			}
		}
	}
	for _, x := range dense.Memory[float32](v) {
		values = append(values, float64(x))
	}
	return append(values, dense.Memory[float64](v)...)
}

func tape(s *sketch) (gorgonia.VM, error) {
	return gorgonia.NewTapeMachine(s.graph, gorgonia.BindDualValues(s.weights...)), nil
}

func basin(s *sketch) (gorgonia.VM, error) { return graph.NewMachine(s.graph) }

// check runs each trial on the tape and on basin's machine, in both precisions.
func check(t *testing.T, trials ...trial) {
	machines := map[string]func(*sketch) (gorgonia.VM, error){"tape": tape, "basin": basin}
	for _, trial := range trials {
		for name, machine := range machines {
			for dtype, tolerance := range map[tensor.Dtype]float64{tensor.Float32: 5e-4, tensor.Float64: 1e-6} {
				t.Run(fmt.Sprintf("%s/%s/%v", trial.name, name, dtype), func(t *testing.T) {
					trial.run(t, newSketch(dtype), machine, tolerance)
				})
			}
		}
	}
}

// run compares the value with the twin's, and the gradient of a random sum of it with the twin's finite differences.
func (c trial) run(t *testing.T, s *sketch, machine func(*sketch) (gorgonia.VM, error), tolerance float64) {
	defer func() {
		if r := recover(); r != nil {
			t.Fatalf("panic: %v", r)
		}
	}()
	y, err := c.build(s)
	if err != nil {
		t.Fatal(err)
	}
	var got gorgonia.Value
	gorgonia.Read(y, &got)
	in, cost, mix := s.inputs(), y, []float64{1}
	if !y.IsScalar() {
		mix = s.draw(s.rng.NormFloat64, y.Shape())
		cost = gorgonia.Must(gorgonia.Sum(gorgonia.Must(gorgonia.HadamardProd(s.node(s.dtype, mix, y.Shape()...), y))))
	}
	if _, err := gorgonia.Grad(cost, s.weights...); err != nil {
		t.Fatal(err)
	}
	vm, err := machine(s)
	if err != nil {
		t.Fatal(err)
	}
	defer vm.Close()
	if err := vm.RunAll(); err != nil {
		t.Fatal(err)
	}
	if machine, ok := vm.(*graph.Machine); ok && len(machine.Fallbacks()) > 0 {
		t.Errorf("%q fell back", machine.Fallbacks())
	}
	near := func(got, want float64) bool { return math.Abs(got-want) <= tolerance*(1+math.Abs(want)) }
	if want := c.twin(in); !slices.EqualFunc(wide(got), want, near) {
		t.Fatalf("value %.4g, want %.4g", wide(got), want)
	}
	if !slices.EqualFunc(s.inputs(), in, slices.Equal) {
		t.Fatal("the run changed an input")
	}
	for k, w := range s.weights {
		value, err := w.Grad()
		if err != nil {
			t.Fatal(err)
		}
		gradient := wide(value)
		if len(gradient) != len(in[k]) {
			t.Fatalf("weight %d of shape %v has a gradient of shape %v", k, w.Shape(), value.Shape())
		}
		for i := 0; i < len(gradient); i += 1 + len(gradient)/23 {
			const h = 1e-5
			at, want := in[k][i], 0.0
			for _, sign := range []float64{1, -1} {
				in[k][i] = at + sign*h
				want += sign * dot(c.twin(in), mix) / (2 * h)
			}
			if in[k][i] = at; !near(gradient[i], want) {
				t.Fatalf("weight %d, element %d: gradient %g, want %g", k, i, gradient[i], want)
			}
		}
	}
}
