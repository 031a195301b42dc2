package compiler

// optimize runs the passes that leave a program's meaning and outputs as they are.
func optimize[T Float](c *code) {
	for _, pass := range []func(*code){
		removeDeadCode,
		formConvolutions,
		forwardViews,
		foldConstants[T],
		simplify,
		forwardViews,
		mergeCommon,
		removeDeadCode,
		transposeProducts,
		forwardViews,
		removeDeadCode,
	} {
		pass(c)
	}
}

// rewrite visits each value in order. The visitor may change the value and emit
// others before it. Operands reach the visitor with plain copies skipped, so one
// rewrite can build on the last.
func (c *code) rewrite(visit func(v *value)) {
	values := c.values
	c.values = make([]*value, 0, len(values))
	for _, v := range values {
		for i, w := range v.args {
			for w.base.op == opCopy && w.base.args[0].dense() {
				source := w.base.args[0]
				w.base, w.offset = source.base, w.offset+source.offset
			}
			v.args[i] = w
		}
		visit(v)
		c.emit(v)
	}
}
