package models

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/internal/dense"
)

// enclosing yields a name and then those of the layers around it: a.b.c, a.b, a.
func enclosing(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(name); end > 0 && yield(name[:end]); {
			end = strings.LastIndexByte(name[:end], '.')
		}
	}
}

func (f WeightFile) storedName(name string) string {
	for layer := range enclosing(name) {
		if stored, ok := f.Names[layer]; ok {
			return stored + name[len(layer):]
		}
	}
	return name
}

func (f WeightFile) isTransposed(w *gorgonia.Node) bool {
	for layer := range enclosing(w.Name()) {
		if slices.Contains(f.Transposed, layer) {
			return w.Shape().Dims() == 2
		}
	}
	return false
}

// checkTransposed refuses a misspelt entry, which would leave a square matrix the wrong way round unnoticed.
func (f WeightFile) checkTransposed(g *gorgonia.ExprGraph) error {
	known := map[string]bool{}
	for _, n := range g.AllNodes() {
		if n.IsVar() {
			for layer := range enclosing(n.Name()) {
				known[layer] = true
			}
		}
	}
	if i := slices.IndexFunc(f.Transposed, func(name string) bool { return !known[name] }); i >= 0 {
		return fmt.Errorf("the graph has no weight or layer %q, which Transposed lists", f.Transposed[i])
	}
	return nil
}

func (f WeightFile) storedShape(w *gorgonia.Node) []int {
	shape := []int(w.Shape().Clone())
	if f.isTransposed(w) {
		slices.Reverse(shape)
	}
	return shape
}

// besideScale returns the name that PyTorch would give a statistic such as batchnorm.0.running_mean: that of the
// weight which scales the layer's result, with another ending. It is empty if there is no such weight.
func (f WeightFile) besideScale(statistic string, weights gorgonia.Nodes) string {
	number, ending, _ := strings.Cut(strings.TrimPrefix(statistic, "batchnorm."), ".")
	g := weights[0].Graph()
	norms := slices.DeleteFunc(slices.Clone(g.AllNodes()), func(n *gorgonia.Node) bool {
		_, isNorm := n.Op().(*gorgonia.BatchNormOp)
		return !isNorm
	})
	i, _ := strconv.Atoi(number)
	if i >= len(norms) {
		return ""
	}
	for users := g.To(norms[i].ID()); users.Next(); {
		for operands := g.From(users.Node().ID()); operands.Next(); {
			// The scale may have been reshaped and repeated on its way.
			n := operands.Node()
			for from := g.From(n.ID()); n.ID() != norms[i].ID() && from.Next(); from = g.From(n.ID()) {
				n = from.Node()
			}
			if scale := n.(*gorgonia.Node); slices.Contains(weights, scale) {
				stored := f.storedName(scale.Name())
				return stored[:strings.LastIndexByte(stored, '.')+1] + ending
			}
		}
	}
	return ""
}

// A cursor moves through a value's elements in the order in which a file has them, whatever the value's strides.
type cursor[T Float] struct {
	data           []T
	shape, strides []int
	done           int
}

func newCursor[T Float](v gorgonia.Value, transposed bool) *cursor[T] {
	size := max(v.Shape().TotalSize(), 1)
	c := &cursor[T]{data: dense.Memory[T](v), shape: []int{size}, strides: []int{1}}
	t, ok := v.(*tensor.Dense)
	switch {
	case !ok || size == 1:
	case len(squeeze(t.Shape())) == 1: // the tensor package is loose about the strides of vectors
		if len(c.data) > size && len(t.Strides()) == t.Dims() {
			c.strides[0] = t.Strides()[slices.Index(t.Shape(), size)]
		}
	default:
		c.shape, c.strides = t.Shape().Clone(), slices.Clone(t.Strides())
		if transposed {
			slices.Reverse(c.shape)
			slices.Reverse(c.strides)
		}
	}
	return c
}

// next passes over at most n elements that lie along the last axis, and returns where they are.
func (c *cursor[T]) next(n int) (first, stride, count int) {
	last, rest := len(c.shape)-1, c.done
	for axis, length := range slices.Backward(c.shape) {
		first, rest = first+rest%length*c.strides[axis], rest/length
	}
	count = min(n, c.shape[last]-c.done%c.shape[last])
	c.done += count
	return first, c.strides[last], count
}

func (c *cursor[T]) read(into []T) {
	for len(into) > 0 {
		first, stride, count := c.next(len(into))
		for i := range into[:count] {
			into[i] = c.data[first+i*stride]
		}
		into = into[count:]
	}
}

func (c *cursor[T]) write(from []T) {
	for len(from) > 0 {
		first, stride, count := c.next(len(from))
		for i, v := range from[:count] {
			c.data[first+i*stride] = v
		}
		from = from[count:]
	}
}
