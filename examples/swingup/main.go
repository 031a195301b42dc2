// Swingup teaches a network to swing a pole up on a cart and balance it. The loss is a simulator written in Go,
// which has no gradient, and each step's probes play their episodes in parallel.
package main

import (
	"fmt"
	"log"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/examples/swingup/cartpole"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
)

func main() {
	before, after, err := run(3000, 0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("the cost of 200 new episodes fell from %.2f to %.2f; a pole that only hangs costs 1\n", before, after)
}

func run(steps, threads int) (before, after float64, err error) {
	policy, err := cartpole.NewPolicy(1)
	if err != nil {
		return 0, 0, err
	}
	if before, err = policy.Cost(policy.Vector(), 200, 0); err != nil {
		return 0, 0, err
	}
	// Each probe plays the same two episodes, which are new in each step.
	loss, err := graph.LossFunc(policy.Weights, 2, policy.Play)
	if err != nil {
		return 0, 0, err
	}
	solver := &solvers.ZoDiag{Loss: loss, Seed: 1, Threads: threads}
	for range steps {
		if err := solver.Step(gorgonia.NodesToValueGrads(policy.Weights)); err != nil {
			return 0, 0, err
		}
	}
	after, err = policy.Cost(policy.Vector(), 200, 0)
	return before, after, err
}
