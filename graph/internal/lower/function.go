package lower

import (
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
)

// A Function is a node, in evaluation mode, as a function of some inputs.
type Function struct {
	*Unit
	Arguments []*ir.Value // floats, whatever their nodes' types; Inputs leaves them out
	Result    *ir.Slot
	Shape     []int // the result's true one
}

// NewFunction lowers a node. The arguments must be distinct inputs.
func NewFunction(result *gorgonia.Node, arguments gorgonia.Nodes, dtype tensor.Dtype) (*Function, error) {
	b := newBuilder(dtype, true, 0)
	f := &Function{Unit: b.Unit}
	for _, n := range arguments {
		v := b.Input(n.Name(), declared(n))
		f.Arguments, b.lowered[n] = append(f.Arguments, v), v
		if foreign := b.foreign(n); foreign != nil {
			b.lowered[n] = b.box(v, v.Shape, foreign)
			b.unboxed[b.lowered[n]] = v
		}
	}
	v := b.lower(result, b.lowered)
	if err := b.checkGradientsUnder(ancestry(result)); err != nil {
		return nil, err
	}
	f.Result, f.Shape = b.Store("result", v, ir.Forward), b.shape(result)
	return f, nil
}
