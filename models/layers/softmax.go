package layers

import (
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// SoftMax normalises the last axis of x. Unlike gorgonia.SoftMax it is safe on the tape for any logits,
// and taking its Log does not change it for its other readers.
func SoftMax(x *gorgonia.Node) (*gorgonia.Node, error) {
	b := begin("SoftMax", x)
	if b.Err != nil {
		return b.result(nil)
	}
	return b.result(b.reshape(b.softMax(b.rows(x)), x.Shape()...))
}

// LogSoftMax returns the logarithm of [SoftMax] without forming it. Use it in place of Log(SoftMax(x)).
func LogSoftMax(x *gorgonia.Node) (*gorgonia.Node, error) {
	b := begin("LogSoftMax", x)
	if b.Err != nil {
		return b.result(nil)
	}
	shifted, _ := b.shift(b.rows(x))
	return b.result(b.reshape(b.Sub(shifted, b.Repeat(b.logSumExp(shifted), 1, shifted)), x.Shape()...))
}

// LogSumExp returns log Σ exp(x) along an axis, which the result lacks.
// It takes the place of gorgonia.LogSumExp, whose formula is wrong.
func LogSumExp(x *gorgonia.Node, axis int) (*gorgonia.Node, error) {
	b := begin("LogSumExp", x)
	if b.Err != nil || !b.Require(axis >= 0 && axis < len(x.Shape()), "shape %v has no axis %d", x.Shape(), axis) {
		return b.result(nil)
	}
	shape := x.Shape()
	if inner := tensor.ProdInts(shape[axis+1:]); axis < len(shape)-1 {
		x = b.Transpose(b.reshape(x, shape.TotalSize()/shape[axis]/inner, shape[axis], inner), 0, 2, 1)
	}
	shifted, shift := b.shift(b.rows(x))
	y := b.Add(b.logSumExp(shifted), shift)
	if len(shape) == 1 {
		return b.result(b.Sum(y))
	}
	return b.result(b.reshape(y, slices.Delete(slices.Clone(shape), axis, axis+1)...))
}

// CrossEntropy returns one loss for each sample, from logits (batch, …, classes) and labels (batch, …) of type Int.
// A sample's loss is the mean over its positions, such as the steps of a sequence.
// A logit of −Inf rules its class out. A position that has such a class as its label has an infinite loss, and no gradient.
//
// mask is nil, or has the labels' shape and the logits' type, with 1 where a position counts and 0 where it does not.
// A sample in which none counts has loss 0. Every label must be a class, masked or not;
// on basin's machines any other is an error.
func CrossEntropy(logits, labels, mask *gorgonia.Node) (*gorgonia.Node, error) {
	b := begin("CrossEntropy", logits)
	if !b.operand(labels, tensor.Int) || !b.shaped(labels, logits.Shape()[:len(logits.Shape())-1]...) {
		return b.result(nil)
	}
	if mask != nil && (!b.operand(mask, b.Dtype) || !b.shaped(mask, labels.Shape()...)) {
		return b.result(nil)
	}
	shifted, _ := b.shift(b.rows(logits))
	own, possible := b.atLabels(shifted, labels)
	losses := b.Mul(b.Sub(b.logSumExp(shifted), own), possible)
	if mask != nil { // the label of a position that does not count may be ruled out, as padding often is
		possible = b.Add(b.Compare(b.reshape(mask, labels.Shape().TotalSize()), gorgonia.Eq, b.Scalar(0)), possible)
	}
	losses = b.Sub(losses, b.Unary(gorgonia.Log, possible))

	batch := labels.Shape()[0]
	positions := labels.Shape().TotalSize() / batch
	if mask == nil {
		return b.result(b.meanRows(b.reshape(losses, batch, positions)))
	}
	mask = b.reshape(mask, batch, positions)
	count := b.Sum(mask, 1)
	count = b.Add(b.Compare(count, gorgonia.Eq, b.Scalar(0)), count)
	return b.result(b.Div(b.Sum(b.Mul(b.reshape(losses, batch, positions), mask), 1), count))
}

// atLabels returns each row's entry at its label. Where that is −Inf, own is finite and possible is 0; elsewhere that is 1.
// A product with one-hot rows would turn each −Inf into NaN, so it takes the maximum after pushing the other classes far down.
func (b *builder) atLabels(shifted, labels *gorgonia.Node) (own, possible *gorgonia.Node) {
	if b.Err != nil {
		return nil, nil
	}
	const far = -1e30
	classes := b.constant("classes", width(shifted), 1, func(class, _ int) float64 { return float64(class) })
	// A lookup, unlike ConvType, refuses a label that is no class.
	label, class := b.Repeat(b.lookup(classes, labels), 1, shifted), b.Repeat(b.View(classes, width(shifted)), 0, shifted)
	others := b.Compare(label, gorgonia.Ne, class)
	pushed := b.Add(b.Mul(others, b.Scalar(far)), shifted)
	own = b.Do(func() (*gorgonia.Node, error) { return gorgonia.Max(pushed, 1) })
	return own, b.Compare(own, gorgonia.Gt, b.Scalar(far/2))
}

// shift subtracts from each row about its maximum, so that Exp cannot overflow. Any shift gives the same
// softmax, so it needs no gradient, and rounding it up stops one.
func (b *builder) shift(rows *gorgonia.Node) (shifted, shift *gorgonia.Node) {
	shift = b.Unary(gorgonia.Ceil, b.Do(func() (*gorgonia.Node, error) { return gorgonia.Max(rows, 1) }))
	return b.Sub(rows, b.Repeat(shift, 1, rows)), shift
}

func (b *builder) logSumExp(shifted *gorgonia.Node) *gorgonia.Node {
	return b.Unary(gorgonia.Log, b.Sum(b.Unary(gorgonia.Exp, shifted), 1))
}

func (b *builder) softMax(rows *gorgonia.Node) *gorgonia.Node {
	shifted, _ := b.shift(rows)
	exp := b.Unary(gorgonia.Exp, shifted)
	return b.Mul(exp, b.Repeat(b.Unary(gorgonia.Inverse, b.Sum(exp, 1)), 1, exp))
}
