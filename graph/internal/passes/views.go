package passes

import "github.com/basinopt/basin/graph/internal/ir"

// forwardViews has instructions read broadcasts, transposes and slices in place,
// wherever their kernels can follow the strides.
func forwardViews(c *ir.Code, t Target) {
	c.Rewrite(func(v *ir.Value) {
		for i, w := range v.Args {
			for w.Base.Op == ir.OpCopy {
				var ok bool
				if w, ok = w.Through(w.Base.Args[0]); !ok {
					break
				}
				if t.Accepts(v, w) {
					v.Args[i] = w
				}
			}
		}
	})
}

// transposeProducts computes (AB)ᵀ as BᵀAᵀ, which saves the copy.
func transposeProducts(c *ir.Code, _ Target) {
	c.Rewrite(func(v *ir.Value) {
		if v.Op != ir.OpCopy && v.Op != ir.OpStore {
			return
		}
		w := v.Args[0]
		p := w.Base
		if p.Op != ir.OpProduct || len(p.Users) != 1 || w.Dense() || !ir.SameElements(w, p.Whole().Permute(0, 2, 1)) {
			return
		}
		v.Args[0] = c.Product(p.Args[1].Permute(0, 2, 1), p.Args[0].Permute(0, 2, 1)).As(w.Shape...)
	})
}
