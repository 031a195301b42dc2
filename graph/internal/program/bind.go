package program

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"unsafe"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// A binding connects an input node to its slot or box.
type binding[T kernel.Float] struct {
	node  *gorgonia.Node
	size  int
	slot  *[]T
	box   *gorgonia.Value
	spare []T
	apart *T // the start of the last value that was found to share no memory with a result
}

// detach copies an input that shares memory with a result, since the run would
// overwrite it while still reading it.
func (in *binding[T]) detach(results *regions[T]) {
	data := *in.slot
	switch {
	case len(data) == 0 || &data[0] == in.apart:
	case results.overlap(data):
		in.spare = append(in.spare[:0], data...)
		*in.slot = in.spare
	default:
		in.apart = &data[0]
	}
}

// regions are pieces of the heap, none of which overlaps another.
type regions[T kernel.Float] struct {
	list   [][]T
	sorted bool
}

func (r *regions[T]) add(data []T) {
	if len(data) > 0 {
		r.list, r.sorted = append(r.list, data), false
	}
}

func (r *regions[T]) overlap(data []T) bool {
	first := func(x []T) uintptr { return uintptr(unsafe.Pointer(&x[0])) }
	last := func(x []T) uintptr { return first(x[len(x)-1:]) }
	if !r.sorted {
		slices.SortFunc(r.list, func(x, y []T) int { return cmp.Compare(first(x), first(y)) })
		r.sorted = true
	}
	i := sort.Search(len(r.list), func(i int) bool { return last(r.list[i]) >= first(data) })
	return i < len(r.list) && first(r.list[i]) <= last(data)
}

func (in *binding[T]) bind(results *regions[T]) (err error) {
	v := in.node.Value()
	switch {
	case v == nil:
		return fmt.Errorf("input %q has no value; bind one with gorgonia.Let", in.node.Name())
	case in.box != nil:
		*in.box = v
	default:
		if *in.slot, err = dense.Read(v, in.size, &in.spare); err != nil {
			if frozenIn(v) != nil {
				err = errors.New("a frozen matrix cannot be tuned, and must be bound before the graph is compiled")
			}
			return fmt.Errorf("input %q: %w", in.node.Name(), err)
		}
		in.detach(results)
	}
	return nil
}
