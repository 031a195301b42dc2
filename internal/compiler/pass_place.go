package compiler

import "slices"

// placeOutputs has instructions write straight to the slot they would be stored
// in. The caller may overwrite a slot, so nothing there may serve a later phase.
func placeOutputs(c *code) {
	c.values = slices.DeleteFunc(c.values, func(store *value) bool {
		if store.op != opStore {
			return false
		}
		v := store.args[0].base
		if !store.args[0].entire() || v.slot != nil || v.op == opConst || v.boxed() || v.phase != store.phase || v.outlivesPhase() {
			return false
		}
		writesRows := v.op == opConvSamples || v.op == opProduct
		if store.slot.pitch != 0 && (!writesRows || v.shape[0] != store.shape[0] || len(v.users) > 1) {
			return false
		}
		v.slot = store.slot
		v.users = slices.DeleteFunc(v.users, func(user *value) bool { return user == store })
		return true
	})
}

func (v *value) outlivesPhase() bool {
	return slices.ContainsFunc(v.users, func(user *value) bool { return user.phase > v.phase })
}
