package solvers_test

import (
	"encoding"
	"hash"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
)

var must = gorgonia.Must

type solver interface {
	gorgonia.Solver
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
	io.WriterTo
	On(*graph.Device) error
	KeepOn(*graph.Device) error
	Sync() error
}

type reporter interface{ Report() solvers.Report }

// A loop is one of the ways in which users drive a solver.
type loop string

const (
	onTape     loop = "tape"
	onDualTape loop = "tape with dual values"
	onMachine  loop = "machine"
	unaided    loop = "no machine"
)

// A rig is a small model in a training loop. Its batches depend on their number alone.
type rig[T graph.Float] struct {
	t       testing.TB
	g       *gorgonia.ExprGraph
	x, y    *gorgonia.Node
	weights gorgonia.Nodes
	losses  *gorgonia.Node
	cost    *gorgonia.Node
	vm      gorgonia.VM
	batch   int
}

const features = 3

func newRig[T graph.Float](t testing.TB, batch int) *rig[T] {
	r := &rig[T]{t: t, g: gorgonia.NewGraph()}
	r.x, r.y = r.node("x", make([]T, batch*features), batch, features), r.node("y", make([]T, batch), batch, 1)
	return r
}

func (r *rig[T]) node(name string, data []T, shape ...int) *gorgonia.Node {
	if len(shape) == 0 {
		return gorgonia.NodeFromAny(r.g, data[0], gorgonia.WithName(name))
	}
	return gorgonia.NodeFromAny(r.g, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data)), gorgonia.WithName(name))
}

func (r *rig[T]) weight(name string, data []T, shape ...int) *gorgonia.Node {
	w := r.node(name, data, shape...)
	r.weights = append(r.weights, w)
	return w
}

// linear is x·w + b, with an (n,1) weight and a scalar one.
func (r *rig[T]) linear(x *gorgonia.Node) *gorgonia.Node {
	return must(gorgonia.Add(must(gorgonia.Mul(x, r.weight("w", []T{0.3, 0.4, -0.2}, features, 1))), r.weight("b", []T{0.1})))
}

// fit makes the squared error of prediction the loss.
func (r *rig[T]) fit(prediction *gorgonia.Node) *rig[T] {
	r.losses = must(gorgonia.Square(must(gorgonia.Sub(prediction, r.y))))
	r.cost = must(gorgonia.Mean(r.losses))
	return r
}

func regression[T graph.Float](t testing.TB, l loop) *rig[T] {
	r := newRig[T](t, 8)
	return r.fit(r.linear(r.x)).in(l)
}

// in finishes the graph for a loop.
func (r *rig[T]) in(l loop) *rig[T] {
	if l == unaided {
		return r
	}
	_, err := gorgonia.Grad(r.cost, r.weights...)
	succeed(r.t, err)
	switch l {
	case onTape:
		r.vm = gorgonia.NewTapeMachine(r.g)
	case onDualTape:
		r.vm = gorgonia.NewTapeMachine(r.g, gorgonia.BindDualValues(r.weights...))
	default:
		r.vm, err = graph.NewMachine(r.g)
		succeed(r.t, err)
	}
	return r
}

// load binds the batch of the given number, as new tensors, and returns its features.
func (r *rig[T]) load(number int) []T {
	rng := rand.New(rand.NewPCG(uint64(number), 1))
	rows := r.x.Shape()[0]
	x, y := make([]T, rows*features), make([]T, rows)
	for i := range x {
		x[i] = T(rng.IntN(33)-16) / 8
	}
	for i := range y {
		y[i] = x[i*features] - x[i*features+1]/2 + x[i*features+2]/4 + 0.5
	}
	succeed(r.t, gorgonia.Let(r.x, tensor.New(tensor.WithShape(rows, features), tensor.WithBacking(x))))
	succeed(r.t, gorgonia.Let(r.y, tensor.New(tensor.WithShape(rows, 1), tensor.WithBacking(y))))
	return x
}

