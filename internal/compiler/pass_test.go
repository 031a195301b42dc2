package compiler

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// The results of compiled graphs are tested in package graph. These tests check
// that each pass does its work, and pin what inspect.go reads.

var must = G.Must

func input(g *G.ExprGraph, name string, shape ...int) *G.Node {
	return G.NewTensor(g, G.Float32, len(shape), G.WithName(name), G.WithShape(shape...), G.WithInit(G.Ones()))
}

func compile(t *testing.T, loss *G.Node, goal Goal, weights ...*G.Node) *Loss[float32] {
	t.Helper()
	l, err := CompileLoss[float32](loss, weights, goal, NewConfig(false, 1))
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func expect(t *testing.T, l *Loss[float32], want string) {
	t.Helper()
	var got []string
	for _, v := range l.values {
		if v.op != opInput && v.op != opConst && v.op != opStore {
			got = append(got, v.mnemonic())
		}
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s\n%s", got, want, l.Dump())
	}
}

func denseLayer(g *G.ExprGraph) (y *G.Node, weights G.Nodes) {
	w, b := input(g, "w", 5, 3), input(g, "b", 1, 5)
	y = must(G.Mul(input(g, "x", 4, 3), must(G.Transpose(w))))
	return must(G.Rectify(must(G.BroadcastAdd(y, b, nil, []byte{0})))), G.Nodes{w, b}
}

func TestBroadcastsAndTransposesAreNotCopied(t *testing.T) {
	y, weights := denseLayer(G.NewGraph())
	expect(t, compile(t, must(G.Sum(y, 1)), Gradient, weights...), "product add gate sum gate sum product")
}

func TestConstantsFoldAndCommonWorkIsShared(t *testing.T) {
	g := G.NewGraph()
	x := input(g, "x", 2, 3)
	six := must(G.Mul(must(G.SizeOf(0, x)), must(G.SizeOf(1, x))))
	twice := must(G.Transpose(must(G.Transpose(x))))
	sum := must(G.Add(must(G.Exp(x)), must(G.Exp(twice))))
	must(G.Sin(x))
	l := compile(t, must(G.Sum(must(G.Mul(sum, must(G.Sqrt(must(G.Add(six, G.NewConstant(float32(3)))))))), 1)), LossesOnly)
	expect(t, l, "exp add mul sum")
	if !strings.Contains(l.Dump(), ", 3)") {
		t.Errorf("√(2·3 + 3) is not folded:\n%s", l.Dump())
	}
}

func TestAChainNeedsOneBuffer(t *testing.T) {
	y := input(G.NewGraph(), "x", 100, 100)
	for range 20 {
		y = must(G.Tanh(must(G.Neg(y))))
	}
	if l := compile(t, must(G.Sum(y, 1)), LossesOnly); !slices.Equal(l.sizes, []int{tileBytes / 4, 100 * 100}) {
		t.Errorf("buffers of %v:\n%s", l.sizes, l.Dump())
	}
}

func TestConvolutionsNeedNoPatches(t *testing.T) {
	g := G.NewGraph()
	x, f := input(g, "x", 2, 3, 6, 6), input(g, "f", 4, 3, 3, 3)
	y := must(G.Conv2d(x, f, tensor.Shape{3, 3}, []int{1, 1}, []int{1, 1}, nil))
	loss := must(G.Sum(must(G.Reshape(must(G.Exp(y)), tensor.Shape{2, 144})), 1))
	expect(t, compile(t, loss, Gradient, x, f), "conv exp sum mul conv-filter conv-input")
	expect(t, compile(t, loss, SampleGradients, f), "conv exp sum conv-filters")
}

func TestSamplesSeparateUnlessTheyInteract(t *testing.T) {
	y, weights := denseLayer(G.NewGraph())
	for _, v := range compile(t, y, SampleNorms, weights...).values {
		if v.size() >= 4*5*3 {
			t.Errorf("the norms need %s of shape %v", v.op, v.shape)
		}
	}
	y, _, _, _, err := G.BatchNorm(y, nil, nil, 0.1, 1e-5)
	if _, err = CompileLoss[float32](must(y, err), weights, SampleGradients, Config{}); !errors.Is(err, ErrSamplesInteract) {
		t.Errorf("with BatchNorm: %v", err)
	}
	if _, err = CompileLoss[float32](y, weights, SampleGradients, NewConfig(true, 1)); err != nil {
		t.Errorf("with BatchNorm in evaluation: %v", err)
	}
}

func TestViewsComposeLikeCopies(t *testing.T) {
	rng, composed := rand.New(rand.NewPCG(1, 2)), 0
	scramble := func(size int) view {
		w := (&value{shape: []int{size}}).as(1, size)
		for range 2 { // split the last axis where it divides
			if last, by := len(w.shape)-1, 1+rng.IntN(4); w.shape[last]%by == 0 {
				w = w.base.as(append(slices.Clone(w.shape[:last]), by, w.shape[last]/by)...)
			}
		}
		w = w.permute(rng.Perm(len(w.shape))...).insert(rng.IntN(3), 1+rng.IntN(2), 0)
		axis := rng.IntN(len(w.shape))
		start, step := rng.IntN(w.shape[axis]), 1+rng.IntN(2)
		return w.slice(axis, start, (w.shape[axis]-start+step-1)/step, step)
	}
	for range 3000 {
		source := scramble(24)
		reader := scramble(source.size())
		direct, ok := reader.through(source)
		if !ok {
			continue
		}
		composed++
		for i := range reader.size() {
			if got, want := direct.locate(i), source.locate(reader.locate(i)); got != want {
				t.Fatalf("%v through %v: element %d is at %d, want %d", reader, source, i, got, want)
			}
		}
	}
	if composed < 1000 {
		t.Errorf("only %d views composed", composed)
	}
}

func TestInspectReadsGorgoniasOps(t *testing.T) {
	g := G.NewGraph()
	x := input(g, "x", 2, 3, 6, 6)
	_, _, _, op, _ := G.BatchNorm(x, nil, nil, 0.25, 1e-5)
	if s := inspect(op).batchNorm(); s.momentum != 0.25 || s.epsilon != 1e-5 || !*s.training || s.scale.Size() != 3 {
		t.Errorf("BatchNorm: %+v", s)
	}
	if p, training := inspect(must(G.Dropout(x, 0.125)).Op()).dropout(); p != 0.125 || !*training {
		t.Errorf("Dropout: %v, %v", p, *training)
	}
	if d := inspect(G.GaussianRandomNode(g, G.Float32, 1, 2, 3).Op()).draw(); d != (draw{kind: gaussian, a: 1, b: 2}) {
		t.Errorf("random node: %+v", d)
	}
	var into G.Value
	if read := G.Read(x, &into); inspect(read.Op()).destination() != &into || operands(read)[0] != x {
		t.Error("Read's destination or operand is wrong")
	}
	cost := must(G.Sum(must(G.Square(x))))
	if grads, err := G.Grad(cost, x); err != nil || !madeByGrad(grads[0]) || madeByGrad(cost) {
		t.Errorf("gradient nodes are not told apart (%v)", err)
	}
}
