package bench

import (
	"fmt"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
)

// unrolled builds a recurrent network of about so many nodes.
func unrolled(nodes int) (cost *gorgonia.Node, weights gorgonia.Nodes) {
	g := gorgonia.NewGraph()
	matrix := func(name string) *gorgonia.Node {
		return gorgonia.NewMatrix(g, gorgonia.Float32, gorgonia.WithShape(8, 8), gorgonia.WithName(name), gorgonia.WithInit(gorgonia.Zeroes()))
	}
	state, w := matrix("state"), matrix("w")
	for t := 0; len(g.AllNodes()) < nodes; t++ {
		sum := gorgonia.Must(gorgonia.Add(gorgonia.Must(gorgonia.Mul(state, w)), matrix(fmt.Sprint("x", t))))
		state = gorgonia.Must(gorgonia.Tanh(sum))
	}
	return gorgonia.Must(gorgonia.Mean(state)), gorgonia.Nodes{w}
}

func BenchmarkCompile(b *testing.B) {
	for _, nodes := range []int{1000, 10000} {
		cost, weights := unrolled(nodes)
		b.Run(fmt.Sprint("objective/", nodes), func(b *testing.B) {
			for b.Loop() {
				o, err := graph.NewObjective[float32](cost, weights)
				check(b, err)
				losses, err := o.Losses(nil)
				check(b, err)
				check(b, o.Gradient(make([]float32, o.Dim()), losses))
			}
		})
		_, err := gorgonia.Grad(cost, weights...)
		check(b, err)
		b.Run(fmt.Sprint("machine/", nodes), func(b *testing.B) {
			for b.Loop() {
				_, err := graph.NewMachine(cost.Graph())
				check(b, err)
			}
		})
	}
}
