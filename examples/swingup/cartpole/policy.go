// Package cartpole simulates a cart that must swing a pole up and balance it, steered by a small network.
package cartpole

import (
	"math"
	"math/rand/v2"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
)

// A Policy is a network from what it observes of a cart to the force on it.
type Policy struct {
	Weights G.Nodes
	network *graph.Function[float32]
}

// NewPolicy returns a policy with random weights.
func NewPolicy(seed uint64) (_ *Policy, err error) {
	const batch, hidden = 16, 16
	p, g, rng := new(Policy), G.NewGraph(), rand.New(rand.NewPCG(seed, 0))
	weight := func(name string, rows, columns int, deviation float64) *G.Node {
		data := make([]float32, rows*columns)
		for i := range data {
			data[i] = float32(deviation * rng.NormFloat64())
		}
		p.Weights = append(p.Weights, G.NodeFromAny(g, tensor.New(tensor.WithShape(rows, columns), tensor.WithBacking(data)), G.WithName(name)))
		return p.Weights[len(p.Weights)-1]
	}
	layer := func(name string, x *G.Node, units int) *G.Node {
		inputs := x.Shape()[1]
		y := G.Must(G.Mul(x, weight(name, inputs, units, 1/math.Sqrt(float64(inputs)))))
		return G.Must(G.Tanh(G.Must(G.BroadcastAdd(y, weight(name+" bias", 1, units, 0), nil, []byte{0}))))
	}
	seen := G.NewMatrix(g, G.Float32, G.WithShape(batch, observations), G.WithName("seen"))
	force := layer("output", layer("hidden", seen, hidden), 1)
	p.network, err = graph.NewFunctionOf[float32](p.Weights, force, G.Nodes{seen}, graph.Threads(1))
	return p, err
}

// Play sets each cost to the mean over an episode of five seconds, with the policy at the weights w.
// The seed gives the episodes' starts. It is safe for concurrent use, as [graph.LossFunc] requires.
func (p *Policy) Play(costs, w []float32, seed uint64) (err error) {
	carts, rng := make([]cart, len(costs)), rand.New(rand.NewPCG(seed, 1))
	for i := range carts {
		carts[i], costs[i] = hanging(rng), 0
	}
	seen, forces := make([]float32, 0, observations*len(carts)), make([]float32, 0, len(carts))
	for range ticks {
		seen = seen[:0]
		for i := range carts {
			seen = carts[i].observe(seen)
		}
		if forces, err = p.network.AppendAt(forces[:0], w, seen); err != nil {
			return err
		}
		for i, force := range forces {
			costs[i] += float32(carts[i].push(float64(force)) / ticks)
		}
	}
	return nil
}

// Vector returns a copy of the present weights, as Play takes them.
func (p *Policy) Vector() (w []float32) {
	for _, n := range p.Weights {
		w = append(w, n.Value().Data().([]float32)...)
	}
	return w
}

// Cost returns the mean cost of so many episodes.
func (p *Policy) Cost(w []float32, episodes int, seed uint64) (mean float64, err error) {
	costs := make([]float32, episodes)
	err = p.Play(costs, w, seed)
	for _, cost := range costs {
		mean += float64(cost) / float64(episodes)
	}
	return mean, err
}
