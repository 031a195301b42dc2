package passes

import (
	"errors"
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// The reasons for which FirstRows fails.
var (
	ErrRowsMix  = errors.New("a row's result depends on the other rows of its batch")
	ErrRowsLost = errors.New("the rows cannot be followed through the code")
)

// FirstRows rewrites code for a batch of at least two rows so that it computes only the first few. The inputs and
// the stores have a row on their first axis. It comes before the other passes, and after an error the code is ruined.
func FirstRows(c *ir.Code, inputs []*ir.Value, batch, rows int) error {
	removeDeadCode(c, nil)
	s := shortener{c, batch, rows, map[*ir.Value]int{}}
	for _, v := range inputs {
		s.stride[v] = v.Size() / batch
		v.Shape = s.cut(v.Shape, 0)
	}
	values := c.Values
	c.Values = nil
	for _, v := range values {
		if err := s.visit(v); err != nil {
			return err
		}
		if v.Op == ir.OpStore && s.stride[v]*rows != v.Size() {
			return ErrRowsLost
		}
		c.Emit(v)
	}
	return nil
}

// A shortener follows the rows from the inputs on. A value that has them is laid out as (outer, batch, stride),
// and becomes (outer, rows, stride). One that has none stays as it is, and its readers take the part that they need.
type shortener struct {
	*ir.Code
	batch, rows int
	stride      map[*ir.Value]int
}

// An axis of an operand is one of the result's, or else one of these.
const (
	reduced = -1 - iota // each element of the result reads all along it
	opaque
)

// keepsPlaces reports whether each element of v follows from the same one of each operand.
func keepsPlaces(v *ir.Value) bool {
	return v.Elementwise() || v.Op == ir.OpCopy || v.Op == ir.OpStore || v.Op == ir.OpLarger || v.Op == ir.OpSmaller
}

// resultAxes tells, for each axis of one of v's operands, what it is in v. It returns nil for an op that it does not know.
func resultAxes(v *ir.Value, operand int) []int {
	if keepsPlaces(v) {
		return ir.Axes(len(v.Args[operand].Shape))
	}
	switch v.Op {
	case ir.OpSum, ir.OpMax:
		return []int{0, reduced, 1}
	case ir.OpSparsemax:
		return []int{0, reduced}
	case ir.OpProduct:
		return [][]int{{0, 1, reduced}, {0, reduced, 2}}[operand]
	case ir.OpGather:
		return [][]int{{0, opaque, 2}, {0, 1}}[operand]
	case ir.OpIm2Col, ir.OpMaxPool:
		return []int{0, opaque, opaque, opaque}
	}
	return nil
}

func (s *shortener) hasRows(w ir.View) bool { return s.stride[w.Base] != 0 }

func (s *shortener) visit(v *ir.Value) error {
	switch {
	case !slices.ContainsFunc(v.Args, s.hasRows):
		return nil
	case v.Op == ir.OpAssemble:
		return s.assemble(v)
	}
	var found rowAxis
	for i, w := range v.Args {
		if !s.hasRows(w) {
			continue
		}
		axes := resultAxes(v, i)
		own, ok := findRowAxis(w, s.stride[w.Base], s.batch)
		if !ok || len(axes) != len(w.Shape) || axes[own.axis] == opaque {
			return ErrRowsLost
		} else if own.axis = axes[own.axis]; own.axis == reduced {
			return ErrRowsMix
		} else if found.run != 0 && found != own {
			return ErrRowsLost
		}
		found = own
	}
	if keepsPlaces(v) {
		v.Shape = v.Args[0].Shape
	}
	v.Args = slices.Clone(v.Args)
	for i, w := range v.Args {
		if axis := slices.Index(resultAxes(v, i), found.axis); axis >= 0 {
			v.Args[i] = s.operand(w, rowAxis{axis, found.run})
		}
	}
	s.stride[v], v.Shape = found.run*ir.Size(v.Shape[found.axis+1:]), s.cut(v.Shape, found.axis)
	if v.Window != nil {
		v.Window = new(*v.Window)
		v.Window.Batch = v.Shape[0]
	}
	if v.Elementwise() { // their kernels expect no axis of extent one
		for i, w := range v.Args {
			v.Args[i] = w.Squeeze()
		}
		v.Shape = v.Args[0].Shape
	}
	return nil
}

func (s *shortener) assemble(v *ir.Value) error {
	first := slices.IndexFunc(v.Args, s.hasRows)
	from, ok := findRowAxis(v.Args[first], s.stride[v.Args[first].Base], s.batch)
	if !ok {
		return ErrRowsLost
	}
	stride := from.run * v.Places[first].Strides[from.axis]
	whole, ok := findRowAxis(v.Whole(), stride, s.batch)
	if !ok {
		return ErrRowsLost
	}
	v.Args = slices.Clone(v.Args)
	for i, w := range v.Args {
		to, ok := findRowAxis(v.Places[i], stride, s.batch)
		if s.hasRows(w) {
			from, _ = findRowAxis(w, s.stride[w.Base], s.batch)
			ok = ok && from == to
		}
		if !ok {
			return ErrRowsLost
		}
		v.Args[i], v.Places[i] = s.operand(w, to), s.rescale(v.Places[i], to.axis, stride)
	}
	s.stride[v], v.Shape = stride, s.cut(v.Shape, whole.axis)
	return nil
}

// cut returns a shape with fewer rows on an axis.
func (s *shortener) cut(shape []int, axis int) []int {
	shape = slices.Clone(shape)
	shape[axis] = shape[axis] / s.batch * s.rows
	return shape
}

// operand returns the part of w that belongs to the first rows.
func (s *shortener) operand(w ir.View, along rowAxis) ir.View {
	shape := s.cut(w.Shape, along.axis)
	switch {
	case s.hasRows(w):
		return s.rescale(w, along.axis, s.stride[w.Base])
	case w.Shape[along.axis] == s.batch*along.run || w.Strides[along.axis] == 0:
		return s.Copy(w.Slice(along.axis, 0, shape[along.axis], 1)).Whole()
	}
	stride := along.run * ir.Size(shape[along.axis+1:])
	return s.Copy(s.Copy(w).As(w.Size()/s.batch/stride, s.batch, stride).Slice(1, 0, s.rows, 1)).As(shape...)
}

// rescale turns a view of a value into the same view of the shortened one.
func (s *shortener) rescale(w ir.View, axis, stride int) ir.View {
	moved := func(at int) int { return at/(stride*s.batch)*stride*s.rows + at%(stride*s.batch) }
	w.Offset, w.Shape, w.Strides = moved(w.Offset), s.cut(w.Shape, axis), slices.Clone(w.Strides)
	for i, step := range w.Strides {
		w.Strides[i] = moved(step)
	}
	return w
}
