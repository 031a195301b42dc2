// Recommender learns a vector for each of many users and items from made-up ratings. A step touches
// only the rows that its batch looks up, so its time does not grow with the number of users.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"time"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/layers"
	"github.com/basinopt/basin/solvers"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

const (
	batch, width = 256, 16
	items        = 1000
	tastes       = 4   // the true vectors' length
	noise        = 0.3 // in each rating, and so the best possible error
)

func main() {
	users, steps := flag.Int("users", 200_000, "rows of the larger table"), flag.Int("steps", 50_000, "steps of the solver")
	flag.Parse()
	if *users < 1 || *steps < 1 {
		log.Fatal("-users and -steps must be positive")
	}
	start := time.Now()
	before, after, err := run(*users, *steps)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("RMSE on new ratings: %.2f at first and %.2f at last; the noise is %.2f.\n", before, after, noise)
	fmt.Printf("%d steps took %.1f s.\n", *steps, time.Since(start).Seconds())
}

func run(users, steps int) (before, after float64, err error) {
	g, rng := G.NewGraph(), rand.New(rand.NewPCG(1, 0))
	user, item, rating := make([]int, batch), make([]int, batch), make([]float32, batch)
	trueUsers, trueItems := normals(rng, users*tastes, 0.7), normals(rng, items*tastes, 0.7)
	nextBatch := func() {
		for j := range batch {
			user[j], item[j], rating[j] = rng.IntN(users), rng.IntN(items), float32(noise*rng.NormFloat64())
			for k := range tastes {
				rating[j] += trueUsers[user[j]*tastes+k] * trueItems[item[j]*tastes+k]
			}
		}
	}

	tables := G.Nodes{
		variable(g, "users", normals(rng, users*width, 0.1), users, width),
		variable(g, "items", normals(rng, items*width, 0.1), items, width),
	}
	u := G.Must(layers.Embedding(tables[0], variable(g, "user", user, batch)))
	v := G.Must(layers.Embedding(tables[1], variable(g, "item", item, batch)))
	prediction := G.Must(G.Sum(G.Must(G.HadamardProd(u, v)), 1))
	cost := G.Must(G.Mean(G.Must(G.Square(G.Must(G.Sub(prediction, variable(g, "rating", rating, batch)))))))
	if _, err := G.Grad(cost, tables...); err != nil {
		return 0, 0, err
	}
	vm, err := graph.NewMachine(g)
	if err != nil {
		return 0, 0, err
	}

	solver, weights := &solvers.Auto{Steps: steps}, G.NodesToValueGrads(tables)
	window := max(1, steps/100) // each batch is new, so its cost is an honest score
	for step := range steps {
		nextBatch()
		if err := vm.RunAll(); err != nil {
			return 0, 0, err
		}
		if share := float64(cost.Value().Data().(float32)) / float64(window); step < window {
			before += share
		} else if step >= steps-window {
			after += share
		}
		if err := solver.Step(weights); err != nil {
			return 0, 0, err
		}
	}
	return math.Sqrt(before), math.Sqrt(after), nil
}

// variable returns a node over data itself, so that writing to data changes the node.
func variable[T int | float32](g *G.ExprGraph, name string, data []T, shape ...int) *G.Node {
	return G.NodeFromAny(g, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data)), G.WithName(name))
}

func normals(rng *rand.Rand, n int, deviation float64) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(deviation * rng.NormFloat64())
	}
	return x
}
