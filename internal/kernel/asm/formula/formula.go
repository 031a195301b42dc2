// Package formula writes the elementwise kernels once, for every back end.
package formula

import (
	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// A Predicate compares two floats. Only NotEqual and NotLess hold for NaN.
type Predicate int

// The predicates.
const (
	Equal Predicate = iota
	NotEqual
	Less
	LessEq
	Greater
	GreaterEq
	NotLess
)

// Ops emits arithmetic on vectors, which a back end knows as values of type V.
// An operand keeps its value unless the method says otherwise.
type Ops[V any] interface {
	// Pattern has the given bits in each lane.
	Pattern(bits uint64) V

	Add(a, b V) V
	Sub(a, b V) V
	Mul(a, b V) V
	Div(a, b V) V
	Sqrt(a V) V
	Ceil(a V) V
	Floor(a V) V
	// Max and Min are NaN if b is. If only a is, they may be either operand.
	Max(a, b V) V
	Min(a, b V) V
	// FMA is a*b + c, rounded once.
	FMA(a, b, c V) V
	// AddProduct is sum + a*b, rounded once. It may destroy sum.
	AddProduct(sum, a, b V) V
	// Horner is sum*x + c, rounded once. It may destroy sum.
	Horner(sum, x, c V) V

	AddInt(a, b V) V
	SubInt(a, b V) V
	ShiftLeft(a V, n int) V
	ShiftRight(a V, n int) V
	And(a, b V) V
	Or(a, b V) V
	Xor(a, b V) V

	// Compare is a mask, with all ones in the lanes where p holds.
	Compare(a V, p Predicate, b V) V
	Choose(mask, yes, no V) V
	// ChooseBySign takes yes in the lanes where the sign bit of x is set.
	ChooseBySign(x, yes, no V) V
}

// Math is a back end's arithmetic on one element type.
type Math[V any] struct {
	Ops[V]
	table.Float
}

// Constant has v in each lane.
func (t Math[V]) Constant(v float64) V { return t.Pattern(t.Bits(v)) }

func (t Math[V]) signBit() V        { return t.Pattern(1 << (8*t.Size - 1)) }
func (t Math[V]) abs(a V) V         { return t.And(a, t.Pattern(1<<(8*t.Size-1)-1)) }
func (t Math[V]) smallestNormal() V { return t.Pattern(1 << t.Mantissa) }

// A Unary is a function of one operand, under the name of its constant in package kernel.
type Unary[V any] struct {
	Name string
	Of   func(x V) V
}

// Unaries lists the functions of one operand.
func (t Math[V]) Unaries() []Unary[V] {
	return []Unary[V]{
		{"Neg", func(x V) V { return t.Xor(x, t.signBit()) }},
		{"Abs", t.abs},
		{"Sign", func(x V) V { return t.withSignOf(x, t.Constant(1)) }},
		{"Ceil", t.Ceil},
		{"Floor", t.Floor},
		{"Square", func(x V) V { return t.Mul(x, x) }},
		{"Cube", func(x V) V { return t.Mul(t.Mul(x, x), x) }},
		{"Sqrt", t.Sqrt},
		{"Inverse", func(x V) V { return t.Div(t.Constant(1), x) }},
		{"InverseSqrt", func(x V) V { return t.Div(t.Constant(1), t.Sqrt(x)) }},
		{"Sin", t.sin}, {"Cos", t.cos},
		{"Exp", t.exp}, {"Expm1", t.expm1},
		{"Log", t.log}, {"Log2", t.log2}, {"Log1p", t.log1p},
		{"Tanh", t.tanh}, {"Sigmoid", t.sigmoid}, {"Softplus", t.softplus},
	}
}

// A Binary is a function of two operands, under the name of its constant in package kernel.
type Binary[V any] struct {
	Name string
	Of   func(x, y V) V
}

// Binaries lists the functions of two operands. Pow is left to the portable set.
func (t Math[V]) Binaries() []Binary[V] {
	holds := func(p Predicate) func(x, y V) V {
		return func(x, y V) V { return t.And(t.Compare(x, p, y), t.Constant(1)) }
	}
	return []Binary[V]{
		{"Add", t.Add}, {"Sub", t.Sub}, {"Mul", t.Mul}, {"Div", t.Div},
		{"Less", holds(Less)}, {"LessEq", holds(LessEq)}, {"Greater", holds(Greater)}, {"GreaterEq", holds(GreaterEq)},
		{"Equal", holds(Equal)}, {"NotEqual", holds(NotEqual)},
		{"Gate", func(x, y V) V { return t.Mul(x, holds(GreaterEq)(y, t.Constant(0))) }},
	}
}