// step is the body of a stock loop, on the batch bound now.
func (r *rig[T]) step(s gorgonia.Solver, weights ...*gorgonia.Node) error {
	if r.vm != nil {
		defer r.vm.Reset()
		succeed(r.t, r.vm.RunAll())
	}
	if weights == nil {
		weights = r.weights
	}
	return s.Step(gorgonia.NodesToValueGrads(weights))
}

// train takes steps on the next batches.
func (r *rig[T]) train(s gorgonia.Solver, steps int, weights ...*gorgonia.Node) *rig[T] {
	r.t.Helper()
	for range steps {
		r.load(r.batch)
		succeed(r.t, r.step(s, weights...))
		r.batch++
	}
	return r
}

// values copies the weights, or those given.
func (r *rig[T]) values(weights ...*gorgonia.Node) (all []float64) {
	if weights == nil {
		weights = r.weights
	}
	for _, w := range weights {
		data, isTensor := w.Value().Data().([]T)
		if !isTensor {
			data = []T{w.Value().Data().(T)}
		}
		for _, x := range data {
			all = append(all, float64(x))
		}
	}
	return all
}

func (r *rig[T]) setValues(all []float64) {
	for _, w := range r.weights {
		if data, isTensor := w.Value().Data().([]T); isTensor {
			for i := range data {
				data[i], all = T(all[0]), all[1:]
			}
		} else {
			succeed(r.t, gorgonia.Let(w, T(all[0])))
			all = all[1:]
		}
	}
}

// validate returns the cost on batches that no test trains on.
func (r *rig[T]) validate() (cost float64) {
	objective, err := graph.NewObjective[T](r.cost, nil, graph.Evaluation())
	succeed(r.t, err)
	for number := range 8 {
		r.load(-1 - number)
		losses, err := objective.Losses(nil)
		succeed(r.t, err)
		for _, loss := range losses {
			cost += float64(loss) / float64(8*len(losses))
		}
	}
	return cost
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func failWith(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one that says %q", err, text)
	}
}

func sameBits(t testing.TB, got, want []float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }) {
		t.Fatalf("got %v, want the bits of %v", got, want)
	}
}

// near compares relative to the largest element of want.
func near(t testing.TB, got, want []float64, tolerance float64) {
	t.Helper()
	limit := tolerance * max(slices.Max(want), -slices.Min(want))
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= limit }) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func saved(t testing.TB, s solver) string {
	t.Helper()
	data, err := s.MarshalBinary()
	succeed(t, err)
	return string(data)
}

// A spy is a user's own op: the identity, which shows each value to a function that may spoil it or fail.
type spy struct{ see func([]float64) error }

func spyOn(n *gorgonia.Node, see func([]float64) error) *gorgonia.Node {
	return must(gorgonia.ApplyOp(&spy{see}, n))
}

func (*spy) Arity() int              { return 1 }
func (*spy) Type() hm.Type           { return hm.NewFnType(hm.TypeVariable('a'), hm.TypeVariable('a')) }
func (*spy) ReturnsPtr() bool        { return false }
func (*spy) CallsExtern() bool       { return false }
func (*spy) OverwritesInput() int    { return -1 }
func (*spy) WriteHash(h hash.Hash)   { _, _ = h.Write([]byte("spy")) }
func (*spy) Hashcode() uint32        { return 0x5b1 }
func (*spy) String() string          { return "spy" }
func (*spy) DiffWRT(int) (is []bool) { return []bool{true} }

func (*spy) InferShape(inputs ...gorgonia.DimSizer) (tensor.Shape, error) {
	return inputs[0].(tensor.Shape).Clone(), nil
}

func (*spy) SymDiff(_ gorgonia.Nodes, _, grad *gorgonia.Node) (gorgonia.Nodes, error) {
	return gorgonia.Nodes{grad}, nil
}

func (s *spy) Do(inputs ...gorgonia.Value) (gorgonia.Value, error) {
	out := inputs[0].(*tensor.Dense).Clone().(*tensor.Dense)
	return out, s.see(out.Float64s())
}

// setLoss changes the Loss of a solver that has one.
func setLoss(s solver, loss *gorgonia.Node) {
	if field := reflect.ValueOf(s).Elem().FieldByName("Loss"); field.IsValid() {
		field.Set(reflect.ValueOf(loss))
	}
}
