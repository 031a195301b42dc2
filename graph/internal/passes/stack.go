package passes

import (
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
)

// Stack rewrites optimised code so that it evaluates a group of weight vectors, which follow one another in the first
// weight's slot. Each one's losses go to their slot, and nothing else is stored. The code must be Stackable.
//
// Every element is still found by the same arithmetic in the same order, so its bits do not depend on the group.
func (p Pipeline) Stack(c *ir.Code, weights []*ir.Slot, losses *ir.Slot, group int) error {
	return p.run(c,
		pass{"read packed matrices", readPacked},
		pass{"stack probes", func(c *ir.Code, t Target) {
			s := stacker{c, t, group, map[*ir.Value]stack{}}
			s.run(weights, losses)
		}},
		pass{"remove dead code", removeDeadCode},
	)
}

// Stackable reports whether Stack can take the code: a boxed value or a KV cache holds only one probe's.
func Stackable(c *ir.Code) bool {
	tuned := reachedByWeights(c)
	return !slices.ContainsFunc(c.Values, func(v *ir.Value) bool { return (v.Boxed() || v.Cache != nil) && tuned[v] })
}

func reachedByWeights(c *ir.Code) map[*ir.Value]bool {
	reached := make(map[*ir.Value]bool, len(c.Values))
	for _, v := range c.Values {
		reached[v] = v.Slot != nil && v.Slot.Tuned || slices.ContainsFunc(v.Args, func(w ir.View) bool { return reached[w.Base] })
	}
	return reached
}

// A stacker gives each value that a weight reaches a first axis for the probes. The others stay, and are shared.
type stacker struct {
	*ir.Code
	Target
	group  int
	stacks map[*ir.Value]stack
}

// A stack says where the elements of a value are: probe k's from offset + k·pitch on.
type stack struct {
	base          *ir.Value
	offset, pitch int
}

func (s *stacker) run(weights []*ir.Slot, losses *ir.Slot) {
	values := s.Values
	s.Values = nil
	s.stackWeights(values, weights)
	for _, v := range values {
		switch size := v.Size(); {
		case v.Op == ir.OpStore && v.Slot == losses:
			s.Emit(s.eachElement(v))
		case v.Op == ir.OpStore || s.varies(ir.View{Base: v}):
		case slices.ContainsFunc(v.Args, s.varies):
			s.stacks[v] = stack{s.instruction(v), 0, size}
		default:
			s.Emit(v)
		}
	}
}

// stackWeights replaces the weights by one input, with a row for each probe.
func (s *stacker) stackWeights(values []*ir.Value, weights []*ir.Slot) {
	inputs, dim := map[*ir.Slot]*ir.Value{}, 0
	for _, v := range values {
		inputs[v.Slot] = v
	}
	for _, slot := range weights {
		dim += inputs[slot].Size()
	}
	all, at := s.Emit(&ir.Value{Op: ir.OpInput, Shape: []int{s.group, dim}, Slot: weights[0]}), 0
	all.Slot.Name, all.Slot.Tuned = "probes", true
	for _, slot := range weights {
		s.stacks[inputs[slot]] = stack{all, at, dim}
		at += inputs[slot].Size()
	}
}

func (s *stacker) varies(w ir.View) bool { return s.stacks[w.Base].base != nil }

// probe returns what an operand reads for one probe.
func (s *stacker) probe(w ir.View, k int) ir.View {
	if at := s.stacks[w.Base]; at.base != nil {
		w.Base, w.Offset = at.base, w.Offset+at.offset+k*at.pitch
	}
	return w
}

// stacked returns what it reads for all of them, with a new first axis.
func (s *stacker) stacked(w ir.View) ir.View {
	return s.probe(w, 0).Insert(0, s.group, s.stacks[w.Base].pitch)
}

// merged returns that with the probes merged into the operand's first axis, if strides can express it.
func (s *stacker) merged(w ir.View) (_ ir.View, ok bool) {
	pitch, extent := s.stacks[w.Base].pitch, w.Shape[0]
	w = s.probe(w, 0)
	if extent == 1 {
		w = w.WithStride(0, pitch)
	}
	w.Shape = s.times(w.Shape)
	return w, w.Strides[0]*extent == pitch
}

// times returns a shape with a first axis that is as long as all the probes'.
func (s *stacker) times(shape []int) []int {
	return slices.Concat([]int{s.group * shape[0]}, shape[1:])
}

// mergedFor is merged, by way of a copy where v's kernel needs one.
func (s *stacker) mergedFor(v *ir.Value, w ir.View) ir.View {
	if all, ok := s.merged(w); ok && s.Accepts(v, all) {
		return all
	}
	return s.Copy(s.stacked(w)).As(s.times(w.Shape)...)
}

