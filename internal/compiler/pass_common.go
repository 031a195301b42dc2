package compiler

import (
	"encoding/binary"
	"math"
)

// mergeCommon computes each distinct expression once.
func mergeCommon(c *code) {
	type expression struct {
		op       opcode
		params   params
		operands string
	}
	first := map[expression]*value{}
	var key []byte
	number := func(ints ...int) {
		key = binary.AppendVarint(key, int64(len(ints)))
		for _, n := range ints {
			key = binary.AppendVarint(key, int64(n))
		}
	}
	c.rewrite(func(v *value) {
		v.id, key = len(c.values), key[:0]
		if v.slot != nil || v.op == opCall || v.boxed() || len(v.data) > 1 {
			return
		}
		number(v.size())
		for _, x := range v.data {
			key = binary.LittleEndian.AppendUint64(key, math.Float64bits(x))
		}
		for _, w := range v.args {
			number(w.base.id, w.offset)
			number(w.shape...)
			number(w.strides...)
		}
		for _, w := range v.places {
			number(w.offset)
			number(w.strides...)
		}
		e := expression{v.op, v.params, string(key)}
		if twin := first[e]; twin != nil {
			v.become(twin.as(v.shape...))
		} else {
			first[e] = v
		}
	})
}
