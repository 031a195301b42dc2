package graph_test

import (
	"fmt"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

// grow applies a random op to a matrix with a row a sample. Earlier matrices
// may join in, so that gradients meet.
func grow[T graph.Float](s *sketch[T], x *G.Node, earlier G.Nodes) *G.Node {
	rows, cols := x.Shape()[0], x.Shape()[1]
	bounded := must(G.Tanh(x))
	positive := must(G.Add(must(G.Square(bounded)), s.constant(0.5)))
	column := func(v *G.Node) *G.Node { return must(G.Reshape(v, []int{rows, 1})) }
	other := s.input(rows, cols)
	for _, e := range earlier {
		if e.Shape().Eq(x.Shape()) && s.rng.IntN(2) == 0 {
			other = e
		}
	}
	switch s.rng.IntN(17) {
	case 0:
		return must(pick(s, G.Sin, G.Cos, G.Exp, G.Neg, G.Cube, G.Sigmoid, G.Expm1, G.Softplus, G.Abs, G.Rectify)(bounded))
	case 1:
		return must(pick(s, G.Log, G.Sqrt, G.Inverse, G.Log1p)(positive))
	case 2:
		return must(pick(s, G.Add, G.Sub, G.HadamardProd)(bounded, other))
	case 3:
		return must(pick(s, G.Add, G.Sub, G.HadamardProd)(s.weight(), bounded))
	case 4:
		return must(G.HadamardDiv(other, positive))
	case 5:
		return must(G.Pow(positive, pick(s, s.constant(2), s.constant(3), s.constant(1), s.constant(-1.5))))
	case 6:
		return s.dense(bounded, 2+s.rng.IntN(9))
	case 7:
		return must(G.Mul(bounded, must(G.Transpose(s.weight(2+s.rng.IntN(4), cols)))))
	case 8:
		return must(G.Transpose(must(G.Mul(s.weight(3, cols), must(G.Transpose(bounded))))))
	case 9:
		return must(G.Concat(1, bounded, other, s.dense(bounded, 2)))
	case 10:
		wide := s.dense(bounded, 7)
		return must(G.Slice(wide, nil, pick(s, G.S(1, 4), G.S(0, 6, 2), G.S(5, 7))))
	case 11:
		return must(G.BroadcastSub(x, column(must(pick(s, G.Sum, G.Mean, G.Max)(s.dense(bounded, 3), 1))), nil, []byte{1}))
	case 12: // the samples interact
		centre := must(G.Reshape(must(G.Mean(bounded, 0)), []int{1, cols}))
		return must(G.BroadcastHadamardProd(other, centre, nil, []byte{0}))
	case 13:
		return must(pick(s, G.SoftMax, G.LogSoftMax)(bounded, s.rng.IntN(2)))
	case 14:
		mask := must(pick(s, G.Lt, G.Gt, G.Lte, G.Gte, G.Ne)(s.input(rows, cols), s.input(rows, cols), true))
		return must(G.Add(must(G.HadamardProd(mask, x)), bounded))
	case 15:
		cube := must(G.Reshape(s.dense(bounded, 6), []int{rows, 2, 3}))
		return must(G.Reshape(must(G.Transpose(cube, 0, 2, 1)), []int{rows, 6}))
	}
	return must(G.BroadcastHadamardProd(bounded, column(must(G.Mul(bounded, s.weight(cols)))), nil, []byte{1}))
}

func pick[T graph.Float, E any](s *sketch[T], from ...E) E { return from[s.rng.IntN(len(from))] }

// randomLoss builds the same graph for a seed each time.
func randomLoss[T graph.Float](seed uint64, rows int) (*sketch[T], *G.Node) {
	s := newSketch[T](seed)
	layers := G.Nodes{s.dense(s.input(rows, 3), 2+s.rng.IntN(4))}
	for range 1 + s.rng.IntN(6) {
		layers = append(layers, grow(s, layers[len(layers)-1], layers))
	}
	// The first layer joins at the end, so that no weight goes unused.
	last := must(G.Concat(1, layers...))
	return s, must(G.Sum(must(G.HadamardProd(last, s.input(last.Shape()...))), 1))
}

func TestRandomGraphsMatchFiniteDifferences(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, loss := randomLoss[float64](seed, 2+int(seed%4))
			if o := checkDerivatives(t, s, loss); o.Fallbacks() != nil {
				t.Errorf("not native: %v", o.Fallbacks())
			}
		})
	}
}

