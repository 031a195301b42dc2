package compiler

import (
	"slices"

	"github.com/basinopt/basin/internal/kernel"
)

// A separator rewrites a backward pass to keep the samples' gradients apart.
//
// The pass is linear in the coefficients. Starting from them, values are at first
// "by sample": each element follows from one coefficient. A sum or product over
// the batch then makes a "total", and the separator adds a twin of it that has
// the addends along a new first axis. Where a total flows back into a value by
// sample, as in BatchNorm, the samples interact and there is no such rewrite.
type separator struct {
	*code
	samples int
	stride  map[*value]int    // by sample: element i belongs to sample i/stride % samples
	addends map[*value]*value // totals
}

// separateSamples returns each gradient as a matrix with a row a sample, or nil
// if it cannot. It sets the coefficients to one.
func separateSamples(c *code, coefficients *value, gradients []view) []view {
	s := separator{c, coefficients.size(), map[*value]int{coefficients: 1}, map[*value]*value{}}
	for _, v := range c.values { // emit appends; range sees the values there were
		if v.op != opStore && !s.visit(v) {
			return nil
		}
	}
	rows := make([]view, len(gradients))
	for i, w := range gradients {
		if s.stride[w.base] != 0 {
			// The weight has an element of its own for each sample.
			return nil
		}
		rows[i] = s.lift(w)
	}
	one := &value{op: opConst, data: []float64{1}}
	c.values = slices.Insert(c.values, 0, one)
	coefficients.become(one.spread(coefficients.shape))
	return rows
}

func (s *separator) visit(v *value) bool {
	bySample := slices.IndexFunc(v.args, func(w view) bool { return s.stride[w.base] != 0 })
	total := slices.ContainsFunc(v.args, func(w view) bool { return s.addends[w.base] != nil })
	switch {
	case total && bySample < 0:
		s.addends[v] = s.liftTotal(v)
		return s.addends[v] != nil
	case bySample >= 0 && !total:
		return s.follow(v, bySample)
	}
	return !total
}

// axis finds the axis of w that runs over the samples, and how many positions
// along it each one has.
func (s *separator) axis(w view, stride int) (axis, run int, ok bool) {
	period := stride * s.samples
	axis, within := -1, w.offset%period
	for i, step := range w.strides {
		switch n := w.shape[i]; {
		case n == 1 || step%period == 0:
		case axis < 0 && stride%step == 0 && n*step%period == 0:
			axis = i
		default:
			within += (n - 1) * step
		}
	}
	if axis < 0 || within >= w.strides[axis] {
		return 0, 0, false
	}
	return axis, stride / w.strides[axis], true
}

// follow handles an instruction whose given operand is by sample.
func (s *separator) follow(v *value, operand int) bool {
	w := v.args[operand]
	axis, run, ok := s.axis(w, s.stride[w.base])
	if !ok {
		return false
	}
	onePass := w.shape[axis] == s.samples*run
	switch v.op {
	case opCopy, opUnary, opBinary, opAssemble:
		return s.followElements(v)
	case opSum:
		outer, inner := w.shape[0], w.shape[2]
		if axis != 1 {
			s.stride[v] = run * product(v.shape[axis/2+1:])
		} else if onePass {
			first := s.copy(s.copy(w).as(outer, s.samples, run*inner).permute(1, 0, 2))
			s.addends[v] = s.reduce(opSum, first, s.samples*outer, run, inner)
		}
	case opProduct:
		if axis != 2-operand {
			s.stride[v] = run * product(v.shape[axis+1:])
		} else if onePass && v.shape[0] == 1 {
			s.addends[v] = s.product(s.split(v.args[0], 2, run), s.split(v.args[1], 1, run))
		}
	case opConvInput, opMaxPoolGrad, opCol2Im, opConvFilter:
		if v.window.Batch != s.samples || !w.entire() || s.stride[w.base]*s.samples != w.size() || operand != len(v.args)-1 {
			return false
		}
		if v.op != opConvFilter {
			s.stride[v] = v.size() / s.samples
		} else {
			s.addends[v] = s.convolve(opConvSamples, v.window, v.filters, []int{s.samples, v.size()}, v.args...)
		}
	}
	return s.stride[v] != 0 || s.addends[v] != nil
}

// followElements checks that all operands agree on which sample owns each element.
func (s *separator) followElements(v *value) bool {
	for i, w := range v.args {
		if s.stride[w.base] == 0 {
			continue
		}
		place := v.as(w.shape...)
		if v.op == opAssemble {
			place = v.places[i]
		}
		axis, run, ok := s.axis(w, s.stride[w.base])
		if !ok {
			return false
		}
		if s.stride[v] == 0 {
			s.stride[v] = run * place.strides[axis]
		}
		if a, r, ok := s.axis(place, s.stride[v]); !ok || a != axis || r != run {
			return false
		}
	}
	return true
}

// split turns one matrix into a matrix a sample, cutting it along an axis.
func (s *separator) split(w view, axis, run int) view {
	w = w.slice(axis, 0, run, 1)
	w.shape[0], w.strides[0] = s.samples, run*w.strides[axis]
	return w
}

// lift adds a first axis to w, over the addends of a total or repeating any other value.
func (s *separator) lift(w view) view {
	if s.addends[w.base] == nil {
		return w.insert(0, s.samples, 0)
	}
	size := w.base.size()
	w.base = s.addends[w.base]
	return w.insert(0, s.samples, size)
}

// liftTotal applies a linear instruction to each addend of its operands.
func (s *separator) liftTotal(v *value) *value {
	each := &value{op: v.op, params: v.params, shape: append([]int{s.samples}, v.shape...)}
	for _, w := range v.args {
		each.args = append(each.args, s.copy(s.lift(w)).whole())
	}
	switch v.op {
	case opCopy, opUnary, opBinary:
	case opAssemble:
		for _, place := range v.places {
			each.places = append(each.places, place.insert(0, s.samples, v.size()))
		}
	case opSum:
		shape := v.args[0].shape
		return s.reduce(opSum, each.args[0].base, s.samples*shape[0], shape[1], shape[2])
	case opProduct:
		for i, w := range each.args {
			each.args[i] = w.base.as(s.samples*w.shape[1], w.shape[2], w.shape[3])
		}
		return s.product(each.args[0], each.args[1])
	default:
		return nil
	}
	return s.emit(each)
}

// squaredNorms returns the sum of squares of each row. That of an outer product
// is the product of its factors', so a dense layer's rows are never formed.
func (c *code) squaredNorms(rows view) *value {
	if p := rows.base; p.op == opProduct && p.args[0].shape[2] == 1 && p.shape[0] == rows.shape[0] && rows.entire() {
		return c.arithmetic(kernel.Mul, c.squaredNorms(p.args[0]), c.squaredNorms(p.args[1]))
	}
	return c.reduce(opSum, c.unary(kernel.Square, c.copy(rows)), rows.shape[0], rows.size()/rows.shape[0], 1)
}
