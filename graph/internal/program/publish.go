package program

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/lower"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/tally"
)

type publishedGradient[T kernel.Float] struct {
	*output[T]
	lower.Gradient
	own   gorgonia.Value // memory for a weight whose gradient no node can hold
	count *tally.Sum     // if it accumulates
}

// publish makes a result the node's Grad, or adds it to that.
//
// Where it can, it binds the result to the node that Grad made, as a tape does.
// But solvers overwrite gradients, so a weight whose gradient node is shared, is
// a constant or has another shape gets a dual value with memory of its own.
func (g *publishedGradient[T]) publish() error {
	n, result := g.Node, g.value()
	if g.Holder != nil {
		lower.Bind(g.Holder, result, false)
	}
	dual := lower.HasOwnGradient(n)
	switch {
	case n.Value() == nil: // an input that nothing reads
		return nil
	case g.Accumulate:
		if !dual {
			lower.BindGradient(n, zeroLike(n.Value()))
		}
		total := dense.Memory[T](gradientOf(n))
		tally.Before(g.count, total)
		err := lower.AddTo(gradientOf(n), result)
		if len(total) > 0 { // it may be of the other float type
			tally.After(g.count, total, firstNonzero(total))
		}
		return err
	case n.Op() != nil:
		lower.BindGradient(n, result)
		return nil
	case g.Holder != nil && !g.Shared && !dual:
		return nil
	}
	if g.own == nil {
		g.own = zeroLike(n.Value())
	}
	lower.BindGradient(n, g.own)
	return assign(g.own, result)
}

// firstNonzero returns 0 if there is none.
func firstNonzero[T kernel.Float](x []T) int {
	return max(0, slices.IndexFunc(x, func(e T) bool { return e != 0 }))
}

// gradientOf returns the gradient of a node that has one of its own.
func gradientOf(n *gorgonia.Node) gorgonia.Value {
	g, _ := n.Grad()
	return g
}

func zeroLike(v gorgonia.Value) gorgonia.Value {
	if t, ok := v.(tensor.Tensor); ok {
		return tensor.New(tensor.Of(t.Dtype()), tensor.WithShape(t.Shape().Clone()...), tensor.WithEngine(t.Engine()))
	}
	return dense.Zero(v.Dtype().Type, v.Shape())
}

// execute returns the effect of a Read or Set statement. With renew, a Read leaves its last value alone.
func execute(s lower.Statement, source func() gorgonia.Value, renew bool) func() error {
	target, into := s.Target, s.Into
	if into == nil {
		return func() error {
			if !target.IsVar() || target.Value() == nil {
				return fmt.Errorf("cannot Set %q, which is not a bound input", target.Name())
			}
			return assign(target.Value(), source())
		}
	}
	return func() (err error) {
		if renew || *into == nil || ir.Size((*into).Shape()) != ir.Size(s.Shape) { // graphs of several sizes may share a destination
			*into, err = gorgonia.CloneValue(source())
			return err
		}
		return assign(*into, source())
	}
}

// assign copies a value's elements into another's, without allocating if they are floats.
func assign(dst, src gorgonia.Value) error {
	if assignAs[float32](dst, src) || assignAs[float64](dst, src) {
		return nil
	}
	if dst.Dtype() != src.Dtype() || ir.Size(dst.Shape()) != ir.Size(src.Shape()) {
		return fmt.Errorf("cannot copy %v of shape %v into %v of shape %v", src.Dtype(), src.Shape(), dst.Dtype(), dst.Shape())
	}
	_, err := gorgonia.Copy(dst, src)
	return err
}

func assignAs[T kernel.Float](dst, src gorgonia.Value) bool {
	if t, ok := dst.(*tensor.Dense); ok && t.RequiresIterator() {
		return false
	}
	to, from := dense.Memory[T](dst), dense.Memory[T](src)
	return to != nil && len(to) == len(from) && copy(to, from) > 0
}