// The large batch makes elementwise ops fuse into chains of several tiles.
func TestRandomGraphsMatchGorgonia(t *testing.T) {
	for seed := range uint64(80) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rows := []int{3, 1401}[seed%2]
			matchGorgonia[float64](t, seed, rows, 1e-10)
			matchGorgonia[float32](t, seed, rows, 2e-3)
		})
	}
}

func matchGorgonia[T graph.Float](t *testing.T, seed uint64, rows int, tolerance float64) {
	s, loss := randomLoss[T](seed, rows)
	o := s.objective(t, loss)
	gotLosses, gotGradient := losses(t, o, nil), meanGradient(t, o)
	s.machine(t, must(G.Mean(loss)))

	results := map[*G.Node]G.Value{}
	near(t, "losses", gotLosses, numbers[T](interpret(t, loss, results)), tolerance)
	var want []T
	for _, w := range s.weights {
		want = append(want, numbers[T](interpret(t, w.Deriv(), results))...)
	}
	near(t, "objective's gradient", gotGradient, want, tolerance)
	near(t, "machine's gradient", s.gradients(t), want, tolerance)
}

// Machines of each kind take turns on a recurrent graph and on its subgraph, and the state is fed back uncopied.
func TestRandomGraphsWithMachinesTakingTurns(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, rows := newSketch[float64](seed), []int{3, 4, 5, 301}[seed%4]
			state := s.input(rows, 3)
			layers := G.Nodes{steppedSlice(s, s.dense(state, 3))}
			for range 1 + s.rng.IntN(4) {
				layers = append(layers, grow(s, layers[len(layers)-1], layers))
			}
			next := must(G.Tanh(s.dense(must(G.Concat(1, layers...)), 3)))
			labels := G.NewMatrix(s.g, G.Float64, G.WithShape(rows, 3), G.WithName("labels"))
			cost := must(G.Mean(must(G.Square(must(G.Sub(next, labels))))))
			_, err := G.Grad(cost, s.weights...)
			check(t, err)
			compiled := func(g *G.ExprGraph) G.VM {
				vm, err := graph.NewMachine(g, graph.Verified())
				check(t, err)
				return vm
			}
			part := s.g.SubgraphRoots(next)
			predictors, trainers := []G.VM{compiled(part), graph.NewTapeMachine(part)}, []G.VM{compiled(s.g), graph.NewTapeMachine(s.g)}
			check(t, predictors[0].RunAll())
			check(t, G.Let(labels, tensor.New(tensor.WithShape(rows, 3), tensor.WithBacking(s.normals(3*rows)))))

			o := s.objective(t, cost)
			for range 8 {
				check(t, G.Let(state, next.Value()))
				want, wantGradient := map[*G.Node]G.Value{}, meanGradient(t, o)
				interpret(t, cost, want)
				trains := s.rng.IntN(2) == 0
				if trains {
					check(t, pick(s, trainers...).RunAll())
					near(t, "cost", numbers[float64](cost.Value()), numbers[float64](want[cost]), 1e-10)
					near(t, "gradient", s.gradients(t), wantGradient, 1e-10)
				} else {
					check(t, pick(s, predictors...).RunAll())
				}
				near(t, "state", numbers[float64](next.Value()), numbers[float64](want[next]), 1e-10)
				for _, n := range layers {
					if n.Value() != nil {
						near(t, "an inner value", numbers[float64](n.Value()), numbers[float64](want[n]), 1e-10)
					}
				}
			}
		})
	}
}

// interpret is the tape without its sharing of memory, which makes it wrong on
// many of these graphs: each op's own Do, on copies.
func interpret(t *testing.T, n *G.Node, results map[*G.Node]G.Value) G.Value {
	if n.Op() == nil {
		return n.Value()
	}
	if results[n] == nil {
		var operands []G.Value
		for it := n.Graph().From(n.ID()); it.Next(); {
			v, err := G.CloneValue(interpret(t, it.Node().(*G.Node), results))
			check(t, err)
			operands = append(operands, v)
		}
		v, err := n.Op().Do(operands...)
		check(t, err)
		results[n] = v
	}
	return results[n]
}
