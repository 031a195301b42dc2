package language

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
)

// byRow turns a matrix with a row for each token into (batch, tokens, features), and byToken turns it back.
func (n *network) byRow(x node) node {
	if n.Err != nil {
		return nil
	}
	return n.View(x, n.batch, x.Shape()[0]/n.batch, x.Shape()[1])
}

func (n *network) byToken(x node) node {
	if n.Err != nil {
		return nil
	}
	return n.View(x, n.batch*x.Shape()[1], x.Shape()[2])
}

// oneHot returns (batch, count, length), with a 1 in row i wherever numbers, (batch, length), has first + i.
func (n *network) oneHot(numbers node, first, count int) node {
	wanted := n.broadcast(n.broadcast(n.arange(first, count), 0, n.batch, count, 1), 2, n.batch, count, n.length)
	return n.Compare(n.broadcast(numbers, 1, n.batch, count, n.length), gorgonia.Eq, wanted)
}

// places returns x[:, from:to, :].
func (n *network) places(x node, from, to int) node {
	if n.Err != nil || to-from == x.Shape()[1] {
		return x
	}
	return n.View(n.Columns(x, from, to), n.batch, to-from, x.Shape()[2])
}

// sumRows sums each of the given number of equal runs of x.
func (n *network) sumRows(x node, rows int) node {
	if n.Err != nil {
		return nil
	}
	return n.Sum(n.View(x, rows, x.Shape().TotalSize()/rows), 1)
}

// broadcast returns a tensor (batch, rows, columns) from x, which lacks the given one of those axes.
func (n *network) broadcast(x node, axis byte, shape ...int) node {
	thin, extent := slices.Clone(shape), []int{1, 1, 1}
	thin[axis], extent[axis] = 1, shape[axis]
	return n.View(n.Repeat(n.View(x, thin...), axis, n.View(n.arange(0, shape[axis]), extent...)), shape...)
}

// arange adds a vector of whole numbers from the first on.
func (n *network) arange(first, count int) node {
	return n.Bind(fmt.Sprint("counting from ", first), n.Tensor([]int{count}, func(i int) float64 { return float64(first + i) }))
}
