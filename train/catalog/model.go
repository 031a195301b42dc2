package catalog

import (
	"fmt"

	"github.com/basinopt/basin/models"
)

// A Model is a network that still lacks the shape of its data.
type Model struct {
	// Canonical has every setting, in sorted order.
	Canonical string

	name   string
	values values
}

// Models describes the models that problems with rows of data accept.
func Models() []Entry {
	dropout := number("dropout", 0, 0, 0.99, "probability of dropping a unit")
	batchNorm := boolean("batch-norm", "normalise before each ReLU")
	const widest = 1 << 16
	return []Entry{
		{"linear", "linear regression; on classes, the same as logistic", nil},
		{"logistic", "logistic (softmax) regression", nil},
		{"mlp", "dense ReLU layers", []Setting{sizes("widths", "64", widest, "of the hidden layers"), dropout, batchNorm}},
		{"cnn", "3×3 convolutions, each with ReLU and 2×2 max pooling, then a dense layer", []Setting{
			sizes("filters", "16x32", 1024, "of the convolutions"),
			sizes("widths", "", widest, "of hidden dense layers, if any"), dropout, batchNorm,
		}},
	}
}

// ParseModel returns the model that text names.
func ParseModel(text string) (*Model, error) {
	e, given, err := lookup("model", Models(), text)
	if err != nil {
		return nil, err
	}
	v := e.complete(given)
	return &Model{Canonical: v.format(e.Name), name: e.Name, values: v}, nil
}

// network fits the model to data. shape is nil unless a row is an image.
func (m *Model) network(features int, shape []int, classes int) (models.Network, error) {
	v := m.values
	net := models.Network{Shape: []int{features}, Filters: v.ints("filters"), Hidden: v.ints("widths"),
		Classes: classes, Dropout: v.float("dropout"), BatchNorm: v.bool("batch-norm")}
	switch {
	case m.name == "logistic" && classes == 0:
		return net, fmt.Errorf("logistic needs classes, and the target is a number; use linear or mlp")
	case m.name == "cnn" && shape == nil:
		return net, fmt.Errorf("cnn needs images, and the data is a table; use mlp")
	case m.name == "cnn":
		net.Shape = shape
	}
	weights, inputs := 0, features
	for _, width := range append(v.ints("widths"), max(classes, 1)) {
		weights, inputs = weights+inputs*width, width
	}
	return net, checkSize("the model", weights)
}
