package graph_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
	nn "github.com/basinopt/basin/models/layers"
)

func grad(t testing.TB, cost *G.Node, wrt ...*G.Node) G.Nodes {
	t.Helper()
	gradients, err := graph.Grad(cost, wrt...)
	check(t, err)
	return gradients
}

func gorgoniasGrad(t testing.TB, cost *G.Node, wrt ...*G.Node) G.Nodes {
	t.Helper()
	gradients, err := G.Grad(cost, wrt...)
	check(t, err)
	return gradients
}

func failsWith(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one that says %q", err, text)
	}
}

func TestDerivativesOfAnyOrder(t *testing.T) {
	for _, newVM := range []machineMaker{ourTape, func(g *G.ExprGraph, _ ...G.VMOpt) G.VM { return graph.NewLispMachine(g, G.ExecuteFwdOnly()) }} {
		s := newSketch[float64](1)
		x := s.given([]float64{0, 2, 3}, 3)
		orders := G.Nodes{must(G.Add(must(G.Cube(x)), must(G.Pow(x, s.constant(2)))))}
		for range 4 {
			orders = append(orders, grad(t, must(G.Sum(orders[len(orders)-1])), x)[0])
		}
		check(t, newVM(s.g).RunAll())
		for i, want := range [][]float64{{0, 12, 36}, {0, 16, 33}, {2, 14, 20}, {6, 6, 6}, {0, 0, 0}} {
			near(t, fmt.Sprint("order ", i), numbers[float64](orders[i].Value()), want, 1e-15)
		}
		failsWith(t, theirTape(s.g).RunAll(), "graph.NewTapeMachine")
	}
}

func TestGorgoniasGradOfItsOwnGradientIsAnError(t *testing.T) {
	for name, build := range map[string]func(s *sketch64) *G.Node{
		"a vector": func(s *sketch64) *G.Node {
			x := s.counting(3)
			return gorgoniasGrad(t, must(G.Sum(gorgoniasGrad(t, must(G.Sum(must(G.Cube(x)))), x)[0])), x)[0]
		},
		"a scalar": func(s *sketch64) *G.Node {
			x := s.input()
			return gorgoniasGrad(t, gorgoniasGrad(t, must(G.Sin(x)), x)[0], x)[0]
		},
		"a penalty": func(s *sketch64) *G.Node {
			x := s.input(4, 3)
			cost := must(G.Sum(must(G.Tanh(must(G.Mul(x, s.weight(3, 2)))))))
			return gorgoniasGrad(t, must(G.Sum(must(G.Square(gorgoniasGrad(t, cost, x)[0])))), s.weights...)[0]
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSketch[float64](1)
			second := build(s)
			_, err := graph.NewMachine(s.g)
			failsWith(t, err, "graph.Grad")
			failsWith(t, ourTape(s.g).RunAll(), "graph.Grad")
			failsWith(t, ourLisp(s.g).RunAll(), "graph.Grad")
			failsWith(t, ourTape(s.g.SubgraphRoots(second)).RunAll(), "graph.Grad")
			_, err = graph.NewObjective[float64](second, nil)
			failsWith(t, err, "graph.Grad")
		})
	}
}

func TestAGradientFromGorgoniaMayBeDifferentiatedByUs(t *testing.T) {
	build := func(f func(*G.Node) (*G.Node, error)) (*sketch64, *G.Node) {
		s := newSketch[float64](1)
		x := s.input(4, 3)
		y := must(f(must(G.SoftMax(must(G.Mul(x, s.weight(3, 2)))))))
		return s, must(G.Sum(must(G.Square(gorgoniasGrad(t, must(G.Sum(y)), x)[0])), 1))
	}
	s, penalty := build(G.Cube)
	_, want := checkObjective(t, s, penalty)
	second := grad(t, must(G.Mean(penalty)), s.weights...)[0]
	s.machine(t, nil)
	near(t, "graph.Grad", numbers[float64](second.Value()), want, 1e-5)

	s, penalty = build(G.InverseSqrt)
	_, err := graph.NewObjective[float64](penalty, s.weights)
	failsWith(t, err, "graph.Grad")
}

func hasCTC(s *sketch64) bool {
	return slices.ContainsFunc(s.g.AllNodes(), func(n *G.Node) bool { return strings.Contains(fmt.Sprintf("%T", n.Op()), "ctc") })
}

