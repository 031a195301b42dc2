package program

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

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
func (in *binding[T]) detach(results [][]T) {
	data := *in.slot
	switch {
	case len(data) == 0 || &data[0] == in.apart:
	case slices.ContainsFunc(results, func(result []T) bool { return overlap(data, result) }):
		in.spare = append(in.spare[:0], data...)
		*in.slot = in.spare
	default:
		in.apart = &data[0]
	}
}

func overlap[T kernel.Float](x, y []T) bool {
	address := func(p *T) uintptr { return reflect.ValueOf(p).Pointer() }
	return len(x) > 0 && len(y) > 0 &&
		address(&x[0]) <= address(&y[len(y)-1]) && address(&y[0]) <= address(&x[len(x)-1])
}

func (in *binding[T]) bind(results [][]T) (err error) {
	v := in.node.Value()
	switch {
	case v == nil:
		return fmt.Errorf("input %q has no value; bind one with gorgonia.Let", in.node.Name())
	case in.box != nil:
		*in.box = v
	default:
		if *in.slot, err = dense.Read(v, in.size, &in.spare); err != nil {
			if frozenIn(in.node) != nil {
				err = errors.New("a frozen matrix cannot be tuned, and must be bound before the graph is compiled")
			}
			return fmt.Errorf("input %q: %w", in.node.Name(), err)
		}
		in.detach(results)
	}
	return nil
}
