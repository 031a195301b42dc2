package cpu

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// cached binds an instruction that writes or reads a KV cache. Only a float32 program has one.
func cached(p *executable[float32], v *ir.Value) func() error {
	dst, x, links := p.dense(v.Whole()), p.dense(v.Args[0]), p.dense(v.Args[len(v.Args)-1])
	var run func()
	if v.Op == ir.OpCacheWrite {
		values := p.dense(v.Args[1])
		run = func() { v.Cache.Write(x(), values(), links()); copy(dst(), links()) }
	} else {
		_, _, width := v.Cache.Shape()
		attention := kernel.NewCachedAttention(v.Cache, v.Shape[1]/width, p.pool)
		run = func() { attention.Run(dst(), x(), links()) }
	}
	return func() error {
		err := v.Cache.CheckLinks(links())
		if err == nil {
			run()
		}
		return err
	}
}

func (p *executable[T]) groupedProduct(v *ir.Value) func() error {
	dst, x, matrices, choices := p.dense(v.Whole()), p.dense(v.Args[0]), p.dense(v.Args[1]), p.dense(v.Args[2])
	count, k, n := v.Args[1].Shape[0], v.Args[1].Shape[1], v.Args[1].Shape[2]
	return func() error {
		if i := slices.IndexFunc(choices(), func(choice T) bool { return !inside(choice, count) }); i >= 0 {
			return outside(choices()[i], count)
		}
		kernel.GroupedProduct(dst(), x(), matrices(), choices(), k, n)
		return nil
	}
}
