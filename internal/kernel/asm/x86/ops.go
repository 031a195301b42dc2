package x86

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	"github.com/basinopt/basin/internal/kernel/asm/formula"
)

// ops lends an element's arithmetic to package formula. A constant stays a memory operand for as long as it can.
type ops struct{ t element }

func (t element) math() formula.Math[Op] { return formula.Math[Op]{Ops: ops{t}, Float: t.Float} }

func (o ops) Pattern(bits uint64) Op        { return o.t.pattern(bits) }
func (o ops) Add(a, b Op) Op                { return o.t.add(a, b) }
func (o ops) Sub(a, b Op) Op                { return o.t.sub(a, b) }
func (o ops) Mul(a, b Op) Op                { return o.t.mul(a, b) }
func (o ops) Div(a, b Op) Op                { return o.t.div(a, b) }
func (o ops) Max(a, b Op) Op                { return o.t.max(a, b) }
func (o ops) Min(a, b Op) Op                { return o.t.min(a, b) }
func (o ops) AddInt(a, b Op) Op             { return o.t.addInt(a, b) }
func (o ops) SubInt(a, b Op) Op             { return o.t.subInt(a, b) }
func (ops) And(a, b Op) Op                  { return and(a, b) }
func (ops) Or(a, b Op) Op                   { return or(a, b) }
func (ops) Xor(a, b Op) Op                  { return xor(a, b) }
func (o ops) Sqrt(a Op) Op                  { return o.t.sqrt(a) }
func (o ops) ShiftLeft(a Op, n int) Op      { return o.t.shiftLeft(a, n) }
func (o ops) ShiftRight(a Op, n int) Op     { return o.t.shiftRight(a, n) }
func (o ops) Ceil(a Op) Op                  { return o.round(10, a) }
func (o ops) Floor(a Op) Op                 { return o.round(9, a) }
func (o ops) FMA(a, b, c Op) Op             { return o.Horner(load(a), b, c) }
func (o ops) Choose(mask, yes, no Op) Op    { return o.t.choose(mask, yes, no) }
func (o ops) ChooseBySign(x, yes, no Op) Op { return o.t.choose(x, yes, no) }

func (o ops) round(mode U8, a Op) Op {
	if width == 64 {
		return emit(pick(o.t, VRNDSCALEPS, VRNDSCALEPD), mode, a)
	}
	r := YMM()
	pick(o.t, VROUNDPS, VROUNDPD)(mode, a, r)
	return r
}

func (o ops) AddProduct(sum, a, b Op) Op {
	r := inRegister(sum)
	o.t.accumulate(r, inRegister(a), b)
	return r
}

func (o ops) Horner(sum, x, c Op) Op {
	r := inRegister(sum)
	pick(o.t, VFMADD213PS, VFMADD213PD)(c, inRegister(x), r)
	return r
}

func (o ops) Compare(a Op, p formula.Predicate, b Op) Op {
	return o.t.compare(a, map[formula.Predicate]int{
		formula.Equal: equal, formula.NotEqual: notEqual, formula.Less: less, formula.LessEq: lessEq,
		formula.Greater: greater, formula.GreaterEq: greaterEq, formula.NotLess: notLess,
	}[p], b)
}
