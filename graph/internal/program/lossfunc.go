package program

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/internal/kernel"
)

// A lossFunc runs a user's Go function on each row of a matrix of weight vectors.
type lossFunc[T kernel.Float] struct {
	f            func(losses, w []T, seed uint64) error
	dim, samples int
	errs         []error // by row

	losses, vectors []T // of this run
	seed            uint64
	next            atomic.Int64 // the first row that no goroutine has taken
	running         sync.WaitGroup
}

// funcCaller binds a call of a user's loss function.
func (p *Program[T]) funcCaller(f *lower.Func, v *ir.Value, access backend.Access[T]) func() error {
	rows, dst, vectors := v.Shape[0], access(v.Whole()), access(v.Args[0])
	l := &lossFunc[T]{f: f.Do.(func(_, _ []T, _ uint64) error), dim: v.Args[0].Size() / rows, samples: v.Size() / rows, errs: make([]error, rows)}
	return func() error {
		l.losses, l.vectors, l.seed = dst(), vectors(), p.seed
		defer func() { l.losses, l.vectors = nil, nil }() // the memory may be borrowed
		clear(l.losses)
		count := min(rows, cmp.Or(p.probes, rows))
		if f.Group > 0 {
			return l.call(0, count)
		}
		return l.inParallel(count, p.threads)
	}
}

func (l *lossFunc[T]) call(first, end int) (err error) {
	defer lower.Recovered(&err, "the loss function panicked")
	if err := l.f(l.losses[first*l.samples:end*l.samples:end*l.samples], l.vectors[first*l.dim:end*l.dim:end*l.dim], l.seed); err != nil {
		return fmt.Errorf("the loss function: %w", err)
	}
	return nil
}

// inParallel returns the error of the first row that has one. Rows start in order, so that is the same on any threads.
func (l *lossFunc[T]) inParallel(count, threads int) error {
	clear(l.errs)
	l.next.Store(0)
	for range min(count, threads) - 1 {
		l.running.Go(func() { l.work(count) })
	}
	l.work(count)
	l.running.Wait()
	return cmp.Or(l.errs...)
}

func (l *lossFunc[T]) work(count int) {
	for row := int(l.next.Add(1)) - 1; row < count; row = int(l.next.Add(1)) - 1 {
		if l.errs[row] = l.call(row, row+1); l.errs[row] != nil {
			l.next.Store(int64(count))
		}
	}
}
