package bench

import (
	"fmt"
	"math"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers"
)

// A transformer is a causal language model with layer norm before each block, as GPT-2 is.
// It is written in plain Gorgonia ops, as a user would. scripts/peers.py has its twins.
type transformer struct {
	layers, width, heads, batch, length, tokens int

	graph   *G.ExprGraph
	weights G.Nodes
}

func smallTransformer() *transformer {
	return &transformer{layers: 4, width: 128, heads: 4, batch: 16, length: 64, tokens: 96}
}

func wideTransformer() *transformer {
	return &transformer{layers: 6, width: 768, heads: 12, batch: 16, length: 32, tokens: 96}
}

func oddTransformer() *transformer {
	return &transformer{layers: 4, width: 135, heads: 5, batch: 17, length: 59, tokens: 97}
}

var must = G.Must

func scalar(x float64) *G.Node { return G.NewConstant(float32(x)) }

func (t *transformer) rows() int { return t.batch * t.length }

func (t *transformer) input(name string, data []float32, shape ...int) *G.Node {
	return G.NodeFromAny(t.graph, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data)), G.WithName(name))
}

func (t *transformer) weight(mean float32, shape ...int) *G.Node {
	data := make([]float32, tensor.ProdInts(shape))
	random.Normal(data, uint64(len(t.weights)), 0)
	for i, x := range data {
		data[i] = mean + 0.02*x
	}
	w := t.input(fmt.Sprint("w", len(t.weights)), data, shape...)
	t.weights = append(t.weights, w)
	return w
}

func (t *transformer) oneHot(name string, step int) *G.Node {
	data := make([]float32, t.rows()*t.tokens)
	for row := range t.rows() {
		data[row*t.tokens+row*step%t.tokens] = 1
	}
	return t.input(name, data, t.rows(), t.tokens)
}

func (t *transformer) linear(x *G.Node, width int) *G.Node {
	y := must(G.Mul(x, t.weight(0, x.Shape()[1], width)))
	return must(G.BroadcastAdd(y, t.weight(0, 1, width), nil, []byte{0}))
}

func (t *transformer) norm(x *G.Node) *G.Node {
	mean := func(x *G.Node) *G.Node { return must(G.Reshape(must(G.Mean(x, 1)), tensor.Shape{t.rows(), 1})) }
	centred := must(G.BroadcastSub(x, mean(x), nil, []byte{1}))
	deviation := must(G.Sqrt(must(G.Add(mean(must(G.Square(centred))), scalar(1e-5)))))
	y := must(G.BroadcastHadamardDiv(centred, deviation, nil, []byte{1}))
	y = must(G.BroadcastHadamardProd(y, t.weight(1, 1, t.width), nil, []byte{0}))
	return must(G.BroadcastAdd(y, t.weight(0, 1, t.width), nil, []byte{0}))
}

func gelu(x *G.Node) *G.Node {
	inner := must(G.Add(x, must(G.Mul(scalar(0.044715), must(G.Cube(x))))))
	tanh := must(G.Tanh(must(G.Mul(scalar(math.Sqrt(2/math.Pi)), inner))))
	return must(G.HadamardProd(must(G.Mul(scalar(0.5), x)), must(G.Add(scalar(1), tanh))))
}

func (t *transformer) attention(x, mask *G.Node) *G.Node {
	d := t.width / t.heads
	heads := func() *G.Node {
		y := must(G.Reshape(t.linear(x, t.width), tensor.Shape{t.batch, t.length, t.heads, d}))
		return must(G.Reshape(must(G.Transpose(y, 0, 2, 1, 3)), tensor.Shape{t.batch * t.heads, t.length, d}))
	}
	q, k, v := heads(), heads(), heads()
	scores := must(G.Mul(must(G.BatchedMatMul(q, must(G.Transpose(k, 0, 2, 1)))), scalar(1/math.Sqrt(float64(d)))))
	shares := must(G.SoftMax(must(G.BroadcastAdd(scores, mask, nil, []byte{0}))))
	y := must(G.Reshape(must(G.BatchedMatMul(shares, v)), tensor.Shape{t.batch, t.heads, t.length, d}))
	return t.linear(must(G.Reshape(must(G.Transpose(y, 0, 2, 1, 3)), tensor.Shape{t.rows(), t.width})), t.width)
}

