package layers

import (
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Linear returns x·weight + bias for x of shape (…, inputs), a weight (inputs, outputs) and a bias (outputs) or nil.
func Linear(x, weight, bias *gorgonia.Node) (*gorgonia.Node, error) {
	b := begin("Linear", x, weight)
	if b.Err != nil || !b.shaped(weight, width(x), width(weight)) {
		return b.result(nil)
	}
	y := b.MatMul(b.rows(x), weight)
	if bias != nil {
		y = b.Add(y, b.perFeature(bias, y))
	}
	return b.result(b.reshape(y, withWidth(x, width(weight))...))
}

// Embedding returns the rows of a table (entries, width) that ids selects. ids is of type Int and of any shape,
// and the result has one more axis. On basin's machines an id outside the table is an error.
func Embedding(table, ids *gorgonia.Node) (*gorgonia.Node, error) {
	b := begin("Embedding", table)
	if !b.operand(ids, tensor.Int) || !b.Require(len(table.Shape()) == 2, "the table has shape %v, want (entries, width)", table.Shape()) {
		return b.result(nil)
	}
	return b.result(b.reshape(b.lookup(table, ids), append(slices.Clone(ids.Shape()), width(table))...))
}

// lookup selects rows of a matrix, the one case of ByIndices whose gradient is right on the tape.
func (b *builder) lookup(table, ids *gorgonia.Node) *gorgonia.Node {
	flat := b.View(ids, ids.Shape().TotalSize())
	return b.Do(func() (*gorgonia.Node, error) { return gorgonia.ByIndices(table, flat, 0) })
}
