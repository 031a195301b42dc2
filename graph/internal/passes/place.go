package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// placeOutputs has instructions write straight to the slot they would be stored
// in. The caller may overwrite a slot, so nothing there may serve a later phase.
func placeOutputs(c *ir.Code, _ Target) {
	c.Values = slices.DeleteFunc(c.Values, func(store *ir.Value) bool {
		if store.Op != ir.OpStore {
			return false
		}
		v := store.Args[0].Base
		if !store.Args[0].Entire() || v.Slot != nil || v.Op == ir.OpConst || v.Boxed() || v.Phase != store.Phase || outlivesPhase(v) {
			return false
		}
		writesRows := v.Op == ir.OpConvSamples || v.Op == ir.OpProduct
		if store.Slot.Pitch != 0 && (!writesRows || v.Shape[0] != store.Shape[0] || len(v.Users) > 1) {
			return false
		}
		v.Slot = store.Slot
		v.Users = slices.DeleteFunc(v.Users, func(user *ir.Value) bool { return user == store })
		return true
	})
}

func outlivesPhase(v *ir.Value) bool {
	return slices.ContainsFunc(v.Users, func(user *ir.Value) bool { return user.Phase > v.Phase })
}
