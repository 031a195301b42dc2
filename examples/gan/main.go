// Gan trains a generator against a critic on a ring of eight clusters, once with Adam and once with PowerHP.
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
	batch, width, noiseSize = 128, 64, 8
	clusters, spread        = 8, 0.1
)

func main() {
	steps, seeds := flag.Int("steps", 5000, "steps of each solver"), flag.Uint64("seeds", 3, "runs with each solver")
	flag.Parse()
	for _, name := range []string{"Adam", "PowerHP"} {
		for seed := range *seeds {
			found, near, err := run(name, *steps, seed+1)
			if err != nil {
				log.Fatal(err)
			}
			fmt.Printf("%-8s seed %d: %d of %d clusters, %.0f%% of points near one\n", name, seed+1, found, clusters, 100*near)
		}
	}
}

func run(name string, steps int, seed uint64) (found int, near float64, err error) {
	g, rng := G.NewGraph(), rand.New(rand.NewPCG(seed, 0))
	noise, data := variable(g, "noise", batch, noiseSize), variable(g, "data", batch, 2)
	generator, critic := newMLP(g, "generator", rng, noiseSize, width, width, 2), newMLP(g, "critic", rng, 2, width, width, 1)
	fake := apply(generator, noise)
	fakeScore, dataScore := apply(critic, fake), apply(critic, data)
	surprise := func(score *G.Node) *G.Node { return G.Must(G.Softplus(G.Must(G.Neg(score)))) }
	criticCost := G.Must(G.Mean(G.Must(G.Add(surprise(dataScore), G.Must(G.Softplus(fakeScore))))))
	generatorCost := G.Must(G.Mean(surprise(fakeScore)))

	solver := func(cost *G.Node) G.Solver {
		if name == "PowerHP" {
			return &solvers.PowerHP{Loss: cost, Steps: steps}
		}
		// With no power and no radius, Base gets the plain gradient of cost.
		return &solvers.PowerHP{Loss: cost, Base: &solvers.Adam{Betas: [2]float64{0.5, 0.999}}, Power: solvers.Constant(0), Radius: solvers.Constant(0)}
	}
	criticSolver, generatorSolver := solver(criticCost), solver(generatorCost)
	for range steps {
		draw(noise, rng, 1)
		points := draw(data, rng, spread)
		for i := range batch {
			x, y := centre(rng.IntN(clusters))
			points[2*i], points[2*i+1] = points[2*i]+float32(x), points[2*i+1]+float32(y)
		}
		if err := criticSolver.Step(G.NodesToValueGrads(critic)); err != nil {
			return 0, 0, err
		}
		if err := generatorSolver.Step(G.NodesToValueGrads(generator)); err != nil {
			return 0, 0, err
		}
	}
	return score(noise, fake, rng)
}

// score counts the clusters that get a fifth of their share of points, and the share within three deviations of a centre.
func score(noise, fake *G.Node, rng *rand.Rand) (found int, near float64, err error) {
	const batches = 20
	vm, err := graph.NewMachine(fake.Graph().SubgraphRoots(fake))
	if err != nil {
		return 0, 0, err
	}
	var shares [clusters]float64
	for range batches {
		draw(noise, rng, 1)
		if err := vm.RunAll(); err != nil {
			return 0, 0, err
		}
		points := fake.Value().Data().([]float32)
		for i := range batch {
			for c := range clusters {
				if x, y := centre(c); math.Hypot(float64(points[2*i])-x, float64(points[2*i+1])-y) < 3*spread {
					shares[c] += 1.0 / (batches * batch)
				}
			}
		}
	}
	for _, share := range shares {
		if near += share; share > 0.2/clusters {
			found++
		}
	}
	return found, near, nil
}

func centre(c int) (x, y float64) {
	sin, cos := math.Sincos(2 * math.Pi * float64(c) / clusters)
	return 2 * cos, 2 * sin
}

func variable(g *G.ExprGraph, name string, shape ...int) *G.Node {
	zeros := tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(shape...))
	return G.NewTensor(g, tensor.Float32, len(shape), G.WithName(name), G.WithShape(shape...), G.WithValue(zeros))
}

// draw fills a variable with normal numbers, and returns them.
func draw(n *G.Node, rng *rand.Rand, deviation float64) []float32 {
	values := n.Value().Data().([]float32)
	for i := range values {
		values[i] = float32(deviation * rng.NormFloat64())
	}
	return values
}

// newMLP returns a weight and a bias for each layer.
func newMLP(g *G.ExprGraph, name string, rng *rand.Rand, sizes ...int) (weights G.Nodes) {
	for i, out := range sizes[1:] {
		weight := variable(g, fmt.Sprint(name, ".weight", i), sizes[i], out)
		draw(weight, rng, math.Sqrt(2/float64(sizes[i]+out)))
		weights = append(weights, weight, variable(g, fmt.Sprint(name, ".bias", i), out))
	}
	return weights
}

func apply(weights G.Nodes, x *G.Node) *G.Node {
	for i := 0; i < len(weights); i += 2 {
		if i > 0 {
			x = G.Must(G.Rectify(x))
		}
		x = G.Must(layers.Linear(x, weights[i], weights[i+1]))
	}
	return x
}
