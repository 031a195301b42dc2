package compiler

import "slices"

// removeDeadCode keeps what the stores need, in the first phase that needs it,
// and records each value's number and users.
func removeDeadCode(c *code) {
	for _, v := range c.values {
		v.users = v.users[:0]
	}
	dead := func(v *value) bool { return len(v.users) == 0 && (v.slot == nil || v.op == opInput) }
	for _, v := range slices.Backward(c.values) {
		if dead(v) {
			continue
		}
		for _, w := range v.args {
			if len(w.base.users) == 0 || v.phase < w.base.phase {
				w.base.phase = v.phase
			}
			w.base.users = append(w.base.users, v)
		}
	}
	c.values = slices.DeleteFunc(c.values, dead)
	slices.SortStableFunc(c.values, func(a, b *value) int { return int(a.phase - b.phase) })
	for i, v := range c.values {
		v.id = i
	}
}
