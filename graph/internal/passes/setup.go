package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// separateSetup moves what no tuned weight touches to a phase of its own, which a
// solver's probes share. Its results, such as Dropout masks, stay in memory, so code that is short of that has none.
func separateSetup(c *ir.Code, _ Target) {
	if c.Recomputes || !slices.ContainsFunc(c.Slots, func(s *ir.Slot) bool { return s.Tuned }) {
		return
	}
	for _, v := range c.Values {
		// A user's op may have a state, and the caller may overwrite what is stored.
		varies := v.Op == ir.OpCall || v.Op == ir.OpStore || v.Slot != nil && v.Slot.Tuned ||
			slices.ContainsFunc(v.Args, func(w ir.View) bool { return w.Base.Phase != ir.Setup })
		if v.Phase == ir.Forward && !varies {
			v.Phase = ir.Setup
		}
	}
	// A mere copy is not worth the memory that keeping it would take, nor is what
	// simple arithmetic spreads from smaller values, such as a mask made from labels.
	spread := map[*ir.Value]bool{}
	for _, v := range c.Values {
		spread[v] = (v.Op == ir.OpBinary || v.Op == ir.OpCopy) &&
			!slices.ContainsFunc(v.Args, func(w ir.View) bool { return w.Base.Size() >= v.Size() && !spread[w.Base] })
	}
	for _, v := range slices.Backward(c.Values) {
		if v.Phase == ir.Setup && (!computed(v) || v.Op == ir.OpCopy || v.Op == ir.OpUnpack || spread[v]) &&
			!slices.ContainsFunc(v.Users, func(user *ir.Value) bool { return user.Phase == ir.Setup }) {
			v.Phase = ir.Forward
		}
	}
	sortByPhase(c)
}