func (t *transformer) logits() *G.Node {
	t.graph = G.NewGraph()
	future := make([]float32, t.length*t.length)
	for i := range future {
		if i%t.length > i/t.length {
			future[i] = -1e9
		}
	}
	mask := t.input("mask", future, 1, t.length, t.length)
	x := must(G.Mul(t.oneHot("tokens", 7), t.weight(0, t.tokens, t.width)))
	x = must(G.Reshape(x, tensor.Shape{t.batch, t.length, t.width}))
	x = must(G.BroadcastAdd(x, t.weight(0, 1, t.length, t.width), nil, []byte{0}))
	x = must(G.Reshape(x, tensor.Shape{t.rows(), t.width}))
	for range t.layers {
		x = must(G.Add(x, t.attention(t.norm(x), mask)))
		x = must(G.Add(x, t.linear(gelu(t.linear(t.norm(x), 4*t.width)), t.width)))
	}
	return t.linear(t.norm(x), t.tokens)
}

// cost is the mean cross-entropy.
func (t *transformer) cost() *G.Node {
	picked := must(G.HadamardProd(must(G.LogSoftMax(t.logits())), t.oneHot("labels", 11)))
	return must(G.Neg(must(G.Mean(must(G.Sum(picked, 1))))))
}

func (t *transformer) differentiate(b testing.TB) {
	cost := t.cost()
	_, err := G.Grad(cost, t.weights...)
	check(b, err)
}

// training returns one AdamW step.
func (t *transformer) training(b testing.TB, threads int) func() {
	t.differentiate(b)
	vm, err := graph.NewMachine(t.graph, graph.Threads(threads))
	check(b, err)
	solver, weights := &solvers.AdamW{Rate: solvers.Constant(rate), Threads: threads}, G.NodesToValueGrads(t.weights)
	return func() {
		check(b, vm.RunAll())
		check(b, solver.Step(weights))
	}
}

// forward returns one evaluation of the logits. With a packing, the matrices are frozen.
func (t *transformer) forward(b testing.TB, packing *graph.Packing, opts ...graph.Option) func() {
	t.logits()
	for _, w := range t.weights {
		if packing != nil && w.Shape()[0] > 1 {
			frozen, err := graph.Freeze(w.Value(), *packing)
			check(b, err)
			check(b, G.Let(w, frozen))
		}
	}
	vm, err := graph.NewMachine(t.graph, opts...)
	check(b, err)
	return func() { check(b, vm.RunAll()) }
}

// onTape returns a run of the graph on Gorgonia's tape, without a solver.
func (t *transformer) onTape(b testing.TB) func() {
	vm := G.NewTapeMachine(t.graph)
	return func() {
		check(b, vm.RunAll())
		vm.Reset()
	}
}

func BenchmarkTransformer(b *testing.B) {
	b.Run("step", func(b *testing.B) { measure(b, smallTransformer().training(b, 0)) })
	b.Run("odd-step", func(b *testing.B) { measure(b, oddTransformer().training(b, 0)) })
	b.Run("forward", func(b *testing.B) { measure(b, wideTransformer().forward(b, nil)) })
	b.Run("frozen", func(b *testing.B) { measure(b, wideTransformer().forward(b, &graph.Packing{})) })
	b.Run("bfloat16", func(b *testing.B) { measure(b, wideTransformer().forward(b, &graph.Packing{BFloat16: true})) })
	b.Run("tape-step", func(b *testing.B) {
		t := smallTransformer()
		t.differentiate(b)
		measure(b, t.onTape(b))
	})
	b.Run("tape-forward", func(b *testing.B) {
		t := wideTransformer()
		t.logits()
		measure(b, t.onTape(b))
	})
}
