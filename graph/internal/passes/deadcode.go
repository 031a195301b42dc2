package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// removeDeadCode keeps what the stores need, in the first phase that needs it,
// and records each value's number and users.
func removeDeadCode(c *ir.Code, _ Target) {
	for _, v := range c.Values {
		v.Users = v.Users[:0]
	}
	dead := func(v *ir.Value) bool { return len(v.Users) == 0 && (v.Slot == nil || v.Op == ir.OpInput) }
	for _, v := range slices.Backward(c.Values) {
		if dead(v) {
			continue
		}
		for _, w := range v.Args {
			if len(w.Base.Users) == 0 || v.Phase < w.Base.Phase {
				w.Base.Phase = v.Phase
			}
			w.Base.Users = append(w.Base.Users, v)
		}
	}
	c.Values = slices.DeleteFunc(c.Values, dead)
	slices.SortStableFunc(c.Values, func(a, b *ir.Value) int { return int(a.Phase - b.Phase) })
	for i, v := range c.Values {
		v.ID = i
	}
}
