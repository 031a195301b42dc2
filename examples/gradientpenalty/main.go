// Gradientpenalty trains the critic of a Wasserstein GAN, with the gradient penalty of Gulrajani and
// others (2017). The critic compares two clouds of points that differ by a shift, so the distance
// that it should find is the length of that shift.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/layers"
	"github.com/basinopt/basin/solvers"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

const (
	batch, width = 128, 32
	shift        = 2.0
	strength     = 50.0 // of the penalty
)

var must = G.Must

func main() {
	steps := flag.Int("steps", 2000, "steps of the solver")
	flag.Parse()
	distance, slope, err := run(*steps)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("The critic finds a distance of %.2f, where the truth is %.2f. Its mean slope is %.2f.\n", distance, shift, slope)
}

func run(steps int) (distance, slope float64, err error) {
	g, rng := G.NewGraph(), rand.New(rand.NewPCG(1, 0))
	var weights G.Nodes
	for i, shape := range [][2]int{{2, width}, {width, width}, {width, 1}} {
		weight := variable(g, fmt.Sprint("weight", i), shape[0], shape[1])
		draw(weight, func(int) float64 { return rng.NormFloat64() / math.Sqrt(float64(shape[0])) })
		weights = append(weights, weight, variable(g, fmt.Sprint("bias", i), shape[1]))
	}
	critic := func(x *G.Node) *G.Node {
		for i := 0; i < len(weights)-2; i += 2 {
			x = must(layers.SiLU(must(layers.Linear(x, weights[i], weights[i+1]))))
		}
		return must(layers.Linear(x, weights[len(weights)-2], weights[len(weights)-1]))
	}
	data, fake, share := variable(g, "data", batch, 2), variable(g, "fake", batch, 2), variable(g, "share", batch, 1)
	gap := must(G.Sub(must(G.Mean(critic(data))), must(G.Mean(critic(fake)))))

	// A score depends on its own point alone, so the gradient of their sum has a row for each.
	between := must(G.Add(fake, must(G.BroadcastHadamardProd(must(G.Sub(data, fake)), share, nil, []byte{1}))))
	gradients, err := graph.Grad(must(G.Sum(critic(between))), between)
	if err != nil {
		return 0, 0, err
	}
	slopes := must(G.Sqrt(must(G.Sum(must(G.Square(gradients[0])), 1))))
	penalty := must(G.Mean(must(G.Square(must(G.Sub(slopes, G.NewConstant(1.0)))))))
	cost := must(G.Sub(must(G.Mul(penalty, G.NewConstant(strength))), gap))

	var gapNow, slopeNow G.Value
	G.Read(gap, &gapNow)
	G.Read(must(G.Mean(slopes)), &slopeNow)
	if _, err := G.Grad(cost, weights...); err != nil {
		return 0, 0, err
	}
	vm, err := graph.NewMachine(g)
	if err != nil {
		return 0, 0, err
	}
	solver := &solvers.Adam{Rate: solvers.Cosine(0.005, 0), Steps: steps}
	const scored = 100 // the last steps
	for step := range steps {
		draw(data, func(i int) float64 { return rng.NormFloat64() + shift*float64(i%2) })
		draw(fake, func(int) float64 { return rng.NormFloat64() })
		draw(share, func(int) float64 { return rng.Float64() })
		if err := vm.RunAll(); err != nil {
			return 0, 0, err
		}
		if err := solver.Step(G.NodesToValueGrads(weights)); err != nil {
			return 0, 0, err
		}
		if step >= steps-scored {
			distance += gapNow.Data().(float64) / float64(min(scored, steps))
			slope += slopeNow.Data().(float64) / float64(min(scored, steps))
		}
	}
	return distance, slope, nil
}

func variable(g *G.ExprGraph, name string, shape ...int) *G.Node {
	return G.NodeFromAny(g, tensor.New(tensor.Of(tensor.Float64), tensor.WithShape(shape...)), G.WithName(name))
}

func draw(n *G.Node, entry func(i int) float64) {
	values := n.Value().(*tensor.Dense).Float64s()
	for i := range values {
		values[i] = entry(i)
	}
}