// instruction emits v's work for all the probes, and returns the value that has one probe's result after another.
func (s *stacker) instruction(v *ir.Value) *ir.Value {
	if keepsPlaces(v) {
		return s.Emit(s.eachElement(v))
	}
	switch v.Op {
	case ir.OpAssemble:
		return s.assemble(v)
	case ir.OpProduct:
		return s.product(v)
	case ir.OpPackedProduct, ir.OpPackedTransposed:
		rows := s.mergedRows(v, v.Args[0])
		v.Args, v.Shape = []ir.View{rows}, []int{1, rows.Shape[1], v.Shape[2]}
		return s.Emit(v)
	case ir.OpSum, ir.OpMax, ir.OpSparsemax, ir.OpCall:
		return s.longerBatch(v)
	case ir.OpGather:
		if s.merges(v) {
			return s.longerBatch(v)
		}
	}
	return s.repeat(v)
}

func (s *stacker) eachElement(v *ir.Value) *ir.Value {
	v.Args = slices.Clone(v.Args)
	for i, w := range v.Args {
		if w = s.stacked(w); !s.Accepts(v, w) {
			w = s.Copy(w).Whole()
		}
		v.Args[i], v.Shape = w, w.Shape
	}
	return v
}

func (s *stacker) assemble(v *ir.Value) *ir.Value {
	size := v.Size()
	v.Args, v.Places, v.Shape = slices.Clone(v.Args), slices.Clone(v.Places), []int{s.group, size}
	source, covered := s.stacked(v.Args[0]).Base, 0
	for i, w := range v.Args {
		v.Args[i], v.Places[i] = s.stacked(w), v.Places[i].Insert(0, s.group, size)
		if place := v.Places[i]; ir.SameElements(v.Args[i], ir.View{Base: source, Offset: place.Offset, Shape: place.Shape, Strides: place.Strides}) {
			covered += place.Size()
		}
	}
	if covered == v.Size() && covered == source.Size() { // as when all the weights are joined in their order
		return source
	}
	return s.Emit(v)
}

// merges reports whether the probes can join the first axis of each of v's operands as it lies.
func (s *stacker) merges(v *ir.Value) bool {
	return !slices.ContainsFunc(v.Args, func(w ir.View) bool {
		_, ok := s.merged(w)
		return !ok
	})
}

// longerBatch stacks an instruction whose work is independent along the first axis of its result and of each operand.
func (s *stacker) longerBatch(v *ir.Value) *ir.Value {
	v.Args, v.Shape = slices.Clone(v.Args), s.times(v.Shape)
	for i, w := range v.Args {
		v.Args[i] = s.mergedFor(v, w)
	}
	return s.Emit(v)
}

// repeat emits v as it is for each probe, which suits any op.
func (s *stacker) repeat(v *ir.Value) *ir.Value {
	all := &ir.Value{Op: ir.OpAssemble, Shape: []int{s.group, v.Size()}}
	for k := range s.group {
		twin := *v
		twin.Args = make([]ir.View, len(v.Args))
		for i, w := range v.Args {
			twin.Args[i] = s.probe(w, k)
		}
		all.Args, all.Places = append(all.Args, s.Emit(&twin).As(1, v.Size())), append(all.Places, all.Whole().Slice(0, k, 1, 1))
	}
	return s.Emit(all)
}

// mergedRows returns the probes' matrices, each a batch of one, as one tall matrix.
func (s *stacker) mergedRows(v *ir.Value, w ir.View) ir.View {
	matrix := w.Permute(1, 2)
	if all, ok := s.merged(matrix); ok && s.Accepts(v, all.Insert(0, 1, 0)) {
		return all.Insert(0, 1, 0)
	}
	return s.Copy(s.stacked(matrix)).As(1, s.group*w.Shape[1], w.Shape[2])
}

func (s *stacker) product(v *ir.Value) *ir.Value {
	a, b := v.Args[0], v.Args[1]
	switch sharedOperand(v, s.varies) {
	case 1:
		return s.Product(s.mergedRows(v, a), b)
	case 0:
		transposed := s.Product(s.mergedRows(v, b.Permute(0, 2, 1)), a.Permute(0, 2, 1))
		return s.Copy(transposed.As(s.group, b.Shape[2], a.Shape[1]).Permute(0, 2, 1))
	}
	if s.merges(v) || ofMatrices(v) {
		return s.longerBatch(v)
	}
	return s.repeat(v)
}

// ofMatrices reports whether a product's result is no vector. For a vector, the order of the sums follows the layout.
func ofMatrices(v *ir.Value) bool { return v.Args[0].Shape[1] > 1 && v.Args[1].Shape[2] > 1 }

// sharedOperand returns the operand of a product that should meet all the probes at once, or −1.
func sharedOperand(v *ir.Value, varies func(ir.View) bool) int {
	switch a, b := v.Args[0], v.Args[1]; {
	case a.Shape[0] > 1 || !ofMatrices(v) || a.Shape[2] == 1:
	case !varies(b):
		return 1
	case !varies(a) && a.Size() > 8*(b.Size()+v.Size()): // which pays for two transpositions
		return 0
	}
	return -1
}
