package formula

// bfloat16 lists the conversions of kernel/bfloat16.go.
func (t Math[V]) bfloat16() []Update[V] {
	plain := func(body func(read Source[V]) []V) func(Source[V]) func(Source[V]) []V {
		return func(Source[V]) func(Source[V]) []V { return body }
	}
	return []Update[V]{
		{"round", []string{"dst"}, []string{"x"}, plain(func(read Source[V]) []V {
			return []V{t.upperHalf(t.carry(read("x")))}
		})},
		{"pair", []string{"dst"}, []string{"low", "high"}, plain(func(read Source[V]) []V {
			return []V{t.Or(t.ShiftRight(t.carry(read("low")), 16), t.upperHalf(t.carry(read("high"))))}
		})},
		{"widen", []string{"low", "high"}, []string{"x"}, plain(func(read Source[V]) []V {
			x := read("x")
			return []V{t.ShiftLeft(x, 16), t.upperHalf(x)}
		})},
	}
}

func (t Math[V]) upperHalf(x V) V { return t.And(x, t.Pattern(0xffff0000)) }

// carry has in its upper half the nearest bfloat16 to x, ties to even.
func (t Math[V]) carry(x V) V {
	odd := t.And(t.ShiftRight(x, 16), t.Pattern(1))
	return t.Choose(t.Compare(x, Equal, x), t.AddInt(t.AddInt(x, t.Pattern(0x7fff)), odd), t.Or(x, t.Pattern(1<<22)))
}
