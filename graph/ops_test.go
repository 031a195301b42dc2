package graph_test

import (
	"fmt"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

type sketch64 = sketch[float64]

func conv[T graph.Float](s *sketch[T], x *G.Node, filters, kh, kw int, pad, stride, dilation []int) *G.Node {
	return must(G.Conv2d(x, s.weight(filters, x.Shape()[1], kh, kw), tensor.Shape{kh, kw}, pad, stride, dilation))
}

func batchNorm(s *sketch64, x *G.Node) (*G.Node, *G.BatchNormOp) {
	shape := x.Shape()
	for axis := range shape {
		if axis != 1 {
			shape[axis] = 1
		}
	}
	y, _, _, op, err := G.BatchNorm(x, s.weight(shape...), s.weight(shape...), 0.1, 1e-5)
	return must(y, err), op
}

// layers are graphs whose forward pass Gorgonia gets right.
func layers() map[string]func(s *sketch64) *G.Node {
	positive := func(s *sketch64) *G.Node { return must(G.Exp(s.weight(3, 4))) }
	cases := map[string]func(s *sketch64) *G.Node{
		"log2":         func(s *sketch64) *G.Node { return must(G.Log2(positive(s))) },
		"inverse sqrt": func(s *sketch64) *G.Node { return must(G.InverseSqrt(positive(s))) },
		"pow":          func(s *sketch64) *G.Node { return must(G.Pow(positive(s), s.weight(3, 4))) },
		"leaky":        func(s *sketch64) *G.Node { return must(G.LeakyRelu(s.weight(3, 4), 0.1)) },
		"steps": func(s *sketch64) *G.Node {
			steps := must(G.ReduceAdd(G.Nodes{must(G.Sign(s.input(5))), must(G.Ceil(s.input(5))), must(G.Floor(s.input(5)))}))
			return must(G.HadamardProd(s.weight(5), steps))
		},
		"outer":         func(s *sketch64) *G.Node { return must(G.OuterProd(s.weight(3), s.weight(4))) },
		"square outer":  func(s *sketch64) *G.Node { return must(G.OuterProd(s.weight(3), s.weight(3))) },
		"inner":         func(s *sketch64) *G.Node { return must(G.Mul(must(G.Mul(s.weight(3), s.weight(3))), s.input(4))) },
		"vector matrix": func(s *sketch64) *G.Node { return must(G.Mul(s.weight(3), s.weight(3, 5))) },
		"square matrix": func(s *sketch64) *G.Node { return must(G.Mul(s.weight(4, 4), s.weight(4))) },
		"column":        func(s *sketch64) *G.Node { return must(G.Mul(s.input(4, 3), s.weight(3, 1))) },
		"batch of one":  func(s *sketch64) *G.Node { return s.dense(s.input(1, 3), 2) },
		"scalar in a tensor": func(s *sketch64) *G.Node {
			w := G.NewScalar(s.g, G.Float64, G.WithName("w"), G.WithValue(tensor.New(tensor.WithBacking([]float64{0.5}))))
			return must(G.Mul(s.input(4), s.train(w)))
		},
		"two broadcasts": func(s *sketch64) *G.Node {
			return must(G.BroadcastAdd(s.weight(5, 1), s.weight(1, 3), []byte{1}, []byte{0}))
		},
		"constant data": func(s *sketch64) *G.Node {
			return must(G.Mul(G.NewConstant(tensor.New(tensor.WithShape(4, 3), tensor.WithBacking(s.normals(12)))), s.weight(3)))
		},
		"row of a weight": func(s *sketch64) *G.Node {
			return must(G.Mul(s.input(4, 3), must(G.Slice(s.weight(2, 3), G.S(1)))))
		},
		"tied weights": func(s *sketch64) *G.Node {
			w := s.weight(3, 2)
			return must(G.Mul(must(G.Tanh(must(G.Mul(s.input(4, 3), w)))), must(G.Transpose(w))))
		},
		"low rank": func(s *sketch64) *G.Node {
			return must(G.Mul(s.input(5, 4), must(G.Add(s.input(4, 3), must(G.Mul(s.weight(4, 2), s.weight(2, 3)))))))
		},
		"wide concat": func(s *sketch64) *G.Node {
			half := func() *G.Node { return must(G.Mul(must(G.Mul(s.input(2, 2), s.weight(2, 2))), s.input(2, 256))) }
			return must(G.Concat(1, half(), half()))
		},
		"concat rows": func(s *sketch64) *G.Node { return must(G.Concat(0, s.weight(2, 3), s.weight(1, 3))) },
		"convolutions": func(s *sketch64) *G.Node {
			x := must(G.Rectify(conv(s, s.input(3, 2, 6, 7), 3, 3, 3, []int{1, 1}, []int{1, 1}, nil)))
			x = must(G.BroadcastAdd(x, s.weight(1, 3, 1, 1), nil, []byte{0, 2, 3}))
			x = must(G.MaxPool2D(x, tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2}))
			return conv(s, x, 2, 2, 1, nil, []int{1, 1}, nil)
		},
		"strided convolution": func(s *sketch64) *G.Node {
			return conv(s, s.weight(2, 2, 8, 7), 1, 3, 2, []int{2, 1}, []int{2, 3}, []int{2, 1})
		},
		"im2col": func(s *sketch64) *G.Node {
			return must(G.Im2Col(s.weight(2, 2, 4, 4), tensor.Shape{2, 3}, tensor.Shape{1, 0}, tensor.Shape{1, 1}, tensor.Shape{1, 1}))
		},
		"padded pool": func(s *sketch64) *G.Node {
			return must(G.MaxPool2D(s.weight(2, 2, 5, 6), tensor.Shape{3, 2}, []int{1, 1}, []int{2, 1}))
		},
		"unevenly padded pool": func(s *sketch64) *G.Node {
			return must(G.MaxPool2D(s.weight(2, 2, 5, 6), tensor.Shape{3, 3}, []int{0, 1, 1, 0}, []int{2, 2}))
		},
		"max between": func(s *sketch64) *G.Node { return must(G.MaxBetween(s.weight(3, 2), s.weight(3, 2))) },
		"min between": func(s *sketch64) *G.Node { return must(G.MinBetween(s.weight(3, 2), s.weight(3, 2))) },
		"embedding": func(s *sketch64) *G.Node {
			ids := must(G.Reshape(s.integers([]int{4, 0, 4, 1, 2, 4}, 3, 2), []int{6}))
			return must(G.Reshape(must(G.ByIndices(s.weight(5, 3), ids, 0)), []int{3, 6}))
		},
		"sliced indices": func(s *sketch64) *G.Node {
			return must(G.ByIndices(s.weight(5, 3), must(G.Slice(s.integers([]int{4, 0, 4, 1, 2, 4}, 3, 2), nil, G.S(1))), 0))
		},
		"transposed table": func(s *sketch64) *G.Node {
			return must(G.ByIndices(must(G.Transpose(s.weight(3, 5))), s.integers([]int{4, 0, 4}, 3), 0))
		},
		"integers as floats": func(s *sketch64) *G.Node {
			return must(G.HadamardProd(s.weight(3), must(G.ConvType(s.integers([]int{4, 0, -2}, 3), G.Int, G.Float64))))
		},
		"floats as indices": func(s *sketch64) *G.Node {
			return must(G.ByIndices(s.weight(4, 2), must(G.ConvType(s.given([]float64{2.9, -0.5, 1}, 3), G.Float64, G.Int)), 0))
		},
		"at":        func(s *sketch64) *G.Node { return must(G.Mul(s.weight(3), must(G.At(s.input(2, 3), 1, 2)))) },
		"upsample":  func(s *sketch64) *G.Node { return must(G.Upsample2D(s.weight(2, 2, 3, 2), 3)) },
		"sparsemax": func(s *sketch64) *G.Node { return must(G.Sparsemax(s.weight(4, 6))) },
		"group norm": func(s *sketch64) *G.Node {
			return must(G.GroupNorm(s.weight(2, 6, 2, 3), s.weight(1, 6, 1, 1), s.weight(1, 6, 1, 1), 3, 6, 1e-3))
		},
		"tensordot": func(s *sketch64) *G.Node {
			return must(G.Tensordot([]int{2, 0}, []int{0, 2}, s.weight(2, 3, 4), s.weight(4, 5, 2)))
		},
		"tensordot with a vector": func(s *sketch64) *G.Node {
			return must(G.Tensordot([]int{0}, []int{1}, s.weight(3), s.weight(3, 3, 3)))
		},
		"batch norm": func(s *sketch64) *G.Node {
			y, _ := batchNorm(s, must(G.Tanh(s.dense(s.input(5, 2), 3))))
			return y
		},
		"image batch norm": func(s *sketch64) *G.Node {
			y, _ := batchNorm(s, conv(s, s.input(3, 1, 4, 4), 2, 2, 2, nil, []int{1, 1}, nil))
			return y
		},
	}
	for _, axes := range [][]int{{0}, {1}, {2}, {0, 1}, {0, 2}, {1, 2}} {
		for name, reduce := range map[string]func(*G.Node, ...int) (*G.Node, error){"sum": G.Sum, "mean": G.Mean, "max": G.Max} {
			cases[fmt.Sprint(name, axes)] = func(s *sketch64) *G.Node { return must(reduce(s.weight(2, 3, 4), axes...)) }
		}
	}
	for axis := range 3 {
		cases[fmt.Sprint("softmax", axis)] = func(s *sketch64) *G.Node { return must(G.SoftMax(s.weight(2, 3, 4), axis)) }
	}
	for _, flips := range [][]bool{{false, false}, {true, false}, {false, true}, {true, true}} {
		cases[fmt.Sprint("batched", flips)] = func(s *sketch64) *G.Node {
			return must(G.BatchedMatMul(s.weight(2, 3, 3), s.weight(2, 3, 3), flips...))
		}
	}
	return cases
}

