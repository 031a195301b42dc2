package program

import (
	"errors"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/cpu"
	"github.com/basinopt/basin/graph/internal/ir"
)

// The results of compiled graphs are tested in package graph. These tests check
// that each pass does its work.

var must = G.Must

func input(g *G.ExprGraph, name string, shape ...int) *G.Node {
	return G.NewTensor(g, G.Float32, len(shape), G.WithName(name), G.WithShape(shape...), G.WithInit(G.Ones()))
}

func compile(t *testing.T, loss *G.Node, goal Goal, weights ...*G.Node) *Loss[float32] {
	t.Helper()
	l, err := CompileLoss[float32](loss, weights, goal, Config{Device: cpu.New(1), Verify: true})
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func expect(t *testing.T, l *Loss[float32], want string) {
	t.Helper()
	var got []string
	for _, v := range l.unit.Values {
		if v.Op != ir.OpInput && v.Op != ir.OpConst && v.Op != ir.OpStore {
			got = append(got, v.Mnemonic())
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

func TestAChainNeedsOnlyTiles(t *testing.T) {
	y := input(G.NewGraph(), "x", 100, 100)
	for range 20 {
		y = must(G.Tanh(must(G.Neg(y))))
	}
	if l := compile(t, must(G.Sum(y, 1)), LossesOnly); l.unit.Memory > 200 || l.unit.Tiles > 2*l.backend.Tile() {
		t.Errorf("%d elements of tiles, and:\n%s", l.unit.Tiles, l.Dump())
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
	for _, v := range compile(t, y, SampleNorms, weights...).unit.Values {
		if v.Size() >= 4*5*3 {
			t.Errorf("the norms need %s of shape %v", v.Op, v.Shape)
		}
	}
	y, _, _, _, err := G.BatchNorm(y, nil, nil, 0.1, 1e-5)
	if _, err = CompileLoss[float32](must(y, err), weights, SampleGradients, Config{Device: cpu.New(1)}); !errors.Is(err, ErrSamplesInteract) {
		t.Errorf("with BatchNorm: %v", err)
	}
	if _, err = CompileLoss[float32](y, weights, SampleGradients, Config{Device: cpu.New(1), Evaluation: true}); err != nil {
		t.Errorf("with BatchNorm in evaluation: %v", err)
	}
}