// randomGraphs alternates between the common ops and every op.
func randomGraphs(seed uint64) (s *sketch64, loss *G.Node, gradFails bool) {
	if seed%2 == 0 {
		s, loss = randomLoss[float64](seed, 3)
		return s, loss, false
	}
	return anyOpsLoss(seed / 2)
}

func TestSecondDerivativesOfRandomGraphs(t *testing.T) {
	for seed := range uint64(92) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, loss, gradFails := randomGraphs(seed)
			o, w := s.objective(t, loss), s.flat()
			v, c := s.normals(len(w)), slices.Repeat([]float64{1 / float64(o.Samples())}, o.Samples())
			const h = 1e-7
			gradientAt := func(along float64) []float64 {
				g := make([]float64, len(w))
				losses(t, o, floats.AddScaledTo(make([]float64, len(w)), w, along, v))
				check(t, o.Gradient(g, c))
				return g
			}
			want := floats.SubTo(make([]float64, len(w)), gradientAt(h), gradientAt(-h))
			floats.Scale(0.5/h, want)
			got := make([]float64, len(w))
			losses(t, o, w)
			err := o.HessianProduct(got, c, v)
			if hasCTC(s) {
				failsWith(t, err, "CTCLoss")
				return
			}
			check(t, err)
			near(t, "HessianProduct", got, want, 1e-5)

			// The same product, as the gradient of the slope along v.
			var terms G.Nodes
			for i, g := range grad(t, must(G.Mean(loss)), s.weights...) {
				size := len(numbers[float64](s.weights[i].Value()))
				term := must(G.HadamardProd(g, s.given(v[:size], g.Shape()...)))
				if v = v[size:]; !term.IsScalar() {
					term = must(G.Sum(term))
				}
				terms = append(terms, term)
			}
			slope := must(G.ReduceAdd(terms))
			along := s.objective(t, slope)
			near(t, "objective", meanGradient(t, along), got, 1e-9)

			// A machine has other draws than those above.
			firstDraws := random.Derive(0, 1)
			o.Draw(firstDraws)
			along.Draw(firstDraws)
			want = meanGradient(t, along)
			total := must(G.Add(slope, must(G.Mean(loss))))
			floats.Add(want, meanGradient(t, o))
			if gradFails || seed%3 == 0 {
				vm := graph.NewLispMachine(s.g.SubgraphRoots(total))
				vm.Seed(0)
				check(t, vm.RunAll())
			} else {
				s.machine(t, total)
			}
			near(t, "machine", s.gradients(t), want, 1e-9)
		})
	}
}

func TestAPenaltysSampleGradientsAndThirdDerivatives(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, loss, _ := randomGraphs(seed)
			x := s.g.ByName("n1")[0]
			for range 1 + seed%3/2 {
				loss = must(G.Sum(must(G.Tanh(grad(t, must(G.Sum(loss)), x)[0])), 1))
			}
			if !hasCTC(s) {
				checkObjective(t, s, loss)
			}
		})
	}
}

func TestAGradientPenaltyMatchesPyTorch(t *testing.T) {
	var ref struct {
		Shapes           [][]int
		Weights          [][]float64
		Images, Gradient []float64
		Cost             float64
	}
	data, err := os.ReadFile("testdata/gradient_penalty.json")
	check(t, err)
	check(t, json.Unmarshal(data, &ref))
	s := newSketch[float64](1)
	for i, shape := range ref.Shapes {
		s.train(s.given(ref.Weights[i], shape...))
	}
	x := must(G.Mul(s.given(ref.Images, 3, 1, 4, 4), s.constant(0.5))) // no input, as in WGAN-GP
	y := must(G.Conv2d(x, s.weights[0], tensor.Shape{3, 3}, []int{1, 1}, []int{1, 1}, nil))
	y = must(G.MaxPool2D(must(G.Softplus(y)), tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2}))
	y = must(G.BroadcastAdd(must(G.Mul(must(G.Reshape(y, []int{3, 8})), s.weights[1])), s.weights[2], nil, []byte{0}))
	scores := must(G.Mul(must(G.Tanh(y)), s.weights[3]))
	slopes := must(G.Reshape(grad(t, must(G.Sum(scores)), x)[0], []int{3, 16}))
	norms := must(G.Sqrt(must(G.Sum(must(G.Square(slopes)), 1))))
	penalty := must(G.Mean(must(G.Square(must(G.Sub(norms, s.constant(1)))))))
	cost := must(G.Add(must(G.Mean(scores)), must(G.Mul(penalty, s.constant(10)))))

	near(t, "objective", meanGradient(t, s.objective(t, cost)), ref.Gradient, 1e-12)
	var read G.Value
	G.Read(gorgoniasGrad(t, cost, s.weights...)[3], &read)
	machine := s.machine(t, nil)
	for _, vm := range []G.VM{machine, ourTape(s.g), ourTape(s.g, G.BindDualValues(s.weights...))} {
		check(t, vm.RunAll())
		near(t, "cost", numbers[float64](cost.Value()), []float64{ref.Cost}, 1e-12)
		near(t, "machine", s.gradients(t), ref.Gradient, 1e-12)
		near(t, "Read", numbers[float64](read), ref.Gradient[len(ref.Gradient)-5:], 1e-12)
	}
	if machine.Fallbacks() != nil {
		t.Errorf("not native: %v", machine.Fallbacks())
	}
}

