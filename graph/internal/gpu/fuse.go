package gpu

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
)

// A group is on its way to being a chain, which is one kernel, or else is an instruction that stands alone.
//
// Its work is a matrix of rows×width. A member has an element for each entry or for each row, and is computed by the
// threads of that row. Or it is inlined: it is never stored, and is computed at whatever index a reader needs.
type group struct {
	members     []*ir.Value
	fused       bool
	rows, width int // the width is 1 until some member tells rows from entries
	reductions  int
	position    int // of its last member in the code
	barriers    int // the instructions after it that stand alone
}

const (
	// These bound a kernel's code, in which each reduction computes its operand anew.
	maxMembers     = 48
	maxReductions  = 6
	maxEvaluations = 4 // of an inlined member
	// maxDelay is how many instructions that stand alone a member may be moved past, which keeps its operands alive.
	maxDelay = 8
)

type fuser struct {
	groups      map[*ir.Value]*group
	evaluations map[*ir.Value]int // of the inlined members
}

// Fuse goes backwards through the code, and has each instruction join the group of its first reader if it can.
func (target[T]) Fuse(c *ir.Code) {
	f := fuser{map[*ir.Value]*group{}, map[*ir.Value]int{}}
	var order []*group
	barriers := 0
	for position, v := range slices.Backward(c.Values) {
		g := f.firstReader(v)
		if g == nil || !g.fused || !fusible(v) || len(g.members) == maxMembers || barriers > g.barriers+maxDelay || !f.align(v, g) && !f.inline(v, g) {
			g = &group{fused: fusible(v), rows: v.Size(), width: 1, position: position, barriers: barriers}
			if reduces(v) {
				g.width, g.reductions = v.Args[0].Shape[1], 1
			}
			order = append(order, g)
		}
		if computed(v) && !g.fused {
			barriers++
		}
		f.groups[v], g.members = g, slices.Insert(g.members, 0, v)
	}
	for _, g := range order {
		f.attend(g, device.SizeOf[T]())
	}
	c.Values = c.Values[:0]
	for _, g := range slices.Backward(order) {
		if c.Values = append(c.Values, g.members...); g.fused && len(g.members) > 0 {
			chain := &ir.Chain{Values: g.members, Rows: g.rows}
			for _, v := range g.members {
				v.Chain, v.Scratch = chain, !f.stored(v)
			}
		}
	}
}

// fusible reports whether v can be in a chain.
func fusible(v *ir.Value) bool {
	switch v.Op {
	case ir.OpUnary, ir.OpBinary, ir.OpCopy, ir.OpLarger, ir.OpSmaller:
		return true
	case ir.OpStore:
		return !v.Args[0].Base.Boxed()
	case ir.OpSum, ir.OpMax:
		shape := v.Args[0].Shape
		return shape[1] == 1 || shape[2] == 1 && busy(shape[0], shape[1])
	}
	return false
}

func reduces(v *ir.Value) bool {
	return (v.Op == ir.OpSum || v.Op == ir.OpMax) && v.Args[0].Shape[1] > 1
}

// busy reports whether it pays to give each row to at most one block.
func busy(rows, width int) bool { return width <= 1<<13 || rows >= 8 && width <= 1<<18 || rows >= 128 }

// firstReader returns the first group of v's phase that reads it, or nil.
func (f *fuser) firstReader(v *ir.Value) (first *group) {
	for _, user := range v.Users {
		if g := f.groups[user]; user.Phase == v.Phase && (first == nil || g.position < first.position) {
			first = g
		}
	}
	return first
}

// stored reports whether something outside its group needs v.
func (f *fuser) stored(v *ir.Value) bool { return f.neededOutside(v, f.groups[v]) }

func (f *fuser) neededOutside(v *ir.Value, g *group) bool {
	return v.Slot != nil || slices.ContainsFunc(v.Users, func(user *ir.Value) bool { return f.groups[user] != g })
}

// readings visits each view of v that a member of g reads.
func readings(v *ir.Value, g *group) func(yield func(*ir.Value, ir.View) bool) {
	return func(yield func(*ir.Value, ir.View) bool) {
		for _, user := range g.members {
			for _, w := range user.Args {
				if w.Base == v && !yield(user, w) {
					return
				}
			}
		}
	}
}

// align reports whether each row of g reads only its own row of v. If so, it gives g the shape that this takes.
func (f *fuser) align(v *ir.Value, g *group) bool {
	rows, width := g.rows, g.width
	if width == 1 && (reduces(v) || v.Size() < rows) {
		if rows, width = v.Size(), g.rows/v.Size(); reduces(v) {
			width = v.Args[0].Shape[1]
		}
		if g.rows != rows && g.rows != rows*width || !busy(rows, width) {
			return false
		}
	}
	if v.Size() != rows && v.Size() != rows*width ||
		reduces(v) && (v.Size() != rows || v.Args[0].Shape[1] != width || g.reductions == maxReductions) {
		return false
	}
	repeated := ir.View{Base: v, Shape: []int{rows, width}, Strides: []int{1, 0}}
	for user, w := range readings(v, g) {
		if f.evaluations[user] > 0 || !w.Entire() && (v.Size() != rows || !ir.SameElements(w, repeated)) {
			return false
		}
	}
	if g.rows, g.width = rows, width; reduces(v) {
		g.reductions++
	}
	return true
}

// inline reports whether g can compute v's elements where it reads them, at little more than the cost of doing so once.
func (f *fuser) inline(v *ir.Value, g *group) bool {
	if reduces(v) || f.neededOutside(v, g) {
		return false
	}
	evaluations := 0
	for user, w := range readings(v, g) {
		if evaluations += max(1, f.evaluations[user]); w.Size() > v.Size() && v.Op != ir.OpCopy || evaluations > maxEvaluations {
			return false
		}
	}
	f.evaluations[v] = evaluations
	return true
}
