package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

var labels int

func label(name string) LabelRef {
	labels++
	return LabelRef(fmt.Sprint(name, labels))
}

func here(l LabelRef) { Label(string(l)) }

// A variant is one body of a routine, generated for both element types.
type variant struct {
	name string
	emit func(t element)
}

// routine emits a function that runs variants[variant/2], on float64 if variant is odd.
// Variants without a body are never asked for.
func routine(name, params string, variants ...variant) {
	TEXT(name, NOSPLIT, "func(variant int, "+params+")")
	var bodies []int
	for i, v := range variants {
		if v.emit != nil {
			bodies = append(bodies, 2*i, 2*i+1)
		}
	}
	choice := param("variant")
	var search func(bodies []int)
	search = func(bodies []int) {
		if len(bodies) == 1 {
			v, t := variants[bodies[0]/2], elements[bodies[0]%2]
			Commentf("%s, float%d", v.name, 8*t.size)
			v.emit(t)
			leave()
			return
		}
		half, upper := len(bodies)/2, label("variant")
		CMPQ(choice, U32(bodies[half]))
		JGE(upper)
		search(bodies[:half])
		here(upper)
		search(bodies[half:])
	}
	search(bodies)
}

func leave() {
	VZEROUPPER()
	RET()
}

func param(name string) Register { return Load(Param(name), GP64()) }

// argument is a parameter left in memory.
func argument(name string) Mem {
	basic, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

func clone(r Op) Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

func zeroed() Register {
	r := GP64()
	XORQ(r, r)
	return r
}

func at(base Register) Mem { return Mem{Base: base} }

func indexed(base, index Register) Mem { return Mem{Base: base, Index: index, Scale: 1} }

// repeat runs body count times, at least once, and uses count up.
func repeat(count Register, body func()) {
	loop := label("loop")
	here(loop)
	body()
	DECQ(count)
	JNZ(loop)
}

// unless skips body if the jump is taken.
func unless(jump func(Op), body func()) {
	skip := label("skip")
	jump(skip)
	body()
	here(skip)
}

// cover runs body at offsets 0, step, 2*step and so on, and finally at last, which may overlap the one before.
func cover(last Op, step int, body func(offset Register)) {
	offset, loop, done := zeroed(), label("cover"), label("covered")
	here(loop)
	body(offset)
	CMPQ(offset, last)
	JGE(done)
	ADDQ(U32(step), offset)
	CMPQ(offset, last)
	CMOVQGT(last, offset)
	JMP(loop)
	here(done)
}

// minus is r - n in a new register.
func minus(r Register, n int) Register {
	d := GP64()
	LEAQ(at(r).Offset(-n), d)
	return d
}

// rows addresses up to eight rows of a matrix with few registers.
type rows struct {
	bases           []Register // of rows 0 and 4
	stride, stride3 Register
}

func triple(stride Register) Register {
	r := GP64()
	LEAQ(Mem{Base: stride, Index: stride, Scale: 2}, r)
	return r
}

func newRows(base, stride, stride3 Register, count int) rows {
	r := rows{[]Register{clone(base)}, stride, stride3}
	if count > 4 {
		r.bases = append(r.bases, GP64())
		LEAQ(Mem{Base: base, Index: stride, Scale: 4}, r.bases[1])
	}
	return r
}

func (r rows) row(i int) Mem {
	base := r.bases[i/4]
	return []Mem{at(base), indexed(base, r.stride), {Base: base, Index: r.stride, Scale: 2}, indexed(base, r.stride3)}[i%4]
}

func (r rows) advance(by Op) {
	for _, base := range r.bases {
		ADDQ(by, base)
	}
}
