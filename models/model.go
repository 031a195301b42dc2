// Package models builds ordinary Gorgonia graphs that yield one loss per sample.
// They run on any gorgonia.VM, in float32 or float64, at any batch size.
package models

import "gorgonia.org/gorgonia"

// Float is the precision of a model.
type Float interface{ float32 | float64 }

// A Model names the nodes of a graph that training needs. Fill one in to train a graph of your own.
type Model struct {
	// Input takes a batch of features; its first dimension is the batch size. It is nil in a model with no data.
	Input *gorgonia.Node
	// Target takes the batch's targets: values or class indices, or one-hot rows if it has a column for each class.
	// It is nil in a model with no targets.
	Target *gorgonia.Node
	// Output holds the predictions: values, or a score for each class. It is optional.
	Output *gorgonia.Node
	// Loss holds one loss for each sample, or a scalar cost.
	Loss *gorgonia.Node
	// Weights are the nodes to train, bound to their starting values.
	Weights gorgonia.Nodes
}
