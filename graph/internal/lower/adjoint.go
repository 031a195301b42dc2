package lower

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// This file differentiates instructions, where derive.go differentiates nodes. Gorgonia's gradient
// ops have no derivatives of their own, but the derivative of an instruction is more
// instructions, so this works to any order.

// adjoints maps values to their gradients.
type adjoints map[*ir.Value]*ir.Value

// reverse carries the gradients of some values down to every value that depends on one of the
// sources. Those that are fixed keep the gradient they have.
func (b *builder) reverse(gradients adjoints, sources []*ir.Value, fixed map[*ir.Value]bool) error {
	active := map[*ir.Value]bool{}
	for _, v := range sources {
		active[v] = true
	}
	values := b.Values // not those that are emitted below
	for _, v := range values {
		for i, w := range v.Args {
			active[v] = active[v] || active[w.Base] && b.flows(v, i)
		}
	}
	for _, v := range slices.Backward(values) {
		var of partial
		for i, w := range v.Args {
			if gradients[v] == nil || !active[w.Base] || fixed[w.Base] || !b.flows(v, i) {
				continue
			}
			if of == nil {
				var err error
				if of, err = b.adjoint(v, gradients[v]); err != nil {
					return err
				}
			}
			gradients[w.Base] = b.add(gradients[w.Base], b.unview(w, of(i)))
		}
	}
	return nil
}

// flows reports whether v has a derivative other than zero in an operand.
func (b *builder) flows(v *ir.Value, operand int) bool {
	switch v.Op {
	case ir.OpStore:
		return false
	case ir.OpUnary:
		return v.Unary != kernel.Sign && v.Unary != kernel.Ceil && v.Unary != kernel.Floor
	case ir.OpBinary:
		return v.Binary <= kernel.Pow // the rest compare
	case ir.OpGather, ir.OpScatter, ir.OpCTC, ir.OpCTCGrad:
		return operand == 0
	case ir.OpMaxPoolGrad, ir.OpMaxPoolPick:
		return operand == 1
	case ir.OpBox:
		return floating(v.Foreign)
	case ir.OpUnbox:
		return floating(v.Args[0].Base.Foreign)
	case ir.OpCall:
		n, ok := b.called[v]
		return !ok || differentiable(n.Node, operand) && (!b.skipUnderived || hasDerivative(n.Node))
	}
	return true
}

func floating(t reflect.Type) bool { return t.Kind() == reflect.Float32 || t.Kind() == reflect.Float64 }

// unview turns the gradient of a view into that of its base.
func (b *builder) unview(w ir.View, g *ir.Value) *ir.Value {
	if w.Entire() {
		return g
	}
	w = w.Squeeze()
	var repeated, kept []int
	for axis, stride := range w.Strides {
		if stride == 0 {
			repeated = append(repeated, axis)
		} else {
			kept = append(kept, axis)
		}
	}
	if repeated != nil {
		g = b.reduceAxes(ir.OpSum, g.As(w.Shape...), repeated)
	}
	w = w.Permute(kept...).AtLeast2D()
	if axes := w.MemoryOrder(); w.Permute(axes...).Entire() {
		return b.Copy(g.As(w.Shape...).Permute(axes...))
	}
	whole := &ir.Value{Op: ir.OpAssemble, Shape: w.Base.Shape, Args: []ir.View{g.As(w.Shape...)}}
	w.Base = whole
	whole.Places = []ir.View{w}
	return b.Emit(whole)
}

// adjoint gives the gradient of each of v's operands, as its view orders the elements.
func (b *builder) adjoint(v, g *ir.Value) (partial, error) {
	x := v.Args[0]
	only := func(v *ir.Value) (partial, error) { return func(int) *ir.Value { return v }, nil }
	windowed := func(op ir.Op, shape []int, args ...ir.View) (partial, error) {
		return only(b.Emit(&ir.Value{Op: op, Shape: shape, Args: args, Params: v.Params}))
	}
	switch v.Op {
	case ir.OpCopy:
		return only(g)
	case ir.OpAssemble:
		return func(i int) *ir.Value {
			place := v.Places[i]
			place.Base = g
			return b.Copy(place)
		}, nil
	case ir.OpUnary:
		return only(b.unaryAdjoint(v.Unary, b.Copy(x), v, g))
	case ir.OpBinary:
		return func(i int) *ir.Value { return b.binaryAdjoint(v, g, i) }, nil
	case ir.OpSum:
		return only(b.Copy(unreduce(g, x.Shape, []int{1})))
	case ir.OpMax:
		return only(b.maxGradient(x, v, g, []int{1}))
	case ir.OpProduct:
		return func(i int) *ir.Value {
			if i == 0 {
				return b.Product(g.As(v.Shape...), v.Args[1].Permute(0, 2, 1))
			}
			return b.Product(x.Permute(0, 2, 1), g.As(v.Shape...))
		}, nil
	case ir.OpGather:
		return only(b.Emit(&ir.Value{Op: ir.OpScatter, Shape: x.Shape, Args: []ir.View{g.As(v.Shape...), v.Args[1]}}))
	case ir.OpScatter:
		return only(b.Emit(&ir.Value{Op: ir.OpGather, Shape: x.Shape, Args: []ir.View{g.As(v.Shape...), v.Args[1]}}))
	case ir.OpLarger, ir.OpSmaller: // a tie goes to the first, as in Gorgonia
		first := b.Arithmetic(kernel.Mul, g, b.Binary(kernel.Equal, x, v.As(x.Shape...)))
		return func(i int) *ir.Value {
			if i == 0 {
				return first
			}
			return b.Arithmetic(kernel.Sub, g, first)
		}, nil
	case ir.OpSparsemax:
		return only(b.sparsemaxGradient(around(v, v.Shape, 1), g))
	case ir.OpCTC:
		slopes := b.ctc(ir.OpCTCGrad, slices.Clone(v.Args)).As(x.Shape...)
		return only(b.Binary(kernel.Mul, slopes, perChannel(g, slopes)))
	case ir.OpIm2Col:
		return windowed(ir.OpCol2Im, x.Shape, g.As(v.Shape...))
	case ir.OpCol2Im:
		return windowed(ir.OpIm2Col, x.Shape, g.As(v.Shape...))
	case ir.OpMaxPool, ir.OpMaxPoolPick:
		return windowed(ir.OpMaxPoolGrad, x.Shape, x, g.As(v.Shape...))
	case ir.OpMaxPoolGrad:
		return windowed(ir.OpMaxPoolPick, v.Args[1].Shape, x, g.As(v.Shape...))
	case ir.OpBox:
		return only(b.numbers([]ir.View{g.Whole()})[0].Base)
	case ir.OpUnbox:
		return only(b.box(g, x.Shape, x.Base.Foreign))
	case ir.OpCall:
		if n, ok := b.called[v]; ok {
			b.lowered[n.Node] = v // the node may be of a rule's scratch graph
			return b.partials(n, g)
		}
		return nil, fmt.Errorf("%s has no derivative", v.Label)
	}
	return nil, errors.New("the gradient of CTCLoss has no derivative") // no other op is left before the passes
}

