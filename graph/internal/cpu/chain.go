package cpu

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

const (
	// threadWork is the least number of elements worth handing to another thread.
	threadWork = 1 << 16
	// tasksPerThread lets a faster core take a larger share.
	tasksPerThread = 8
)

// A thread has its own tiles, and its own scratch memory for kernels.
type thread[T kernel.Float] struct {
	tiles []T
	pool  *kernel.Pool
}

// A link is one instruction of a chain.
type link[T kernel.Float] struct {
	run       [2]routine[T] // on a whole tile, and on the rest of a period
	dst, x, y rows[T]
}

// rows locates the rows of a view.
type rows[T kernel.Float] struct {
	buffer *[]T // nil for one of the thread's tiles
	offset int
	step   int
	starts *ir.View // set unless the rows are evenly spaced
}

func (r *rows[T]) from(row int, tiles []T) []T {
	switch {
	case r.buffer == nil:
		return tiles[r.offset:]
	case r.starts != nil:
		return (*r.buffer)[r.starts.Locate(row):]
	}
	return (*r.buffer)[r.offset+row*r.step:]
}

// chain binds a chain. No result depends on which thread runs a tile.
func (p *executable[T]) chain(ch *ir.Chain) func() {
	work := 0
	for _, v := range ch.Values {
		work += cost(v)
	}
	perPeriod := (ch.Period + ch.Tile - 1) / ch.Tile
	tiles := ch.Rows / ch.Period * perPeriod
	pools := p.poolsFor(min(tiles, work/threadWork))
	links := make([]link[T], len(ch.Values))
	for i, v := range ch.Values {
		links[i] = p.link(v, pools)
	}
	tasks := min(tiles, tasksPerThread*len(pools))
	if len(pools) == 1 {
		tasks = 1
	}
	return kernel.NewTasks(p.pool, tasks, len(pools), func(thread, task int) {
		own := p.threads[thread].tiles
		for tile := tiles * task / tasks; tile < tiles*(task+1)/tasks; tile++ {
			first, size := tile%perPeriod*ch.Tile, 0
			if first+ch.Tile > ch.Period {
				size = 1
			}
			first += tile / perPeriod * ch.Period
			for i := range links {
				l := &links[i]
				l.run[size](thread, l.dst.from(first, own), l.x.from(first, own), l.y.from(first, own))
			}
		}
	}).Run
}

// cost estimates an instruction's time, in elements of a plain addition.
func cost(v *ir.Value) int {
	if v.Op == ir.OpProduct {
		return v.Size() * (1 + v.Args[0].Shape[2]/2)
	}
	return max(v.Size(), v.Args[0].Size())
}

// poolsFor returns the pools of so many threads, as far as the program may use them.
func (p *executable[T]) poolsFor(threads int) []*kernel.Pool {
	pools := make([]*kernel.Pool, max(1, min(threads, p.pool.Threads())))
	for i := range pools {
		if i == len(p.threads) {
			p.threads = append(p.threads, thread[T]{kernel.Allocate[T](p.code.Tiles), kernel.NewPool(1)})
		}
		pools[i] = p.threads[i].pool
	}
	return pools
}

func (p *executable[T]) link(v *ir.Value, pools []*kernel.Pool) (l link[T]) {
	ch, loop := v.Chain, v.Loop()
	views := loop.Views
	places, firsts, steps := make([]rows[T], len(views)), make([]ir.View, len(views)), make([]int, len(views))
	for i, w := range views {
		starts, first := w.Split(ch.Rows)
		firsts[i], steps[i] = first, starts.Strides[len(starts.Strides)-1]
		switch places[i] = (rows[T]{buffer: p.of[w.Base], offset: w.Offset, step: steps[i]}); {
		case w.Base.Scratch:
			places[i].offset += w.Base.Offset
		case len(starts.Strides) > 1:
			places[i].starts = &starts
		}
	}
	l.dst, l.x, l.y = places[0], places[1], places[len(places)-1]
	for size, count := range [...]int{ch.Tile, ch.Period % ch.Tile} {
		if count == 0 {
			break
		}
		for i, first := range firsts {
			if loop.Axes == 1 { // the rows follow each other on it
				views[i] = first.Slice(0, 0, count*first.Shape[0], 1)
			} else {
				views[i] = first.Insert(0, count, steps[i])
			}
		}
		l.run[size] = newRoutine[T](v, views, pools)
	}
	return l
}
