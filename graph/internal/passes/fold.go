package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// foldConstants runs now what reads constants alone. A constant that repeats one
// number stays one number.
func foldConstants(c *ir.Code, t Target) {
	c.Rewrite(func(v *ir.Value) {
		if !v.Op.Foldable() || slices.ContainsFunc(v.Args, varies) {
			return
		}
		folded, repeats := *v, v.Elementwise()
		folded.Args = make([]ir.View, len(v.Args))
		for i, w := range v.Args {
			var ok bool
			if folded.Args[i], ok = constantUnder(w); !ok {
				return
			}
			repeats = repeats && folded.Args[i].Uniform()
		}
		for i, w := range folded.Args {
			if repeats {
				folded.Shape, w.Shape, w.Strides = nil, nil, nil
			}
			dense := &ir.Value{Op: ir.OpConst, Shape: w.Shape, Data: make([]float64, w.Size())}
			for j := range dense.Data {
				dense.Data[j] = w.Base.Data[w.Locate(j)]
			}
			folded.Args[i] = dense.Whole()
		}
		v.Become(c.Emit(&ir.Value{Op: ir.OpConst, Shape: folded.Shape, Data: t.Evaluate(&folded)}).Spread(v.Shape))
	})
}

// varies reports whether w is, through any copies, a view of something other than a constant.
func varies(w ir.View) bool {
	for w.Base.Op == ir.OpCopy {
		w = w.Base.Args[0]
	}
	return w.Base.Op != ir.OpConst
}

// constantUnder returns w as a view of a constant, if it is one.
func constantUnder(w ir.View) (_ ir.View, ok bool) {
	if varies(w) {
		return w, false
	}
	for w.Base.Op == ir.OpCopy {
		if w, ok = w.Through(w.Base.Args[0]); !ok {
			return w, false
		}
	}
	return w, true
}
