package neon

import (
	"fmt"
	"math/bits"

	"github.com/mmcloughlin/avo/gotypes"
)

// address is the operand for the first of the components that exists.
func address(components ...gotypes.Component) string {
	basic, err := components[0].Resolve()
	switch {
	case err == nil:
		return basic.Addr.Asm()
	case len(components) == 1:
		panic(err)
	}
	return address(components[1:]...)
}

// fetch loads 64 bits, or a constant.
func (f *function) fetch(from string, registers ...*register) *register {
	r := general()
	f.op("MOVD "+from+", R@", append(registers, r)...)
	return r
}

// param loads an integer parameter, or the address of a slice.
func (f *function) param(name string) *register {
	p := f.signature.Params().Lookup(name)
	return f.fetch(address(p.Base(), p))
}

// length loads the length of a slice.
func (f *function) length(name string) *register {
	return f.fetch(address(f.signature.Params().Lookup(name).Len()))
}

func (f *function) clone(r *register) *register { return f.fetch("R@", r) }

// scaled turns r from elements into bytes.
func (t element) scaled(r *register) *register {
	t.op(fmt.Sprintf("LSL $%d, R@", t.shift()), r)
	return r
}

func (t element) shift() int { return bits.TrailingZeros(uint(t.Size)) }

// stride loads a parameter counted in elements and returns it in bytes.
func (t element) stride(name string) *register { return t.scaled(t.param(name)) }

// index is the address of element i of the array at base.
func (t element) index(base, i *register) *register {
	r := general()
	t.op(fmt.Sprintf("ADD R@<<%d, R@, R@", t.shift()), i, base, r)
	return r
}

// plus is a + b in a new register.
func (f *function) plus(a, b *register) *register {
	r := general()
	f.op("ADD R@, R@, R@", b, a, r)
	return r
}

// minus is a - n in a new register.
func (f *function) minus(a *register, n int) *register {
	r := general()
	f.op(fmt.Sprintf("SUB $%d, R@, R@", n), a, r)
	return r
}

// rowAt is base + i*stride in a new register.
func (f *function) rowAt(base, i, stride *register) *register {
	r := general()
	f.op("MADD R@, R@, R@, R@", i, base, stride, r)
	return r
}

// rows returns the address of each of the n rows from base on, in new registers.
func (f *function) rows(base, stride *register, n int) []*register {
	rows := []*register{f.clone(base)}
	for len(rows) < n {
		rows = append(rows, f.plus(rows[len(rows)-1], stride))
	}
	return rows
}

func (f *function) advance(r, by *register) { f.op("ADD R@, R@", by, r) }

func (f *function) skip(bytes int, pointers ...*register) {
	for _, p := range pointers {
		f.op(fmt.Sprintf("ADD $%d, R@", bytes), p)
	}
}

func (f *function) compare(r *register, n int) { f.op(fmt.Sprintf("CMP $%d, R@", n), r) }

func (f *function) label(name string) string {
	f.labels++
	return fmt.Sprint(name, f.labels)
}

// loop runs body again for as long as the branch after it is taken.
func (f *function) loop(branch string, body func()) {
	label, start := f.label("loop"), len(f.code)
	f.op(label + ":")
	body()
	f.loops = append(f.loops, [2]int{start, len(f.code)})
	f.op(branch + " " + label)
}

// unless skips body if the branch is taken.
func (f *function) unless(branch string, body func()) {
	label := f.label("skip")
	f.op(branch + " " + label)
	body()
	f.op(label + ":")
}

// repeat runs body at least once, and counts times down to zero by step.
func (f *function) repeat(times *register, step int, body func()) {
	f.loop("BGT", func() {
		body()
		f.op(fmt.Sprintf("SUBS $%d, R@", step), times)
	})
}

// take runs body and subtracts step from n, for as long as n holds that much.
func (f *function) take(n *register, step int, body func()) {
	f.compare(n, step)
	f.unless("BLT", func() {
		f.loop("BGE", func() {
			body()
			f.op(fmt.Sprintf("SUB $%d, R@", step), n)
			f.compare(n, step)
		})
	})
}

// cover runs body at 0, step, 2*step and so on, and finally at n-step, which may overlap the one before.
func (f *function) cover(n *register, step int, body func(i *register)) {
	next, last := f.fetch("$0"), f.minus(n, step)
	f.loop("BLT", func() {
		i := general()
		f.op("CMP R@, R@", last, next)
		f.op("CSEL GT, R@, R@, R@", last, next, i)
		body(i)
		f.skip(step, next)
		f.op("CMP R@, R@", n, next)
	})
}

// sweep uses up n elements in steps of each width in turn, and then one by one. It moves the pointers along.
func (t element) sweep(n *register, pointers []*register, widths []width, body func(w width)) {
	for _, w := range append(widths, single) {
		t.take(n, t.elements(w), func() {
			body(w)
			t.skip(t.elements(w)*t.Size, pointers...)
		})
	}
}
