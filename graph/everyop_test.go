package graph_test

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
)

// A step takes a matrix with a row a sample to another.
type step struct {
	apply     func(s *sketch64, x *G.Node) *G.Node
	gradFails bool // Gorgonia's Grad panics on it, or has no rule
}

// rareSteps hold the ops that grow lacks, since Gorgonia is no judge of most of them.
func rareSteps() []step {
	shaped := func(s *sketch64, x *G.Node, shape ...int) *G.Node {
		return must(G.Reshape(s.dense(x, tensor.Shape(shape).TotalSize()), slices.Concat(x.Shape()[:1], shape)))
	}
	image := func(s *sketch64, x *G.Node) *G.Node { return shaped(s, x, 2, 2, 3) }
	indices := func(s *sketch64, n, below int) *G.Node {
		ids := make([]int, n)
		for i := range ids {
			ids[i] = s.rng.IntN(below)
		}
		return s.integers(ids, n)
	}
	var steps []step
	for _, apply := range []func(s *sketch64, x *G.Node) *G.Node{
		func(s *sketch64, x *G.Node) *G.Node {
			return conv(s, image(s, x), 2, 2, 2, []int{1, 0}, []int{1, 1}, nil)
		},
		func(s *sketch64, x *G.Node) *G.Node {
			return must(G.MaxPool2D(image(s, x), []int{2, 2}, []int{0, 0}, []int{1, 1}))
		},
		func(s *sketch64, x *G.Node) *G.Node {
			return must(G.AveragePool2D(image(s, x), []int{2, 2}, []int{0, 1}, []int{1, 1}))
		},
		func(s *sketch64, x *G.Node) *G.Node { return must(G.Upsample2D(shaped(s, x, 1, 2, 2), 2)) },
		func(s *sketch64, x *G.Node) *G.Node {
			return must(G.GroupNorm(image(s, x), s.weight(1, 2, 1, 1), s.weight(1, 2, 1, 1), pick(s, 1, 2), 2, 1e-3))
		},
		func(s *sketch64, x *G.Node) *G.Node {
			y, op := batchNorm(s, image(s, x))
			_ = op.SetTraining(s.rng.IntN(2) == 0)
			return y
		},
		func(_ *sketch64, x *G.Node) *G.Node { return must(G.Sparsemax(x)) },
		func(s *sketch64, x *G.Node) *G.Node {
			return must(pick(s, G.MinBetween, G.MaxBetween)(x, s.input(x.Shape()...)))
		},
		func(s *sketch64, x *G.Node) *G.Node {
			return must(G.Tensordot([]int{1}, []int{1}, shaped(s, x, 3, 2), s.weight(2, 3)))
		},
		func(s *sketch64, x *G.Node) *G.Node {
			return must(G.BatchedMatMul(shaped(s, x, 2, 3), shaped(s, x, 3, 2)))
		},
		func(s *sketch64, x *G.Node) *G.Node {
			return must(pick(s, G.Log2, G.InverseSqrt)(must(G.Exp(x))))
		},
		func(s *sketch64, x *G.Node) *G.Node { return must(G.ByIndices(x, indices(s, 4, x.Shape()[1]), 1)) },
		func(s *sketch64, x *G.Node) *G.Node {
			return must(G.Add(x, must(G.ByIndices(s.weight(3, x.Shape()[1]), indices(s, x.Shape()[0], 3), 0))))
		},
		func(s *sketch64, x *G.Node) *G.Node {
			return must(G.Mul(x, must(G.At(must(G.ConvType(indices(s, 3, 4), G.Int, G.Float64)), 1))))
		},
		func(_ *sketch64, x *G.Node) *G.Node { return must(G.Dropout(x, 0.3)) },
		func(s *sketch64, x *G.Node) *G.Node {
			return must(G.Add(x, G.GaussianRandomNode(s.g, G.Float64, 0, 1, x.Shape()...)))
		},
		func(s *sketch64, x *G.Node) *G.Node {
			return must(G.Add(x, G.NewConstant(tensor.New(tensor.WithShape(x.Shape()...), tensor.WithBacking(s.normals(x.Shape().TotalSize()))))))
		},
		func(s *sketch64, x *G.Node) *G.Node {
			frames := s.integers([]int{x.Shape()[0], x.Shape()[0]}, 2)
			return must(G.Mul(x, must(G.CTCLoss(shaped(s, x, 2, 3), s.integers([]int{1, 2, 1}, 3), frames, s.integers([]int{2, 1}, 2), G.ReductionMean))))
		},
		steppedSlice,
	} {
		steps = append(steps, step{apply: apply})
	}
	return append(steps,
		step{func(_ *sketch64, x *G.Node) *G.Node { return must(G.ApplyOp(G.Iop{}, x)) }, true},
		step{func(s *sketch64, x *G.Node) *G.Node { return must(G.OuterProd(must(G.Sum(x, 1)), s.weight(3))) }, true},
		step{func(s *sketch64, x *G.Node) *G.Node { return must(G.GlobalAveragePool2D(image(s, x))) }, true},
		step{func(s *sketch64, x *G.Node) *G.Node { return must(G.Max(shaped(s, x, 2, 1, 2, 2), 4)) }, true},
	)
}

