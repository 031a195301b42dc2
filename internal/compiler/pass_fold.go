package compiler

// foldConstants runs now what reads constants alone. A constant that repeats one
// number stays one number.
func foldConstants[T Float](c *code) {
	c.rewrite(func(v *value) {
		switch v.op {
		case opUnary, opBinary, opSum, opMax, opProduct, opAssemble:
		default:
			return
		}
		folded, repeats := *v, v.elementwise()
		folded.args = make([]view, len(v.args))
		for i, w := range v.args {
			var ok bool
			if folded.args[i], ok = constantUnder(w); !ok {
				return
			}
			repeats = repeats && folded.args[i].uniform()
		}
		for i, w := range folded.args {
			if repeats {
				folded.shape, w.shape, w.strides = nil, nil, nil
			}
			dense := &value{op: opConst, shape: w.shape, data: make([]float64, w.size())}
			for j := range dense.data {
				dense.data[j] = w.base.data[w.locate(j)]
			}
			folded.args[i] = dense.whole()
		}
		v.become(c.emit(&value{op: opConst, shape: folded.shape, data: evaluate[T](&folded)}).spread(v.shape))
	})
}

// constantUnder returns w as a view of a constant, if it is one.
func constantUnder(w view) (_ view, ok bool) {
	for w.base.op == opCopy {
		if w, ok = w.through(w.base.args[0]); !ok {
			return w, false
		}
	}
	return w, w.base.op == opConst
}

// evaluate runs one instruction whose operands are constants.
func evaluate[T Float](v *value) []float64 {
	m := memory[T]{of: map[*value]*[]T{}}
	for _, w := range v.args {
		m.of[w.base] = new(convert[T](w.base.data))
	}
	m.of[v] = new(make([]T, v.size()))
	m.step(v)()
	return convert[float64](*m.of[v])
}
