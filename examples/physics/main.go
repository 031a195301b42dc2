// Physics trains a physics-informed network. It sees no data, only the equation of a damped spring,
// u″ + 2δu′ + ω²u = 0, and the start u(0) = 1, u′(0) = 0. The result is compared with the known solution.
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
	points, width = 64, 24
	delta, omega  = 0.3, 2.0
	duration      = 4.0
)

var must = G.Must

func main() {
	steps := flag.Int("steps", 5000, "steps of the solver")
	flag.Parse()
	worst, err := run(*steps)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("The largest error over %v seconds is %.4f.\n", duration, worst)
}

func run(steps int) (worst float64, err error) {
	g, rng := G.NewGraph(), rand.New(rand.NewPCG(1, 0))
	time := func(i int) float64 { return duration * float64(i) / (points - 1) }
	t := variable(g, "t", time, points, 1)

	var weights G.Nodes
	u := t
	for i, shape := range [][2]int{{1, width}, {width, width}, {width, 1}} {
		if i > 0 {
			u = must(G.Tanh(u))
		}
		normal := func(int) float64 { return rng.NormFloat64() / math.Sqrt(float64(shape[0])) }
		weight, bias := variable(g, fmt.Sprint("weight", i), normal, shape[0], shape[1]), variable(g, fmt.Sprint("bias", i), normal, shape[1])
		u, weights = must(layers.Linear(u, weight, bias)), append(weights, weight, bias)
	}

	// Each u depends on its own t alone, so the gradient of their sum is the derivative at each point.
	velocity, err := graph.Grad(must(G.Sum(u)), t)
	if err != nil {
		return 0, err
	}
	acceleration, err := graph.Grad(must(G.Sum(velocity[0])), t)
	if err != nil {
		return 0, err
	}
	times := func(x *G.Node, factor float64) *G.Node { return must(G.Mul(x, G.NewConstant(factor))) }
	meanSquare := func(x *G.Node) *G.Node { return must(G.Mean(must(G.Square(x)))) }
	atStart := func(x *G.Node) *G.Node { return must(G.Slice(x, G.S(0))) }
	residual := must(G.ReduceAdd(G.Nodes{acceleration[0], times(velocity[0], 2*delta), times(u, omega*omega)}))
	start := must(G.Add(meanSquare(must(G.Sub(atStart(u), G.NewConstant(1.0)))), meanSquare(atStart(velocity[0]))))
	cost := must(G.Add(meanSquare(residual), times(start, 3)))

	var found G.Value
	G.Read(u, &found)
	if _, err := G.Grad(cost, weights...); err != nil {
		return 0, err
	}
	vm, err := graph.NewMachine(g)
	if err != nil {
		return 0, err
	}
	solver := &solvers.Adam{Rate: solvers.Cosine(0.01, 0), Steps: steps}
	for range steps {
		if err := vm.RunAll(); err != nil {
			return 0, err
		}
		if err := solver.Step(G.NodesToValueGrads(weights)); err != nil {
			return 0, err
		}
	}
	if err := vm.RunAll(); err != nil {
		return 0, err
	}
	for i, got := range found.Data().([]float64) {
		worst = max(worst, math.Abs(got-solution(time(i))))
	}
	return worst, nil
}

func solution(t float64) float64 {
	frequency := math.Sqrt(omega*omega - delta*delta)
	sin, cos := math.Sincos(frequency * t)
	return math.Exp(-delta*t) * (cos + delta/frequency*sin)
}

func variable(g *G.ExprGraph, name string, entry func(i int) float64, shape ...int) *G.Node {
	data := make([]float64, tensor.Shape(shape).TotalSize())
	for i := range data {
		data[i] = entry(i)
	}
	return G.NodeFromAny(g, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data)), G.WithName(name))
}
