package main

import (
	. "github.com/mmcloughlin/avo/reg"
)

// update emits the routines of kernel/update.go, in the order of its constants. Scalars come in an array.
func update() {
	routine("updateAVX2", "dst, x, y, grad, scalars *byte, n int",
		combination("fill", 1, func(_ element, s []vec, _, _ func() vec) vec { return load(s[0]) }),
		combination("scale", 1, func(t element, s []vec, x, _ func() vec) vec { return t.mul(x(), s[0]) }),
		combination("add scaled", 1, func(t element, s []vec, x, y func() vec) vec { return t.fma(y(), s[0], x()) }),
		combination("mix", 2, func(t element, s []vec, x, y func() vec) vec { return t.fma(y(), s[1], t.mul(x(), s[0])) }),
		variant{"descent", func(t element) { t.momentum(false, false) }},
		variant{"momentum", func(t element) { t.momentum(true, false) }},
		variant{"Nesterov", func(t element) { t.momentum(true, true) }},
		variant{"Adam", element.adam},
	)
}

func (t element) scalars(n int) (s []vec) {
	p := param("scalars")
	for i := range n {
		s = append(s, t.broadcast(at(p).Offset(i*t.size)))
	}
	return s
}

func combination(name string, scalars int, f func(t element, s []vec, x, y func() vec) vec) variant {
	return variant{name, func(t element) {
		s, x, y := t.scalars(scalars), param("x"), param("y")
		t.sweep(t.bytes("n"), []Register{param("dst")}, once, func(read reader) []vec {
			return []vec{f(t, s, func() vec { return read(x) }, func() vec { return read(y) })}
		})
	}}
}

// flush zeroes subnormals and keeps NaN.
func (t element) flush(x vec) vec { return and(x, t.compare(t.abs(x), notLess, t.smallestNormal())) }

// descend is w - rate*step. Adding 0 turns a product of -0 into 0, which leaves a weight of -0 alone.
func (t element) descend(w, rate, step vec) vec { return t.sub(w, t.fma(step, rate, t.constant(0))) }

func (t element) momentum(hasVelocity, nesterov bool) {
	s, weights, velocity, g := t.scalars(4), param("dst"), param("x"), param("grad")
	rate, momentum, decay, gradScale := s[0], s[1], s[2], s[3]
	t.sweep(t.bytes("n"), []Register{weights, velocity}, once, func(read reader) []vec {
		w := read(weights)
		grad := t.fma(w, decay, t.mul(read(g), gradScale))
		if !hasVelocity {
			return []vec{t.descend(w, rate, grad)}
		}
		v := t.flush(t.fma(read(velocity), momentum, grad))
		if nesterov {
			return []vec{t.descend(w, rate, t.fma(v, momentum, grad)), v}
		}
		return []vec{t.descend(w, rate, v), v}
	})
}

func (t element) adam() {
	s, weights, first, second, g := param("scalars"), param("dst"), param("x"), param("y"), param("grad")
	const rate, beta1, beta2, invSqrtBias2, epsilon, decay, shrink, gradScale = 0, 1, 2, 3, 4, 5, 6, 7
	scalar := func(i int) vec { return t.broadcast(at(s).Offset(i * t.size)) }
	b1, b2, one := scalar(beta1), scalar(beta2), load(t.constant(1))
	rest1, rest2 := t.sub(one, b1), t.sub(one, b2)
	t.sweep(t.bytes("n"), []Register{weights, first, second}, once, func(read reader) []vec {
		w := read(weights)
		grad := t.fma(w, scalar(decay), t.mul(read(g), scalar(gradScale)))
		m := t.flush(t.fma(read(first), b1, t.mul(rest1, grad)))
		v := t.flush(t.fma(read(second), b2, t.mul(t.mul(rest2, grad), grad)))
		step := t.div(m, t.fma(t.sqrt(v), scalar(invSqrtBias2), scalar(epsilon)))
		return []vec{t.descend(t.mul(w, scalar(shrink)), scalar(rate), step), m, v}
	})
}
