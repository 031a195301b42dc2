package models_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/layers"
)

// A classification has two rows of three classes and, if it is masked, a fourth class that −Inf rules out.
type classification[T graph.Float] struct {
	g            *G.ExprGraph
	weight, x, y *G.Node
	labels       *G.Node
}

func newClassification[T graph.Float](masked bool) *classification[T] {
	c, classes := &classification[T]{g: G.NewGraph()}, 3
	if masked {
		classes++
	}
	matrix := func(name string, first, second [4]T) *G.Node {
		data := slices.Concat(first[:classes], second[:classes])
		return G.NodeFromAny(c.g, tensor.New(tensor.WithShape(2, classes), tensor.WithBacking(data)), G.WithName(name))
	}
	mask := [4]T{3: T(math.Inf(-1))}
	c.weight = matrix("weight", [4]T{1, 2, -1, 3}, [4]T{0.5, -0.3, 0.7, 1})
	c.x, c.y = G.Must(G.Add(c.weight, matrix("mask", mask, mask))), matrix("y", [4]T{1: 1}, [4]T{0: 1})
	c.labels = c.vector("labels", []int{1, 0})
	return c
}

func (c *classification[T]) vector(name string, data any) *G.Node {
	return G.NodeFromAny(c.g, tensor.New(tensor.WithShape(reflect.ValueOf(data).Len()), tensor.WithBacking(data)), G.WithName(name))
}

// run returns the cost and its gradient.
func (c *classification[T]) run(t *testing.T, loss *G.Node, machine string) (cost float64, gradient []float64) {
	t.Helper()
	succeed := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sum := loss
	if !loss.IsScalar() {
		sum = G.Must(G.Sum(loss))
	}
	var value, slope G.Value
	G.Read(sum, &value)
	var vm G.VM
	switch machine {
	case "Lisp":
		vm = graph.NewLispMachine(c.g)
	case "graph.Grad":
		gradients, err := graph.Grad(sum, c.weight)
		succeed(err)
		G.Read(gradients[0], &slope)
		vm = graph.NewTapeMachine(c.g)
	default:
		_, err := G.Grad(sum, c.weight)
		succeed(err)
		if vm = graph.NewTapeMachine(c.g); machine == "Gorgonia's tape" {
			vm = G.NewTapeMachine(c.g)
		}
	}
	succeed(vm.RunAll())
	if slope == nil {
		var err error
		slope, err = c.weight.Grad()
		succeed(err)
	}
	costs, err := dense.Widen(value)
	succeed(err)
	gradient, err = dense.Widen(slope)
	succeed(err)
	return costs[0], gradient
}

var maskMachines = []string{"Gorgonia's tape", "tape", "Lisp", "graph.Grad"}

func maskedClassCountsForNothing[T graph.Float](t *testing.T) {
	type build = func(c *classification[T]) (*G.Node, error)
	must := G.Must
	crossEntropy := func(c *classification[T]) (*G.Node, error) { return layers.CrossEntropy(c.x, c.labels, nil) }
	anywhere := map[string]build{
		"CrossEntropy":   crossEntropy,
		"LogSumExp":      func(c *classification[T]) (*G.Node, error) { return layers.LogSumExp(c.x, 1) },
		"layers.SoftMax": func(c *classification[T]) (*G.Node, error) { return G.HadamardProd(must(layers.SoftMax(c.x)), c.y) },
		"layers.LogSoftMax": func(c *classification[T]) (*G.Node, error) {
			return G.Slice(must(layers.LogSoftMax(c.x)), nil, G.S(1))
		},
		"SoftMax": func(c *classification[T]) (*G.Node, error) { return G.HadamardProd(must(G.SoftMax(c.x)), c.y) },
		"generalised": func(c *classification[T]) (*G.Node, error) {
			return models.GeneralizedCrossEntropy(must(crossEntropy(c)), 0.7)
		},
		"LabelSmoothing": func(c *classification[T]) (*G.Node, error) {
			return models.LabelSmoothing(must(crossEntropy(c)), c.x, 0.2)
		},
	}
	onOurs := map[string]build{
		"one-hot": func(c *classification[T]) (*G.Node, error) { return G.HadamardProd(must(G.LogSoftMax(c.x)), c.y) },
		"negated logarithm": func(c *classification[T]) (*G.Node, error) {
			return G.HadamardProd(c.y, must(G.Neg(must(G.Log(must(G.SoftMax(c.x)))))))
		},
		"entropy": func(c *classification[T]) (*G.Node, error) {
			logs := must(G.LogSoftMax(c.x))
			return G.HadamardProd(must(G.Exp(logs)), logs)
		},
		"Sparsemax": func(c *classification[T]) (*G.Node, error) { return G.HadamardProd(must(G.Sparsemax(c.x)), c.y) },
		"CTC": func(c *classification[T]) (*G.Node, error) {
			logs := must(G.Reshape(must(G.LogSoftMax(c.x)), []int{2, 1, c.x.Shape()[1]}))
			return G.CTCLoss(logs, c.vector("text", []int{1}), c.vector("frames", []int{2}), c.vector("length", []int{1}), G.ReductionSum)
		},
	}
	for skip, cases := range []map[string]build{anywhere, onOurs} {
		for name, loss := range cases {
			for _, machine := range maskMachines[skip:] {
				t.Run(fmt.Sprintf("%T/%s/%s", T(0), name, machine), func(t *testing.T) {
					masked, plain := newClassification[T](true), newClassification[T](false)
					cost, gradient := masked.run(t, must(loss(masked)), machine)
					want, slopes := plain.run(t, must(loss(plain)), "tape")
					if !nearAll(append(gradient, cost), slices.Concat(slopes[:3], []float64{0}, slopes[3:], []float64{0, want})) {
						t.Errorf("got %v with gradient %v; without the class, %v and %v", cost, gradient, want, slopes)
					}
				})
			}
		}
	}
}

func nearAll(got, want []float64) bool {
	return slices.EqualFunc(got, want, func(a, b float64) bool { return a == b || math.Abs(a-b) < 1e-5 })
}

func TestAMaskedClassCountsForNothing(t *testing.T) {
	maskedClassCountsForNothing[float32](t)
	maskedClassCountsForNothing[float64](t)
}

func TestAMaskedClassAsALabel(t *testing.T) {
	total := math.Exp(1) + math.Exp(2) + math.Exp(-1)
	first := math.Log(total) - 2
	slopes := []float64{math.Exp(1) / total, math.Exp(2)/total - 1, math.Exp(-1) / total, 0, 0, 0, 0, 0}
	for _, machine := range maskMachines {
		for counts, want := range []float64{first, math.Inf(1)} {
			c := newClassification[float64](true)
			loss := G.Must(layers.CrossEntropy(c.x, c.vector("ruled out", []int{1, 3}), c.vector("counts", []float64{1, float64(counts)})))
			if cost, gradient := c.run(t, loss, machine); !nearAll(append(gradient, cost), append(slopes, want)) {
				t.Errorf("%s: got %v with gradient %v, want %v with %v", machine, cost, gradient, want, slopes)
			}
		}
		c := newClassification[float64](true)
		c.y.Value().Data().([]float64)[7] = 1
		if cost, _ := c.run(t, G.Must(G.HadamardProd(G.Must(G.LogSoftMax(c.x)), c.y)), machine); machine != maskMachines[0] && !math.IsInf(cost, -1) {
			t.Errorf("%s: the likelihood of a class that is ruled out has the logarithm %v", machine, cost)
		}
	}
}
