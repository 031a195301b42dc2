package layers_test

import (
	"fmt"
	"log"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/layers"
)

// A table with a row of logits for each token is the smallest language model.
func Example() {
	g := gorgonia.NewGraph()
	matrix := func(name string, t *tensor.Dense) *gorgonia.Node {
		return gorgonia.NewMatrix(g, t.Dtype(), gorgonia.WithName(name), gorgonia.WithShape(t.Shape()...), gorgonia.WithValue(t))
	}
	table := matrix("table", tensor.New(tensor.WithShape(2, 2), tensor.WithBacking([]float64{0, 3, 1, 1})))
	tokens := matrix("tokens", tensor.New(tensor.WithShape(2, 2), tensor.WithBacking([]int{0, 1, 1, 0})))
	next := matrix("next", tensor.New(tensor.WithShape(2, 2), tensor.WithBacking([]int{1, 0, 1, 0})))
	// The second sequence has one token, and then padding.
	mask := matrix("mask", tensor.New(tensor.WithShape(2, 2), tensor.WithBacking([]float64{1, 1, 1, 0})))

	logits := gorgonia.Must(layers.Embedding(table, tokens))
	losses := gorgonia.Must(layers.CrossEntropy(logits, next, mask))

	vm, err := graph.NewMachine(g)
	if err == nil {
		err = vm.RunAll()
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", losses.Value().Data())
	// Output: [0.371 0.693]
}
