package graph_test

import (
	"hash"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/chewxy/hm"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

var must = G.Must

// A sketch is a graph under construction, with seeded values.
type sketch[T graph.Float] struct {
	g       *G.ExprGraph
	rng     *rand.Rand
	weights G.Nodes
	count   int
}

func newSketch[T graph.Float](seed uint64) *sketch[T] {
	return &sketch[T]{g: G.NewGraph(), rng: rand.New(rand.NewPCG(seed, 1))}
}

func (s *sketch[T]) given(data []T, shape ...int) *G.Node {
	s.count++
	name := G.WithName("n" + strconv.Itoa(s.count))
	if len(shape) == 0 {
		return G.NodeFromAny(s.g, data[0], name)
	}
	return G.NodeFromAny(s.g, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data)), name)
}

func (s *sketch[T]) integers(data []int, shape ...int) *G.Node {
	s.count++
	return G.NodeFromAny(s.g, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data)), G.WithName("n"+strconv.Itoa(s.count)))
}

func (s *sketch[T]) normals(n int) []T {
	data := make([]T, n)
	for i := range data {
		data[i] = T(s.rng.NormFloat64())
	}
	return data
}

func (s *sketch[T]) input(shape ...int) *G.Node {
	return s.given(s.normals(max(1, tensor.Shape(shape).TotalSize())), shape...)
}

func (s *sketch[T]) weight(shape ...int) *G.Node { return s.train(s.input(shape...)) }

func (s *sketch[T]) train(w *G.Node) *G.Node {
	s.weights = append(s.weights, w)
	return w
}

func (s *sketch[T]) constant(x float64) *G.Node { return G.NewConstant(T(x)) }

func (s *sketch[T]) dense(x *G.Node, width int) *G.Node {
	y := must(G.Mul(x, s.weight(x.Shape()[1], width)))
	return must(G.BroadcastAdd(y, s.weight(1, width), nil, []byte{0}))
}

// flat returns the weights' values as one vector.
func (s *sketch[T]) flat() (w []T) {
	for _, n := range s.weights {
		w = append(w, numbers[T](n.Value())...)
	}
	return w
}

// gradients returns the weights' Grad as one vector.
func (s *sketch[T]) gradients(t testing.TB) (g []T) {
	for _, n := range s.weights {
		v, err := n.Grad()
		check(t, err)
		g = append(g, numbers[T](v)...)
	}
	return g
}

func (s *sketch[T]) objective(t testing.TB, loss *G.Node, opts ...graph.Option) *graph.Objective[T] {
	t.Helper()
	o, err := graph.NewObjective[T](loss, s.weights, append(opts, graph.Verified())...)
	check(t, err)
	return o
}

// machine differentiates a cost, if there is one, and runs the graph once.
func (s *sketch[T]) machine(t testing.TB, cost *G.Node, opts ...graph.Option) *graph.Machine {
	t.Helper()
	if cost != nil {
		_, err := G.Grad(cost, s.weights...)
		check(t, err)
	}
	m, err := graph.NewMachine(s.g, append(opts, graph.Verified())...)
	check(t, err)
	check(t, m.RunAll())
	return m
}

func numbers[T graph.Float](v G.Value) []T {
	if x, ok := v.Data().(T); ok {
		return []T{x}
	}
	return v.Data().([]T)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// near compares vectors, relative to the largest element wanted or to one.
func near[T graph.Float](t testing.TB, what string, got, want []T, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: %d elements, want %d", what, len(got), len(want))
	}
	scale := 1.0
	for _, x := range want {
		scale = max(scale, math.Abs(float64(x)))
	}
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance*scale) {
			t.Fatalf("%s[%d] = %v, want %v", what, i, got[i], want[i])
		}
	}
}

func losses[T graph.Float](t testing.TB, o *graph.Objective[T], w []T) []T {
	t.Helper()
	l, err := o.Losses(w)
	check(t, err)
	return append([]T(nil), l...)
}

