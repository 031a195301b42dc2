package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"text/tabwriter"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/solvers/hessian"
	"github.com/basinopt/basin/train"
)

const (
	cnnBatch  = 32
	cnnSeeds  = 20
	cnnProbes = 16
)

func readImages(folder string) (*datasets.Set[float64], error) {
	table, err := datasets.File{Path: folder}.Read()
	if err != nil {
		return nil, err
	}
	split, err := datasets.Split[float64](table, 1)
	if err != nil {
		return nil, err
	}
	return split.Validation, nil // enough for a short training
}

func cnnTable(out io.Writer, images *datasets.Set[float64], steps int, seed uint64) error {
	model, err := models.NewNetwork[float64](models.Network{Shape: images.Shape, Filters: []int{16, 32}, Classes: images.Classes}, cnnBatch, seed)
	if err != nil {
		return err
	}
	task := &train.Task{Model: model, Train: images, Seed: seed}
	if _, err := train.Run(context.Background(), task, &solvers.Adam{Rate: solvers.Constant(0.003)}, train.Options{Steps: steps, ValidateEvery: steps}); err != nil {
		return err
	}
	if err := bindFirstRows(model, images); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nThe layers of a CNN after %d steps, on %d images. Frobenius error, mean of %d seeds; radius 0.1, 3 evaluations a step, N steps.\n\n", steps, cnnBatch, cnnSeeds)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "layer\tweights\tzero matrix\tStein 1\tStein 2\tStein 3\tcentral\tZoVH N=1\tZoVH N=6")
	rng := rand.New(rand.NewPCG(seed, 2))
	for _, name := range []string{"conv1.weight", "conv2.weight", "output.weight"} {
		layer := model.Loss.Graph().ByName(name)[0]
		objective, err := graph.NewObjective[float64](model.Loss, gorgonia.Nodes{layer}, graph.Evaluation())
		if err != nil {
			return err
		}
		w := layer.Value().Data().([]float64)
		truth, err := sketchHessian(objective, w, rng)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%d\t%.2g", name, len(w), math.Sqrt(truth.squares))
		for _, estimator := range []hessian.Estimator{
			{Method: hessian.SteinOnePoint, Queries: 3, History: 1}, {Method: hessian.SteinTwoPoint, Queries: 2, History: 1},
			{Method: hessian.SteinThreePoint, Queries: 1, History: 1}, {Method: hessian.CentralDifference, Queries: 1, History: 1},
			{Queries: 3, History: 1}, {Queries: 3, History: reuse, Pooled: true},
		} {
			mean, err := truth.meanError(estimator, objective, w, rng)
			if err != nil {
				return err
			}
			fmt.Fprintf(table, "\t%.2g", mean)
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

// A sketch stands for a Hessian that is too large to form: ‖H‖² and ⟨E, H⟩ are the means of ‖Hv‖² and Ev·Hv over normal v.
type sketch struct {
	probes, products [][]float64
	squares          float64
}

func sketchHessian(objective *graph.Objective[float64], w []float64, rng *rand.Rand) (s sketch, err error) {
	if _, err := objective.Losses(w); err != nil {
		return s, err
	}
	mean := slices.Repeat([]float64{1 / float64(objective.Samples())}, objective.Samples())
	for range cnnProbes {
		v, product := normals(rng, len(w)), make([]float64, len(w))
		if err := objective.HessianProduct(product, mean, v); err != nil {
			return s, err
		}
		s.probes, s.products = append(s.probes, v), append(s.products, product)
		s.squares += floats.Dot(product, product) / cnnProbes
	}
	return s, nil
}

func (s sketch) meanError(settings hessian.Estimator, objective *graph.Objective[float64], w []float64, rng *rand.Rand) (mean float64, err error) {
	loss := func(w []float64) float64 {
		losses, err := objective.Losses(w)
		if err != nil {
			return math.NaN() // which Estimate reports
		}
		return floats.Sum(losses) / float64(len(losses))
	}
	for range cnnSeeds {
		estimator := settings
		estimator.Seed = rng.Uint64()
		var estimate *hessian.Estimate
		for range estimator.History {
			if estimate, err = estimator.Estimate(loss, w); err != nil {
				return 0, err
			}
		}
		squares := math.Pow(estimate.Norm(), 2) + s.squares
		for i, v := range s.probes {
			product, _ := estimate.MulVec(v) // the length is right
			squares -= 2 * floats.Dot(product, s.products[i]) / cnnProbes
		}
		mean += math.Sqrt(squares) / cnnSeeds
	}
	return mean, nil
}
