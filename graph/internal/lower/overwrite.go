package lower

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// A TapeGuard finds inputs that a tape machine has overwritten. The tape's Reshape
// shares its operand's memory, and an elementwise op after it may work in place;
// that op's node is then left holding the input's memory.
type TapeGuard[T kernel.Float] []alias[T]

type alias[T kernel.Float] struct {
	node, input *gorgonia.Node
	overwritten []T // the input's contents when it was last found overwritten
}

// NewTapeGuard watches the inputs of a loss.
func NewTapeGuard[T kernel.Float](loss *gorgonia.Node) (guard TapeGuard[T]) {
	shares := map[*gorgonia.Node]*gorgonia.Node{} // node → the input whose memory it may hold
	for _, n := range ancestry(loss) {
		if len(operands(n)) == 0 {
			shares[n] = n
		}
		for _, operand := range operands(n) {
			input := shares[operand]
			if input == nil {
				continue
			}
			switch kind := kindOf(n); {
			case kind == "reshapeOp" || kind == "Iop" || kind == "dropoutOp" || kind == "repeatOp" || kind == "concatOp":
				shares[n] = input
			case operand != input && (kind == "elemUnaryOp" || kind == "elemBinOp"):
				guard = append(guard, alias[T]{node: n, input: input})
			}
		}
	}
	return guard
}

// Check returns an error while an input holds what a tape wrote into it.
func (g TapeGuard[T]) Check() error {
	for i := range g {
		s := &g[i]
		result := dense.Memory[T](s.node.Value())
		if len(result) == 0 {
			continue
		}
		input := dense.Memory[T](s.input.Value())
		if len(input) > 0 && &result[0] == &input[0] {
			// Part the node from the input, so that refilling it ends the error.
			s.overwritten = slices.Clone(input)
			if own, err := gorgonia.CloneValue(s.node.Value()); err == nil {
				_ = gorgonia.UnsafeLet(s.node, own) // if it refuses, the error just stays
			}
		}
		if s.overwritten != nil && slices.Equal(s.overwritten, input) {
			return fmt.Errorf("the tape machine has overwritten input %q, as it may after a Reshape; "+
				"drop RunAll, which this solver does not need, or use graph.NewMachine", s.input.Name())
		}
		s.overwritten = nil
	}
	return nil
}
