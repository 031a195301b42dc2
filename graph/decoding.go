package graph

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/internal/kernel"
)

// PageSize is the number of places in a page of a [KVCache].
const PageSize = kernel.PageSize

// A KVCache keeps one attention layer's keys and values from run to run, where the graphs that share it write them in
// place. Package models/language generates text on it. It is for one goroutine, and its nodes have no derivatives.
//
// Each token has a place, and follows the token in the place before it. One that begins a page may instead follow any
// in an earlier page, or none. So texts that begin alike share their places.
type KVCache struct{ cache *kernel.KVCache }

// NewKVCache returns a cache, with no pages, for keys and values of so many heads of a width.
func NewKVCache(heads, width int) *KVCache { return &KVCache{kernel.NewKVCache(heads, width)} }

// Reserve makes room for so many pages, and may discard the contents. Compiled graphs stay valid.
func (c *KVCache) Reserve(pages int) { c.cache.Reserve(pages) }

// Write stores keys and values, each a float32 matrix (tokens, heads·width). links, (tokens, 2), has each token's
// place and the place that it follows, or −1 for none. A row whose own place is −1 is padding. The result is the links.
func (c *KVCache) Write(keys, values, links *gorgonia.Node) (*gorgonia.Node, error) {
	_, heads, width := c.cache.Shape()
	tokens, features := matrixShape(keys)
	if min(heads, width) < 1 || features != heads*width || !shaped(values, tokens, features) || !shaped(links, tokens, 2) {
		return nil, fmt.Errorf("graph: this cache takes keys and values (tokens, %d) and links (tokens, 2), all of float32", heads*width)
	}
	n, err := lower.Instruction(ir.OpCacheWrite, c.cache, tokens, 2, keys, values, links)
	return n, wrap(err)
}

// Attend returns softmax(q·kᵀ/√width)·v for each token and head, over that token and all that it follows.
// written is the result of Write for the same tokens. Each head of keys serves a run of the queries' heads.
func (c *KVCache) Attend(queries, written *gorgonia.Node) (*gorgonia.Node, error) {
	_, heads, width := c.cache.Shape()
	tokens, features := matrixShape(queries)
	if min(heads, width) < 1 || !shaped(written, tokens, 2) || features%(heads*width) != 0 {
		return nil, fmt.Errorf("graph: this cache takes float32 queries (tokens, a multiple of %d), and the result of Write", heads*width)
	}
	n, err := lower.Instruction(ir.OpCacheAttend, c.cache, tokens, features, queries, written)
	return n, wrap(err)
}

// GroupedProduct multiplies each row of x, (rows, k), by the one of the matrices, (count, k, n), that its entry of
// choices, (rows, 1), numbers. So one batch can hold rows for several adapters. All are float32. It has no derivative.
func GroupedProduct(x, matrices, choices *gorgonia.Node) (*gorgonia.Node, error) {
	rows, k := matrixShape(x)
	if !shaped(choices, rows, 1) || matrices == nil || matrices.Dims() != 3 || !shaped(matrices, matrices.Shape()[0], k, matrices.Shape()[2]) {
		return nil, errors.New("graph: GroupedProduct takes float32 nodes of shapes (rows, k), (count, k, n) and (rows, 1)")
	}
	n, err := lower.Instruction(ir.OpGroupedProduct, nil, rows, matrices.Shape()[2], x, matrices, choices)
	return n, wrap(err)
}

// matrixShape returns zeros unless n is a float32 matrix.
func matrixShape(n *gorgonia.Node) (rows, columns int) {
	if n == nil || len(n.Shape()) != 2 || n.Dtype() != tensor.Float32 {
		return 0, 0
	}
	return n.Shape()[0], n.Shape()[1]
}

func shaped(n *gorgonia.Node, shape ...int) bool {
	return n != nil && slices.Equal(n.Shape(), shape) && n.Dtype() == tensor.Float32
}