// unaryAdjoint is g·f′(x), where y is f(x).
func (b *builder) unaryAdjoint(f kernel.Unary, x, y, g *ir.Value) *ir.Value {
	times := func(slope *ir.Value) *ir.Value { return b.Arithmetic(kernel.Mul, g, slope) }
	over := func(divisor *ir.Value) *ir.Value { return b.Arithmetic(kernel.Div, g, divisor) }
	oneLess := func(v *ir.Value) *ir.Value { return b.Arithmetic(kernel.Sub, b.Constant(1), v) }
	switch f {
	case kernel.Abs:
		return times(b.Unary(kernel.Sign, x))
	case kernel.Sin:
		return times(b.Unary(kernel.Cos, x))
	case kernel.Cos:
		return times(b.Unary(kernel.Neg, b.Unary(kernel.Sin, x)))
	case kernel.Exp:
		return times(y)
	case kernel.Expm1:
		return times(b.Unary(kernel.Exp, x))
	case kernel.Log:
		return over(x)
	case kernel.Log2:
		return over(b.Scale(x, math.Ln2))
	case kernel.Log1p:
		return over(b.Arithmetic(kernel.Add, x, b.Constant(1)))
	case kernel.Neg:
		return b.Unary(kernel.Neg, g)
	case kernel.Square:
		return times(b.Scale(x, 2))
	case kernel.Cube:
		return times(b.Scale(b.Unary(kernel.Square, x), 3))
	case kernel.Sqrt:
		return over(b.Scale(y, 2))
	case kernel.Inverse:
		return times(b.Unary(kernel.Neg, b.Unary(kernel.Square, y)))
	case kernel.InverseSqrt:
		return times(b.Scale(b.Unary(kernel.Cube, y), -0.5))
	case kernel.Tanh:
		return times(oneLess(b.Unary(kernel.Square, y)))
	case kernel.Sigmoid:
		return times(b.Arithmetic(kernel.Mul, y, oneLess(y)))
	case kernel.Softplus:
		return times(b.Unary(kernel.Sigmoid, x))
	}
	panic(f.String() + " has no derivative")
}

func (b *builder) binaryAdjoint(v, g *ir.Value, operand int) *ir.Value {
	x, y := v.Args[0], v.Args[1]
	own := g.As(x.Shape...)
	switch first := operand == 0; {
	case v.Binary == kernel.Add, v.Binary == kernel.Sub && first:
		return g
	case v.Binary == kernel.Sub:
		return b.Unary(kernel.Neg, g)
	case v.Binary == kernel.Mul:
		return b.Binary(kernel.Mul, own, v.Args[1-operand])
	case v.Binary == kernel.Div && first:
		return b.Binary(kernel.Div, own, y)
	case v.Binary == kernel.Div:
		return b.Unary(kernel.Neg, b.Arithmetic(kernel.Mul, b.Binary(kernel.Div, own, y), v))
	case first:
		// The power of x⁰'s slope stays 0, so that the slope is 0 and not NaN at x = 0.
		exponent := b.Copy(y)
		lower := b.Arithmetic(kernel.Sub, exponent, b.Arithmetic(kernel.NotEqual, exponent, b.Constant(0)))
		return b.Arithmetic(kernel.Mul, b.Binary(kernel.Mul, own, y), b.Binary(kernel.Pow, x, lower.As(x.Shape...)))
	}
	return b.Arithmetic(kernel.Mul, g, b.Arithmetic(kernel.Mul, v, b.Unary(kernel.Log, b.Copy(x))))
}
