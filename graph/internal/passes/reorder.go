package passes

import (
	"cmp"
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// reorderOnWrite turns a copy that reads a permutation of a value into one that reads
// it in order and writes the permutation. The copy can then share tiles with the
// value's own instruction, so attention heads go to their places as they are computed.
func reorderOnWrite(c *ir.Code, t Target) {
	if fusesItself(t) {
		return
	}
	for _, v := range c.Values {
		if v.Op != ir.OpCopy || v.Size() <= t.Tile() {
			continue
		}
		from := v.Args[0]
		if len(from.Base.Users) != 1 || !light(from.Base) {
			continue
		}
		axes := make([]int, len(from.Shape))
		for i := range axes {
			axes[i] = i
		}
		slices.SortStableFunc(axes, func(a, b int) int { return cmp.Compare(from.Strides[b], from.Strides[a]) })
		if inOrder := from.Permute(axes...); inOrder.Entire() && !from.Dense() {
			v.Op, v.Args, v.Places = ir.OpAssemble, []ir.View{inOrder}, []ir.View{v.As(from.Shape...).Permute(axes...)}
		}
	}
}
