package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// StoreBySample replaces the stores of the gradients by stores of their rows or
// norms. It returns the new slots, or nil if the samples interact.
func StoreBySample(c *ir.Code, coefficients *ir.Value, norms bool) (slots []*ir.Slot) {
	var gradients []ir.View
	var names []string
	dim := 0
	c.Values = slices.DeleteFunc(c.Values, func(v *ir.Value) bool {
		if v.Op != ir.OpStore || v.Phase != ir.Backward {
			return false
		}
		gradients, names, dim = append(gradients, v.Args[0]), append(names, v.Slot.Name), dim+v.Size()
		return true
	})
	samples := coefficients.Size()
	if samples == 1 {
		return nil // one pass either way
	}
	var squares *ir.Value
	for i, rows := range separateSamples(c, coefficients, gradients) {
		if norms {
			if next := squaredNorms(c, rows); squares == nil {
				squares = next
			} else {
				squares = c.Arithmetic(kernel.Add, squares, next)
			}
			continue
		}
		s := c.Store(names[i], c.Copy(c.Copy(rows).As(samples, gradients[i].Size())), ir.Backward)
		s.Pitch = dim
		slots = append(slots, s)
	}
	if squares != nil {
		return []*ir.Slot{c.Store("norms", c.Unary(kernel.Sqrt, squares), ir.Backward)}
	}
	return slots
}

// A separator rewrites a backward pass to keep the samples' gradients apart.
//
// The pass is linear in the coefficients. Starting from them, values are at first
// "by sample": each element follows from one coefficient. A sum or product over
// the batch then makes a "total", and the separator adds a twin of it that has
// the addends along a new first axis. Where a total flows back into a value by
// sample, as in BatchNorm, the samples interact and there is no such rewrite.
type separator struct {
	*ir.Code
	samples int
	stride  map[*ir.Value]int       // by sample: element i belongs to sample i/stride % samples
	addends map[*ir.Value]*ir.Value // totals
}

// separateSamples returns each gradient as a matrix with a row a sample, or nil
// if it cannot. It sets the coefficients to one.
func separateSamples(c *ir.Code, coefficients *ir.Value, gradients []ir.View) []ir.View {
	s := separator{c, coefficients.Size(), map[*ir.Value]int{coefficients: 1}, map[*ir.Value]*ir.Value{}}
	for _, v := range c.Values { // emit appends; range sees the values there were
		if v.Op != ir.OpStore && !s.visit(v) {
			return nil
		}
	}
	rows := make([]ir.View, len(gradients))
	for i, w := range gradients {
		if s.stride[w.Base] != 0 {
			// The weight has an element of its own for each sample.
			return nil
		}
		rows[i] = s.lift(w)
	}
	one := &ir.Value{Op: ir.OpConst, Data: []float64{1}}
	c.Values = slices.Insert(c.Values, 0, one)
	coefficients.Become(one.Spread(coefficients.Shape))
	return rows
}

func (s *separator) visit(v *ir.Value) bool {
	bySample := slices.IndexFunc(v.Args, func(w ir.View) bool { return s.stride[w.Base] != 0 })
	total := slices.ContainsFunc(v.Args, func(w ir.View) bool { return s.addends[w.Base] != nil })
	switch {
	case total && bySample < 0:
		s.addends[v] = s.liftTotal(v)
		return s.addends[v] != nil
	case bySample >= 0 && !total:
		return s.follow(v, bySample)
	}
	return !total
}