func TestNativeOps(t *testing.T) {
	for name, build := range layers() {
		t.Run(name, func(t *testing.T) {
			s := newSketch[float64](1)
			y := build(s)
			o := s.objective(t, y)
			losses(t, o, nil)
			near(t, "output", o.Output(), numbers[float64](interpret(t, y, map[*G.Node]G.Value{})), 1e-12)

			o = checkDerivatives(t, s, must(G.Sin(must(G.HadamardProd(y, s.input(y.Shape()...))))))
			if o.Fallbacks() != nil {
				t.Errorf("not native: %v", o.Fallbacks())
			}
			w, c, g := s.flat(), s.normals(o.Samples()), make([]float64, o.Dim())
			if n := testing.AllocsPerRun(3, func() {
				_, _ = o.Losses(w)
				_ = o.Gradient(g, c)
			}); n > 0 {
				t.Errorf("%v allocations a step", n)
			}
		})
	}
}

func TestOtherOpsFallBack(t *testing.T) {
	for name, build := range map[string]func(s *sketch64) *G.Node{
		"a user's op": func(s *sketch64) *G.Node { return must(G.ApplyOp(smoothDoubler{}, s.weight(3, 2))) },
		"arithmetic on integers": func(s *sketch64) *G.Node {
			return must(G.ByIndices(s.weight(3, 2), must(G.Add(s.integers([]int{1, 0, 0}, 3), s.integers([]int{1, 0, 1}, 3))), 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSketch[float64](2)
			y := build(s)
			before := append([]float64(nil), s.flat()...)
			if o := checkDerivatives(t, s, must(G.Square(y))); len(o.Fallbacks()) == 0 {
				t.Error("no fallback is reported")
			}
			near(t, "weights", s.flat(), before, 0)
		})
	}
}
