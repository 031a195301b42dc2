package layers

import (
	"slices"

	"gorgonia.org/gorgonia"
)

// Gorgonia merges slices of one node whose bounds agree modulo 256, and a Concat's gradient is such slices.
// So a sequence is cut and joined in a tree, where each node has few parts and their starts differ modulo 256.
// That also keeps the gradient cheap: each slice's is as large as the node that it was cut from.
const fanOut = 5

// partLength returns the length of all parts but the last, which is odd.
func partLength(length int) int {
	part := 1
	for part*fanOut < length {
		part *= fanOut
	}
	return part
}

// unstack cuts x, of shape (batch, length, width), into a matrix for each step.
func (b *builder) unstack(x *gorgonia.Node) (steps gorgonia.Nodes) {
	if b.Err != nil {
		return nil
	}
	if len(x.Shape()) == 2 {
		return gorgonia.Nodes{x}
	}
	length := x.Shape()[1]
	for from, part := 0, partLength(length); from < length; from += part {
		steps = append(steps, b.unstack(b.Columns(x, from, min(from+part, length)))...)
	}
	return steps
}

// stack is the inverse of unstack.
func (b *builder) stack(steps gorgonia.Nodes) *gorgonia.Node {
	if b.Err != nil {
		return nil
	}
	if len(steps) == 1 {
		return b.reshape(steps[0], steps[0].Shape()[0], 1, width(steps[0]))
	}
	var parts gorgonia.Nodes
	for part := range slices.Chunk(steps, partLength(len(steps))) {
		parts = append(parts, b.stack(part))
	}
	return b.Concat(1, parts...)
}