// steppedSlice scales each row by a sum over a slice whose step does not divide its range.
func steppedSlice(s *sketch64, x *G.Node) *G.Node {
	part := must(G.Slice(s.dense(x, 9), nil, pick(s, G.S(0, 5, 2), G.S(1, 8, 3), G.S(2, 9, 2))))
	return must(G.BroadcastHadamardProd(x, must(G.Sum(must(G.Tanh(part)), 1)), nil, []byte{1}))
}

// anyOpsLoss mixes rare steps with common ones. Successive seeds begin with each rare step in turn.
func anyOpsLoss(seed uint64) (s *sketch64, loss *G.Node, gradFails bool) {
	s, rows, rare := newSketch[float64](seed), 3+int(seed%2), rareSteps()
	layers := G.Nodes{s.dense(s.input(rows, 2), 3)}
	for i := range 3 {
		next := rare[(int(seed)+i*s.rng.IntN(len(rare)))%len(rare)]
		y := next.apply(s, must(G.Tanh(layers[len(layers)-1])))
		y = s.dense(must(G.Reshape(y, []int{rows, y.Shape().TotalSize() / rows})), 3)
		layers, gradFails = append(layers, y, grow(s, y, layers)), gradFails || next.gradFails
	}
	last := must(G.Concat(1, layers...))
	return s, must(G.Sum(must(G.HadamardProd(last, s.input(last.Shape()...))), 1)), gradFails
}

func TestRandomGraphsOfEveryOp(t *testing.T) {
	native := map[string]bool{}
	for seed := range uint64(69) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, loss, gradFails := anyOpsLoss(seed)
			o, _ := checkObjective(t, s, loss)
			// These are the draws of the first run of the machine below.
			o.Draw(random.Derive(seed, 1))
			want, cost := meanGradient(t, o), must(G.Mean(loss))

			var vm interface {
				G.VM
				Fallbacks() []string
				Seed(uint64)
			}
			var diagonal G.Value
			copied := s.input()
			if gradFails {
				vm = graph.NewLispMachine(s.g.SubgraphRoots(cost))
			} else {
				_, err := G.Grad(cost, s.weights...)
				check(t, err)
				G.Read(must(G.DiagFlat(loss)), &diagonal) // no other op takes DiagFlat's type
				G.Set(copied, cost)
				vm = graph.NewTapeMachine(s.g)
			}
			vm.Seed(seed)
			check(t, vm.RunAll())
			near(t, "machine's gradient", s.gradients(t), want, 1e-10)
			if !gradFails {
				near(t, "Read and Set", []float64{floats.Sum(numbers[float64](diagonal)) / float64(o.Samples())}, numbers[float64](copied.Value()), 1e-12)
			}
			if calls := slices.Concat(o.Fallbacks(), vm.Fallbacks()); calls != nil {
				t.Fatalf("not native: %v", calls)
			}
			for _, n := range s.g.AllNodes() {
				if n.Op() != nil {
					native[reflect.Indirect(reflect.ValueOf(n.Op())).Type().Name()] = true
				}
			}
		})
	}
	t.Run("every op is native or an exception", func(t *testing.T) {
		exceptions := map[string]string{
			"yoloOp":   "falls back",
			"clampOp":  "no function of Gorgonia builds it",
			"devTrans": "only a tape's own program holds it",
		}
		listed := gorgoniasOps(t)
		for _, op := range listed {
			if _, excepted := exceptions[op]; excepted == native[op] {
				t.Errorf("%s: ran natively %t, is an exception %t", op, native[op], excepted)
			}
		}
		if want := len(native) + len(exceptions); len(listed) != want {
			t.Errorf("Gorgonia's source has %d ops, but %d are accounted for", len(listed), want)
		}
	})
}

// gorgoniasOps lists the types in Gorgonia's source that have InferShape.
func gorgoniasOps(t *testing.T) (ops []string) {
	pkg, err := build.Import("gorgonia.org/gorgonia", ".", 0)
	check(t, err)
	for _, name := range pkg.GoFiles {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
		check(t, err)
		for _, decl := range file.Decls {
			if method, ok := decl.(*ast.FuncDecl); ok && method.Recv != nil && method.Name.Name == "InferShape" {
				receiver := method.Recv.List[0].Type
				if pointer, ok := receiver.(*ast.StarExpr); ok {
					receiver = pointer.X
				}
				ops = append(ops, receiver.(*ast.Ident).Name)
			}
		}
	}
	return ops
}
