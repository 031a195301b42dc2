package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/solvers/hessian"
	"github.com/basinopt/basin/train"
)

func layerTable(out io.Writer, evaluations int, seed uint64) error {
	loss, layer, err := trainedLayer(seed)
	if err != nil {
		return err
	}
	truth, err := hessian.Exact(loss, gorgonia.Nodes{layer})
	if err != nil {
		return err
	}
	fmt.Fprint(out, "\nThe 80 output weights of a 64-8-10 network trained on digits, against the exact Hessian.\n")
	fmt.Fprint(out, "Error over the zero matrix's error, and in brackets the standard error that the estimate reports.\n\n")
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "evaluations\tZoVH\tStein 1\tStein 2\tStein 3\tcentral")
	for _, budget := range []int{18, max(18, evaluations/30), evaluations} {
		fmt.Fprint(table, budget)
		for method, queries := range []int{budget, budget, budget - 1, (budget - 1) / 2, (budget - 1) / 2} {
			estimator := hessian.Estimator{Method: hessian.Method(method), Queries: queries, Seed: seed}
			estimate, err := estimator.EstimateGraph(loss, gorgonia.Nodes{layer})
			if err != nil {
				return err
			}
			var gap mat.Dense
			gap.Sub(estimate, truth)
			fmt.Fprintf(table, "\t%.2f (%.2f)", gap.Norm(2)/truth.Norm(2), estimate.StdErr()/truth.Norm(2))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

// trainedLayer returns the loss, on one batch, of a trained network, and its output weight.
func trainedLayer(seed uint64) (loss, layer *gorgonia.Node, err error) {
	const batch = 128
	digits := datasets.Digits[float64]()
	model, err := models.NewNetwork[float64](models.Network{Shape: []int{64}, Hidden: []int{8}, Classes: 10}, batch, seed)
	if err != nil {
		return nil, nil, err
	}
	task := &train.Task{Model: model, Train: digits, Seed: seed}
	if _, err := train.Run(context.Background(), task, &solvers.Adam{Rate: solvers.Constant(0.01)}, train.Options{Steps: 500}); err != nil {
		return nil, nil, err
	}
	return model.Loss, model.Loss.Graph().ByName("output.weight")[0], bindFirstRows(model, digits)
}

func bindFirstRows(model *models.Model, set *datasets.Set[float64]) error {
	batch := model.Input.Shape()[0]
	oneHot := make([]float64, batch*set.Classes)
	for i, label := range set.Y[:batch] {
		oneHot[i*set.Classes+int(label)] = 1
	}
	return errors.Join(
		gorgonia.Let(model.Input, tensor.New(tensor.WithShape(model.Input.Shape()...), tensor.WithBacking(set.X[:batch*set.Features]))),
		gorgonia.Let(model.Target, tensor.New(tensor.WithShape(batch, set.Classes), tensor.WithBacking(oneHot))))
}
