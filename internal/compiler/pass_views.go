package compiler

// forwardViews has instructions read broadcasts, transposes and slices in place,
// wherever their kernels can follow the strides.
func forwardViews(c *code) {
	c.rewrite(func(v *value) {
		for i, w := range v.args {
			for w.base.op == opCopy {
				var ok bool
				if w, ok = w.through(w.base.args[0]); !ok {
					break
				}
				if v.accepts(w) {
					v.args[i] = w
				}
			}
		}
	})
}

// accepts reports whether v's kernel can read w.
func (v *value) accepts(w view) bool {
	switch v.op {
	case opCopy, opAssemble, opStore:
		return true
	case opProduct:
		// A repeated or doubly strided matrix would miss the fast kernels.
		rows, cols := w.shape[1], w.shape[2]
		return (cols == 1 || w.strides[2] == 1) && (rows == 1 || w.strides[1] >= cols) ||
			(rows == 1 || w.strides[1] == 1) && (cols == 1 || w.strides[2] >= rows)
	case opBinary:
		return len(w.strides) == 0 || w.strides[len(w.strides)-1] <= 1
	}
	return w.dense()
}

// transposeProducts computes (AB)ᵀ as BᵀAᵀ, which saves the copy.
func transposeProducts(c *code) {
	c.rewrite(func(v *value) {
		if v.op != opCopy && v.op != opStore {
			return
		}
		w := v.args[0]
		p := w.base
		if p.op != opProduct || len(p.users) != 1 || w.dense() || !sameElements(w, p.whole().permute(0, 2, 1)) {
			return
		}
		v.args[0] = c.product(p.args[1].permute(0, 2, 1), p.args[0].permute(0, 2, 1)).as(w.shape...)
	})
}
