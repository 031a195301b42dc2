package language

import (
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/models/layers"
)

// embed returns what the first block takes, with a row for each token.
func (n *network) embed() node {
	rows := n.batch * n.length
	x := n.resize(n.projectIn, n.View(n.embedding(n.weight(n.prefix+n.tokenTable), n.tokens), rows, n.tableWidth))
	if n.positionTable == "" {
		return x
	}
	positions := n.positions
	if n.firstPosition > 0 { // only floats add natively
		floats := n.Do(func() (node, error) { return gorgonia.ConvType(positions, tensor.Int, tensor.Float32) })
		floats = n.Plus(floats, float64(n.firstPosition))
		positions = n.Do(func() (node, error) { return gorgonia.ConvType(floats, tensor.Float32, tensor.Int) })
	}
	return n.Add(x, n.View(n.embedding(n.weight(n.prefix+n.positionTable), positions), rows, n.width))
}

// unembed turns the last block's result into what the output layer takes.
func (n *network) unembed(x node) node {
	if n.finalNorm != "" {
		x = n.norm(n.prefix+n.finalNorm, x)
	}
	return n.resize(n.projectOut, x)
}

// resize applies a projection between the width of the table of tokens and that of the blocks, if the model has one.
func (n *network) resize(module string, x node) node {
	if module == "" {
		return x
	}
	matrix := n.Transpose(n.weight(n.prefix + module + ".weight"))
	return n.Do(func() (node, error) { return layers.Linear(x, matrix, nil) })
}
