package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// separateSetup moves what no tuned weight touches to a phase of its own, which a
// solver's probes share.
func separateSetup(c *ir.Code, _ Target) {
	if !slices.ContainsFunc(c.Slots, func(s *ir.Slot) bool { return s.Tuned }) {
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
	// A mere copy is not worth the memory that keeping it would take.
	for _, v := range slices.Backward(c.Values) {
		if v.Phase == ir.Setup && (!computed(v) || v.Op == ir.OpCopy || v.Op == ir.OpUnpack) &&
			!slices.ContainsFunc(v.Users, func(user *ir.Value) bool { return user.Phase == ir.Setup }) {
			v.Phase = ir.Forward
		}
	}
	sortByPhase(c)
}
