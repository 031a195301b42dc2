package x86

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

var (
	labels  int
	current string // the symbol of the routine being emitted
)

func label(name string) LabelRef {
	labels++
	return LabelRef(fmt.Sprint(name, labels))
}

func here(l LabelRef) { Label(string(l)) }

// routine emits the function for a field of the table.
func (t element) routine(field string, body func()) {
	symbol, signature := set.Routine(t.Float, field)
	TEXT(symbol, NOSPLIT, signature)
	labels, current = 0, symbol
	body()
	leave()
}

func leave() {
	VZEROUPPER()
	RET()
}

// param loads an integer parameter, or the address of a slice.
func param(name string) Register { return clone(argument(name)) }

// count loads an integer parameter, or the length of a slice.
func count(name string) Register { return clone(resolve(Param(name).Len(), Param(name))) }

// argument is a parameter left in memory. Of a slice it is the address.
func argument(name string) Mem { return resolve(Param(name).Base(), Param(name)) }

// resolve finds the first of the components that exists.
func resolve(components ...gotypes.Component) Mem {
	basic, err := components[0].Resolve()
	switch {
	case err == nil:
		return basic.Addr
	case len(components) == 1:
		panic(err)
	}
	return resolve(components[1:]...)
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

// repeat runs body at least once, and counts times down to zero.
func repeat(times Register, body func()) {
	loop := label("loop")
	here(loop)
	body()
	DECQ(times)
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

func newRows(base, stride, stride3 Register, height int) rows {
	r := rows{[]Register{clone(base)}, stride, stride3}
	if height > 4 {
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
