package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// removeDeadCode keeps what the stores need, in the first phase that needs it,
// and records each value's number and users.
func removeDeadCode(c *ir.Code, _ Target) {
	number(c)
	uses, total := make([]int, len(c.Values)), 0
	dead := func(v *ir.Value) bool { return uses[v.ID] == 0 && (v.Slot == nil || v.Op == ir.OpInput) }
	for _, v := range slices.Backward(c.Values) {
		if v.Users = nil; dead(v) {
			continue
		}
		for _, w := range v.Args {
			if uses[w.Base.ID] == 0 || v.Phase < w.Base.Phase {
				w.Base.Phase = v.Phase
			}
			uses[w.Base.ID]++
		}
		total += len(v.Args)
	}
	c.Values = slices.DeleteFunc(c.Values, dead)

	lists := make([]*ir.Value, total)
	for _, v := range c.Values {
		v.Users, lists = lists[:0:uses[v.ID]], lists[uses[v.ID]:]
	}
	for _, v := range slices.Backward(c.Values) {
		for _, w := range v.Args {
			w.Base.Users = append(w.Base.Users, v)
		}
	}
	sortByPhase(c)
	number(c)
}

// sortByPhase keeps the order within each phase.
func sortByPhase(c *ir.Code) {
	if !slices.IsSortedFunc(c.Values, func(a, b *ir.Value) int { return int(a.Phase - b.Phase) }) {
		sortBy(c, int(ir.Backward-ir.Setup)+1, func(v *ir.Value) int { return int(v.Phase - ir.Setup) })
	}
}
