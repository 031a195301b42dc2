// Package models builds ordinary Gorgonia graphs that yield one loss per sample.
// They run on any gorgonia.VM, in float32 or float64, at any batch size.
package models

import (
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
)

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
	// Device is the GPU on which the model is trained, scored and served. The default is the CPU.
	Device *graph.Device

	// Hidden lists the weights other than tables and the input and output layers, for Muon's and SOAP's setting
	// hidden-only. If it is nil, they are all but the first and the last matrix.
	Hidden gorgonia.Nodes

	// Inputs and Targets are for a model that has several, and follow Input and Target if those are set too.
	// Each node takes the field of its name from datasets.Fields. Any input or target may be of type Int.
	// Output predicts the first target, and must not depend on any target.
	Inputs, Targets gorgonia.Nodes
	// Mask, of shape (batch, length) and the loss's type, allows sequences of different lengths in one batch.
	// It takes 1 at each step of a sequence, and 0 at the zeros that pad its end. The loss must leave those out.
	// Without a Mask nothing is ever padded.
	Mask *gorgonia.Node
	// Rebatch builds the same model in a new graph for fewer rows, so that the ranks of a run can share out a batch.
	// Unlike a Resize, which serves for that too, it has no effect on how the data is cut into batches.
	Rebatch func(batch int) (*Model, error)
	// Resize builds the same model in a new graph, for another batch size or length of sequence.
	// The length is 0 if the data has no sequences. Training calls it for each shape that it meets, and binds
	// the new graph's weights to the tensors of the same name in this one, so they need no value.
	Resize func(batch, length int) (*Model, error)
	// MostRows, if set, returns how many rows of a length fit in memory at once, with a backward pass or without.
	// Training then splits a larger batch, with the same result but for rounding and the draws of Dropout.
	// It needs a Resize, and a Loss in which each row has an entry that depends on no other row.
	MostRows func(length int, backward bool) int
}
