package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// A reading is a value in a stage that reads it.
type reading struct {
	value *ir.Value
	stage int
}

// recompute computes a cheap value again in a later stage that reads its operands
// anyway. That costs less than a trip through memory, and a backward pass then keeps
// few of an activation function's intermediate values.
func (s *stages) recompute(c *ir.Code) {
	atHand := map[reading]*ir.Value{} // the value itself, or its twin in that stage
	for _, v := range c.Values {
		for _, w := range v.Args {
			if w.Base.Size() > s.tile {
				atHand[reading{w.Base, s.of[v.ID]}] = w.Base
			}
		}
	}
	values := c.Values
	c.Values = make([]*ir.Value, 0, len(values))
	for _, v := range values {
		c.Emit(v)
		if v.Size() <= s.tile || v.Slot != nil || !cheap(v) {
			continue
		}
		keptUntil := s.of[v.ID]
		for _, user := range v.Users {
			if !s.offers(atHand, v, s.of[user.ID]) || s.heavy[user.ID] {
				keptUntil = max(keptUntil, s.of[user.ID])
			}
		}
		v.Users = slices.DeleteFunc(v.Users, func(user *ir.Value) bool {
			stage := s.of[user.ID]
			if stage <= keptUntil {
				return false
			}
			if atHand[reading{v, stage}] == v {
				atHand[reading{v, stage}] = c.Emit(s.twin(atHand, v, user))
			}
			redirect(user, v, atHand[reading{v, stage}])
			return true
		})
	}
}

// offers reports whether a stage has all that v needs, but for small operands such as a bias.
func (s *stages) offers(atHand map[reading]*ir.Value, v *ir.Value, stage int) bool {
	return !slices.ContainsFunc(v.Args, func(w ir.View) bool {
		result := computed(w.Base) && w.Base.Slot != nil // the caller may have overwritten it
		return result || w.Base.Size() > max(s.tile, v.Size()/8) && atHand[reading{w.Base, stage}] == nil
	})
}

// twin returns a copy of v for the stage of a user.
func (s *stages) twin(atHand map[reading]*ir.Value, v, user *ir.Value) *ir.Value {
	twin := &ir.Value{Op: v.Op, Shape: v.Shape, Args: slices.Clone(v.Args), Params: v.Params, Phase: user.Phase, ID: len(s.of)}
	s.of, s.heavy = append(s.of, s.of[user.ID]), append(s.heavy, false)
	for i, w := range twin.Args {
		if x := atHand[reading{w.Base, s.of[user.ID]}]; x != nil {
			twin.Args[i].Base = x
		}
		twin.Args[i].Base.Users = append(twin.Args[i].Base.Users, twin)
	}
	return twin
}

func redirect(user, from, to *ir.Value) {
	for i, w := range user.Args {
		if w.Base == from {
			user.Args[i].Base, to.Users = to, append(to.Users, user)
		}
	}
}

// cheap reports whether v costs about as much as reading it from the cache.
func cheap(v *ir.Value) bool {
	switch v.Op {
	case ir.OpBinary:
		return v.Binary != kernel.Pow
	case ir.OpUnary:
		return slices.Contains([]kernel.Unary{kernel.Neg, kernel.Abs, kernel.Sign, kernel.Square, kernel.Cube}, v.Unary)
	}
	return false
}
