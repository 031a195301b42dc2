package language

import (
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/dense"
)

// A kvCache has each block's keys and values for the tokens that have been through the model.
type kvCache struct {
	capacity int   // tokens in a row
	lengths  []int // of each row so far
	entries  map[string]*cacheEntry
}

// A cacheEntry is the keys or the values of one block.
type cacheEntry struct {
	stored *tensor.Dense  // (rows, capacity, features)
	fresh  gorgonia.Value // (rows, tokens, features), from the latest pass
}

func newKVCache(rows, capacity int) *kvCache {
	return &kvCache{capacity: capacity, lengths: make([]int, rows), entries: map[string]*cacheEntry{}}
}

// past returns how many places extend will put before the tokens of a new graph. The first graph gets none.
func (c *kvCache) past() int {
	if len(c.entries) == 0 {
		return 0
	}
	return c.capacity
}

// extend returns the named keys or values of a graph's own tokens, after those in the cache.
func (c *kvCache) extend(n *network, name string, fresh node) node {
	if n.Err != nil {
		return nil
	}
	earlier, entry := c.entries[name], new(cacheEntry)
	c.entries[name] = entry
	n.Do(func() (node, error) { return gorgonia.Read(fresh, &entry.fresh), nil })
	if earlier == nil {
		entry.stored = tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(len(c.lengths), c.capacity, fresh.Shape()[2]))
		return fresh
	}
	entry.stored = earlier.stored
	return n.Concat(1, n.Bind(name, entry.stored), fresh)
}

// store keeps what the latest pass computed for a row, which brings it to the given length.
func (c *kvCache) store(row, length int) {
	for _, entry := range c.entries {
		tokens, features := entry.fresh.Shape()[1], entry.fresh.Shape()[2]
		from := dense.Memory[float32](entry.fresh)[row*tokens*features:][:(length-c.lengths[row])*features]
		copy(entry.stored.Float32s()[(row*c.capacity+c.lengths[row])*features:], from)
	}
	c.lengths[row] = length
}