// follow handles an instruction whose given operand is by sample.
func (s *separator) follow(v *ir.Value, operand int) bool {
	w := v.Args[operand]
	found, ok := findRowAxis(w, s.stride[w.Base], s.samples)
	if !ok {
		return false
	}
	axis, run := found.axis, found.run
	onePass := w.Shape[axis] == s.samples*run
	switch v.Op {
	case ir.OpCopy, ir.OpUnary, ir.OpBinary, ir.OpAssemble:
		return s.followElements(v)
	case ir.OpSum:
		outer, inner := w.Shape[0], w.Shape[2]
		if axis != 1 {
			s.stride[v] = run * ir.Size(v.Shape[axis/2+1:])
		} else if onePass {
			first := s.Copy(s.Copy(w).As(outer, s.samples, run*inner).Permute(1, 0, 2))
			s.addends[v] = s.Reduce(ir.OpSum, first, s.samples*outer, run, inner)
		}
	case ir.OpProduct:
		if axis != 2-operand {
			s.stride[v] = run * ir.Size(v.Shape[axis+1:])
		} else if onePass && v.Shape[0] == 1 {
			s.addends[v] = s.Product(s.split(v.Args[0], 2, run), s.split(v.Args[1], 1, run))
		}
	case ir.OpScatter:
		if axis != 1 {
			s.stride[v] = run * ir.Size(v.Shape[axis+1:])
		} else if onePass && v.Shape[0] == 1 {
			indices := v.Args[1]
			s.addends[v] = s.Emit(&ir.Value{
				Op: ir.OpScatter, Shape: []int{s.samples, v.Shape[1], v.Shape[2]},
				Args: []ir.View{s.split(w, 1, run), s.split(indices, 1, run)},
			})
		}
	case ir.OpConvInput, ir.OpMaxPoolGrad, ir.OpCol2Im, ir.OpConvFilter:
		if v.Window.Batch != s.samples || !w.Entire() || s.stride[w.Base]*s.samples != w.Size() || operand != len(v.Args)-1 {
			return false
		}
		if v.Op != ir.OpConvFilter {
			s.stride[v] = v.Size() / s.samples
		} else {
			s.addends[v] = s.Convolve(ir.OpConvSamples, *v.Window, v.Filters, []int{s.samples, v.Size()}, v.Args...)
		}
	}
	return s.stride[v] != 0 || s.addends[v] != nil
}

// followElements checks that all operands agree on which sample owns each element.
func (s *separator) followElements(v *ir.Value) bool {
	for i, w := range v.Args {
		if s.stride[w.Base] == 0 {
			continue
		}
		place := v.As(w.Shape...)
		if v.Op == ir.OpAssemble {
			place = v.Places[i]
		}
		from, ok := findRowAxis(w, s.stride[w.Base], s.samples)
		if !ok {
			return false
		}
		if s.stride[v] == 0 {
			s.stride[v] = from.run * place.Strides[from.axis]
		}
		if to, ok := findRowAxis(place, s.stride[v], s.samples); !ok || to != from {
			return false
		}
	}
	return true
}

// split turns one matrix into a matrix a sample, cutting it along an axis.
func (s *separator) split(w ir.View, axis, run int) ir.View {
	w = w.Slice(axis, 0, run, 1)
	w.Shape[0], w.Strides[0] = s.samples, run*w.Strides[axis]
	return w
}

// lift adds a first axis to w, over the addends of a total or repeating any other value.
func (s *separator) lift(w ir.View) ir.View {
	if s.addends[w.Base] == nil {
		return w.Insert(0, s.samples, 0)
	}
	size := w.Base.Size()
	w.Base = s.addends[w.Base]
	return w.Insert(0, s.samples, size)
}

// liftTotal applies a linear instruction to each addend of its operands.
func (s *separator) liftTotal(v *ir.Value) *ir.Value {
	each := &ir.Value{Op: v.Op, Params: v.Params, Shape: append([]int{s.samples}, v.Shape...)}
	for _, w := range v.Args {
		each.Args = append(each.Args, s.Copy(s.lift(w)).Whole())
	}
	switch v.Op {
	case ir.OpCopy, ir.OpUnary, ir.OpBinary:
	case ir.OpAssemble:
		for _, place := range v.Places {
			each.Places = append(each.Places, place.Insert(0, s.samples, v.Size()))
		}
	case ir.OpSum:
		shape := v.Args[0].Shape
		return s.Reduce(ir.OpSum, each.Args[0].Base, s.samples*shape[0], shape[1], shape[2])
	case ir.OpProduct:
		for i, w := range each.Args {
			each.Args[i] = w.Base.As(s.samples*w.Shape[1], w.Shape[2], w.Shape[3])
		}
		return s.Product(each.Args[0], each.Args[1])
	default:
		return nil
	}
	return s.Emit(each)
}

// squaredNorms returns the sum of squares of each row. That of an outer product
// is the product of its factors', so a dense layer's rows are never formed.
func squaredNorms(c *ir.Code, rows ir.View) *ir.Value {
	if p := rows.Base; p.Op == ir.OpProduct && p.Args[0].Shape[2] == 1 && p.Shape[0] == rows.Shape[0] && rows.Entire() {
		return c.Arithmetic(kernel.Mul, squaredNorms(c, p.Args[0]), squaredNorms(c, p.Args[1]))
	}
	return c.Reduce(ir.OpSum, c.Unary(kernel.Square, c.Copy(rows)), rows.Shape[0], rows.Size()/rows.Shape[0], 1)
}
