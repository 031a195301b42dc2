package passes

import (
	"encoding/binary"
	"math"

	"github.com/basinopt/basin/graph/internal/ir"
)

// mergeCommon computes each distinct expression once.
func mergeCommon(c *ir.Code, _ Target) {
	type expression struct {
		op       ir.Op
		params   ir.Params
		operands string
	}
	first := map[expression]*ir.Value{}
	var key []byte
	number := func(ints ...int) {
		key = binary.AppendVarint(key, int64(len(ints)))
		for _, n := range ints {
			key = binary.AppendVarint(key, int64(n))
		}
	}
	c.Rewrite(func(v *ir.Value) {
		v.ID, key = len(c.Values), key[:0]
		if v.Slot != nil || v.Op == ir.OpCall || v.Boxed() || len(v.Data) > 1 {
			return
		}
		number(v.Size())
		for _, x := range v.Data {
			key = binary.LittleEndian.AppendUint64(key, math.Float64bits(x))
		}
		for _, w := range v.Args {
			number(w.Base.ID, w.Offset)
			number(w.Shape...)
			number(w.Strides...)
		}
		for _, w := range v.Places {
			number(w.Offset)
			number(w.Strides...)
		}
		e := expression{v.Op, v.Params, string(key)}
		if twin := first[e]; twin != nil {
			v.Become(twin.As(v.Shape...))
		} else {
			first[e] = v
		}
	})
}
