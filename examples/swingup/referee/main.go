// Referee gives scripts/swingup_comparison.py one simulator for every method. It answers each line of JSON on its input.
package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/examples/swingup/cartpole"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train/catalog"
)

// A request asks for the mean cost of each of some vectors. With none, it asks for the weights that a solver finds.
type request struct {
	Vectors  []byte `json:"vectors"`  // little-endian float32s, which parse much faster than decimals
	Solver   string `json:"solver"`   // as on the command line; empty for the starting weights
	Budget   int    `json:"budget"`   // the solver's, in episodes
	Episodes int    `json:"episodes"` // in one evaluation
	Seed     uint64 `json:"seed"`
}

func main() {
	simulator, err := cartpole.NewPolicy(0)
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); err == nil; {
		var r request
		if err = in.Decode(&r); err == nil {
			err = answer(out, simulator, r)
		}
	}
	if !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
}

func answer(out *json.Encoder, simulator *cartpole.Policy, r request) (err error) {
	if r.Vectors == nil {
		w, err := train(r)
		if err != nil {
			return err
		}
		return out.Encode(w)
	}
	w, vectors := simulator.Vector(), bytes.NewReader(r.Vectors)
	costs := make([]float64, len(r.Vectors)/binary.Size(w))
	for i := range costs {
		if err := binary.Read(vectors, binary.LittleEndian, w); err != nil {
			return err
		}
		if costs[i], err = simulator.Cost(w, r.Episodes, r.Seed); err != nil {
			return err
		}
	}
	return out.Encode(costs)
}

func train(r request) ([]float32, error) {
	policy, err := cartpole.NewPolicy(r.Seed)
	if err != nil || r.Solver == "" {
		return policy.Vector(), err
	}
	played := 0
	loss, err := graph.LossFunc(policy.Weights, r.Episodes, func(costs, w []float32, seed uint64) error {
		played += len(costs) // on one thread
		return policy.Play(costs, w, seed)
	})
	if err != nil {
		return nil, err
	}
	method, err := catalog.ParseSolver(r.Solver)
	if err != nil {
		return nil, err
	}
	perStep := method.Cost() * r.Episodes
	solver, err := method.New(catalog.Run{Model: &models.Model{Loss: loss, Weights: policy.Weights}, Steps: r.Budget / perStep, Seed: r.Seed, Threads: 1})
	for err == nil && played+perStep <= r.Budget {
		err = solver.Step(gorgonia.NodesToValueGrads(policy.Weights))
	}
	return policy.Vector(), err
}