// meanGradient returns the gradient of the mean loss at the weights' own values.
func meanGradient[T graph.Float](t testing.TB, o *graph.Objective[T]) []T {
	t.Helper()
	c, g := losses(t, o, nil), make([]T, o.Dim())
	for j := range c {
		c[j] = 1 / T(len(c))
	}
	check(t, o.Gradient(g, c))
	return g
}

// jacobian returns each loss's gradient, a row a sample, by central differences.
func jacobian(t testing.TB, o *graph.Objective[float64], w []float64) []float64 {
	t.Helper()
	const h = 1e-6
	out := make([]float64, o.Samples()*len(w))
	for i, x := range w {
		w[i] = x + h
		plus := losses(t, o, w)
		w[i] = x - h
		minus := losses(t, o, w)
		w[i] = x
		for j := range plus {
			out[j*len(w)+i] = (plus[j] - minus[j]) / (2 * h)
		}
	}
	return out
}

// checkDerivatives compares every kind of gradient of a loss with finite differences.
// It ends by differentiating the graph itself, for a Machine.
func checkDerivatives(t testing.TB, s *sketch[float64], loss *G.Node) *graph.Objective[float64] {
	t.Helper()
	o, mean := checkObjective(t, s, loss)
	s.machine(t, must(G.Mean(loss)))
	near(t, "machine's gradient", s.gradients(t), mean, 1e-5)
	return o
}

// checkObjective is the part of checkDerivatives that needs no Grad. It returns the gradient of the mean.
func checkObjective(t testing.TB, s *sketch[float64], loss *G.Node) (*graph.Objective[float64], []float64) {
	t.Helper()
	o := s.objective(t, loss)
	want, dim := jacobian(t, o, s.flat()), o.Dim()
	c := s.normals(o.Samples())
	weighted, mean, norms := make([]float64, dim), make([]float64, dim), make([]float64, len(c))
	for i, x := range want {
		weighted[i%dim] += c[i/dim] * x
		mean[i%dim] += x / float64(len(c))
		norms[i/dim] = math.Hypot(norms[i/dim], x)
	}
	losses(t, o, s.flat())
	got := make([]float64, len(want))
	for range 2 { // the first backward pass must leave what the second needs
		check(t, o.Gradient(got[:dim], c))
		near(t, "gradient", got[:dim], weighted, 1e-5)
	}
	check(t, o.SampleGradients(got))
	near(t, "sample gradients", got, want, 1e-5)
	check(t, o.SampleGradientNorms(got[:len(c)]))
	near(t, "norms", got[:len(c)], norms, 1e-5)
	return o, mean
}

// doubler is a user's op, with no derivative. It works in place.
type doubler struct {
	fail func() error
}

func (doubler) Arity() int                                        { return 1 }
func (doubler) Type() hm.Type                                     { return hm.NewFnType(hm.TypeVariable('a'), hm.TypeVariable('a')) }
func (doubler) InferShape(ds ...G.DimSizer) (tensor.Shape, error) { return ds[0].(tensor.Shape), nil }
func (doubler) ReturnsPtr() bool                                  { return true }
func (doubler) CallsExtern() bool                                 { return false }
func (doubler) OverwritesInput() int                              { return 0 }
func (doubler) WriteHash(h hash.Hash)                             { h.Write([]byte("double")) }
func (doubler) Hashcode() uint32                                  { return 2 }
func (doubler) String() string                                    { return "double" }

func (d doubler) Do(in ...G.Value) (G.Value, error) {
	if d.fail != nil {
		if err := d.fail(); err != nil {
			return nil, err
		}
	}
	for i, x := range numbers[float64](in[0]) {
		numbers[float64](in[0])[i] = 2 * x
	}
	return in[0], nil
}

// smoothDoubler has a derivative.
type smoothDoubler struct{ doubler }

func (smoothDoubler) DiffWRT(int) []bool { return []bool{true} }

func (smoothDoubler) SymDiff(_ G.Nodes, _, grad *G.Node) (G.Nodes, error) {
	n, err := G.ApplyOp(smoothDoubler{}, grad)
	return G.Nodes{n}, err
}
