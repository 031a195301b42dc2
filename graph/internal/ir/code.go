package ir

import (
	"slices"

	"github.com/basinopt/basin/internal/kernel"
)

// Code is a list of instructions, each after those it reads.
type Code struct {
	Values []*Value
	Slots  []*Slot
	spare  []*Value // memory for the next Rewrite

	// Limit is the most elements that should be kept for a gradient, or 0 if there is no limit or no gradient.
	Limit int
	// Recomputes tells that some are computed again in order to keep to it.
	Recomputes bool

	// The elements that the values need, once they are laid out.
	Memory int
	Tiles  int // for each thread
}

// Emit appends an instruction.
func (c *Code) Emit(v *Value) *Value {
	c.Values = append(c.Values, v)
	return v
}

// newSlot adds a place for the caller's memory.
func (c *Code) newSlot(name string) *Slot {
	s := &Slot{Index: len(c.Slots), Name: name}
	c.Slots = append(c.Slots, s)
	return s
}

// Input reads a new slot.
func (c *Code) Input(name string, shape []int) *Value {
	return c.Emit(&Value{Op: OpInput, Shape: shape, Slot: c.newSlot(name)})
}

// Store adds an output to a phase and returns its slot.
func (c *Code) Store(name string, v *Value, phase Phase) *Slot {
	s := c.newSlot(name)
	c.Emit(&Value{Op: OpStore, Shape: v.Shape, Args: []View{v.Whole()}, Slot: s, Phase: phase})
	return s
}

// Constant yields one number.
func (c *Code) Constant(x float64) *Value {
	return c.Emit(&Value{Op: OpConst, Data: []float64{x}})
}

// Copy makes a view dense.
func (c *Code) Copy(w View) *Value {
	return c.Emit(&Value{Op: OpCopy, Shape: w.Shape, Args: []View{w}})
}

// Unary applies a function to each element.
func (c *Code) Unary(op kernel.Unary, x *Value) *Value {
	w := x.Whole().Squeeze()
	return c.Emit(&Value{Op: OpUnary, Shape: w.Shape, Args: []View{w}, Params: Params{Unary: op}})
}

// Binary combines two views of one shape.
func (c *Code) Binary(op kernel.Binary, x, y View) *Value {
	x, y = x.Squeeze(), y.Squeeze()
	return c.Emit(&Value{Op: OpBinary, Shape: x.Shape, Args: []View{x, y}, Params: Params{Binary: op}})
}

// Arithmetic combines two values of one size, or a value and a scalar.
func (c *Code) Arithmetic(op kernel.Binary, x, y *Value) *Value {
	shape := x.Shape
	if x.Size() == 1 {
		shape = y.Shape
	}
	return c.Binary(op, x.Spread(shape), y.Spread(shape))
}

// Scale multiplies by a number.
func (c *Code) Scale(x *Value, by float64) *Value {
	return c.Arithmetic(kernel.Mul, x, c.Constant(by))
}

// Reduce sums or maximises the middle axis of x, seen as (outer, n, inner).
func (c *Code) Reduce(op Op, x *Value, outer, n, inner int) *Value {
	return c.Emit(&Value{Op: op, Shape: []int{outer, inner}, Args: []View{x.As(outer, n, inner)}})
}

// Product multiplies two batches of matrices.
func (c *Code) Product(a, b View) *Value {
	return c.Emit(&Value{Op: OpProduct, Shape: []int{a.Shape[0], a.Shape[1], b.Shape[2]}, Args: []View{a, b}})
}

// Convolve emits one of the convolutions.
func (c *Code) Convolve(op Op, w kernel.Window, filters int, shape []int, args ...View) *Value {
	return c.Emit(&Value{Op: op, Shape: shape, Args: args, Params: Params{Window: &w, Filters: filters}})
}

// Rewrite visits each value in order. The visitor may change the value and emit
// others before it. Operands reach the visitor with plain copies skipped, so one
// rewrite can build on the last.
func (c *Code) Rewrite(visit func(v *Value)) {
	values := c.Values
	c.Values, c.spare = slices.Grow(c.spare[:0], len(values)), values
	for _, v := range values {
		for i := range v.Args {
			for w := &v.Args[i]; w.Base.Op == OpCopy && w.Base.Args[0].Dense(); {
				source := w.Base.Args[0]
				w.Base, w.Offset = source.Base, w.Offset+source.Offset
			}
		}
		visit(v)
		c.Emit(v)
	}
	clear(values)
}