func TestSecondDerivativesThroughAUsersOpAndAnotherFloatType(t *testing.T) {
	s := newSketch[float64](1)
	x := s.counting(3)
	single := must(G.ConvType(must(G.ApplyOp(smoothDoubler{}, must(G.Square(x)))), G.Float64, G.Float32))
	y := must(G.Square(must(G.ConvType(single, G.Float32, G.Float64)))) // 4x⁴
	second := grad(t, must(G.Sum(grad(t, must(G.Sum(y)), x)[0])), x)[0]
	s.machine(t, nil)
	near(t, "second", numbers[float64](second.Value()), []float64{48, 192, 432}, 0)

	s = newSketch[float64](1)
	x = s.counting(3)
	grad(t, must(G.Sum(must(G.ApplyOp(doubler{}, x)))), x)
	_, err := graph.NewMachine(s.g)
	failsWith(t, err, "double has no derivative")
}

func TestGradRefusesWhatHasNoGradient(t *testing.T) {
	s := newSketch[float64](1)
	x, ids := s.input(3, 2), s.integers([]int{0, 1}, 2)
	cost := must(G.Sum(must(G.ByIndices(x, ids, 0))))
	for want, nodes := range map[string]G.Nodes{
		"needs a cost": {nil, x}, "at least one": {cost}, "take its Sum": {x, x}, "does not depend": {cost, s.input(2)}, "is int": {cost, ids},
	} {
		_, err := graph.Grad(nodes[0], nodes[1:]...)
		failsWith(t, err, want)
	}
}

func TestSecondDerivativesOfLayers(t *testing.T) {
	s := newSketch[float64](1)
	x := must(nn.Embedding(s.weight(5, 4), s.integers([]int{0, 3, 3, 1, 4, 0}, 2, 3)))
	h := must(nn.LayerNorm(x, s.weight(4), s.weight(4), 1e-5))
	h = must(nn.GELU(must(nn.CausalAttention(h, must(nn.Linear(h, s.weight(4, 4), nil)), h, 2))))
	logits := must(nn.Linear(h, s.weight(4, 3), s.given([]float64{0, math.Inf(-1), 0}, 3)))
	loss := must(nn.CrossEntropy(logits, s.integers([]int{0, 2, 2, 0, 0, 2}, 2, 3), nil))
	checkDerivatives(t, s, must(G.Add(loss, must(G.Sum(must(G.Square(grad(t, must(G.Sum(loss)), x)[0])), 1, 2)))))
}

func TestAFunctionGivesEachRowsDerivatives(t *testing.T) {
	s := newSketch[float64](1)
	x := s.input(5, 1, 4, 4)
	y := must(G.MaxPool2D(must(G.Tanh(conv(s, x, 2, 3, 3, []int{1, 1}, []int{1, 1}, nil))), []int{2, 2}, []int{0, 0}, []int{2, 2}))
	y = must(G.Tanh(s.dense(must(G.Reshape(y, []int{5, 8})), 3)))
	for range 2 {
		y = grad(t, must(G.Sum(y)), x)[0]
		f, err := graph.NewFunction[float64](y, G.Nodes{x})
		check(t, err)
		matchFirstRows(t, f, x, y)
	}
}
