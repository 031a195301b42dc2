package graph

import (
	"errors"
	"slices"
	"weak"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/workspace"
)

// A Cache keeps the objectives that were used last, for a solver or a loop whose loss changes from step to step.
// They take turns with one block of working memory, or with that of a graph's [Workspace]: call
// [Objective.Release] after each step. A Cache is for one goroutine at a time.
type Cache[T Float] struct {
	limit, newLimit int
	opts            []Option
	pool            workspace.Pool

	entries []*cacheEntry[T]              // the latest first
	evicted []weak.Pointer[gorgonia.Node] // the losses of those that made way, the latest last
}

type cacheEntry[T Float] struct {
	*Objective[T]
	listed gorgonia.Nodes // the weights as they were given
	reused bool           // its loss was used, left for another, and used again
}

// maxEvicted bounds the record by which a Cache recognises a loss that comes back.
const maxEvicted = 1024

// NewCache returns a cache of at most limit objectives, which it compiles with opts. At most newLimit of them are of
// losses that have not come back after another, so a loop that builds a graph for each step keeps few of those graphs
// alive. A limit that is not positive is no limit.
func NewCache[T Float](limit, newLimit int, opts ...Option) *Cache[T] {
	c := &Cache[T]{limit: limit, newLimit: newLimit}
	c.opts = append(slices.Clip(opts), func(o *options) { o.Workspace = &c.pool })
	return c
}

// Lookup returns the objective of a loss and a list of weights, or nil if the cache has none.
func (c *Cache[T]) Lookup(loss *gorgonia.Node, weights gorgonia.Nodes) *Objective[T] {
	for i, e := range c.entries {
		if e.loss == loss && slices.Equal(e.listed, weights) {
			if i > 0 {
				copy(c.entries[1:], c.entries[:i])
				c.entries[0], e.reused = e, true
			}
			return e.Objective
		}
	}
	return nil
}

// Objective is Lookup, except that it compiles an objective that is missing, and closes those that make way for it.
func (c *Cache[T]) Objective(loss *gorgonia.Node, weights gorgonia.Nodes) (*Objective[T], error) {
	if o := c.Lookup(loss, weights); o != nil {
		return o, nil
	}
	o, err := NewObjective[T](loss, weights, c.opts...)
	if err != nil {
		return nil, err
	}
	c.entries = slices.Insert(c.entries, 0, &cacheEntry[T]{o, slices.Clone(weights), slices.Contains(c.evicted, weak.Make(loss))})
	return o, c.evict()
}

func (c *Cache[T]) evict() (err error) {
	var kept, unproven int
	c.entries = slices.DeleteFunc(c.entries, func(e *cacheEntry[T]) bool {
		if kept > 0 && kept == c.limit || !e.reused && unproven > 0 && unproven == c.newLimit {
			c.evicted, err = append(c.evicted, weak.Make(e.loss)), errors.Join(err, e.Close())
			return true
		}
		if kept++; !e.reused {
			unproven++
		}
		return false
	})
	c.evicted = c.evicted[max(0, len(c.evicted)-maxEvicted):]
	return err
}

// Close closes every objective, and frees their working memory. The cache, which may be nil, is then empty.
func (c *Cache[T]) Close() (err error) {
	if c == nil {
		return nil
	}
	for _, e := range c.entries {
		err = errors.Join(err, e.Close())
	}
	c.entries, c.evicted = nil, nil
	c.pool.Free()
	return err
}
