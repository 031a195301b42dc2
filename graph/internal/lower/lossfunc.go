package lower

import (
	"errors"
	"fmt"
	"hash"
	"hash/fnv"
	"slices"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// A Func is a user's Go function from a flat vector of weights to losses.
type Func struct {
	Do    any // a func(losses, w []T, seed uint64) error
	Group int // the most vectors that it takes in a call; 0 if it takes one, and calls may run at once
}

// A funcOp applies a Func to its operands.
type funcOp struct {
	Func
	weights gorgonia.Nodes
	samples int
}

// LossFunc adds a node that applies f to the weights. One listed twice counts once.
func LossFunc[T kernel.Float](weights gorgonia.Nodes, samples, group int, f func(losses, w []T, seed uint64) error) (_ *gorgonia.Node, err error) {
	defer Recovered(&err, "cannot add the loss function")
	if samples < 1 {
		return nil, fmt.Errorf("a loss function needs at least one sample, not %d", samples)
	}
	if len(weights) == 0 || slices.Contains(weights, nil) {
		return nil, errors.New("a loss function needs at least one weight, and none that is nil")
	}
	op, seen := &funcOp{Func: Func{f, group}, samples: samples}, set{}
	for _, w := range weights {
		switch {
		case w.Graph() != weights[0].Graph():
			return nil, fmt.Errorf("weights %q and %q are in different graphs", weights[0].Name(), w.Name())
		case w.Dtype() != dense.Dtype[T]():
			return nil, fmt.Errorf("weight %q is %v, but the loss function takes %v", w.Name(), w.Dtype(), dense.Dtype[T]())
		case !seen[w]:
			seen[w], op.weights = true, append(op.weights, w)
		}
	}
	return gorgonia.ApplyOp(op, slices.Clone(op.weights)...)
}

func (op *funcOp) Arity() int        { return len(op.weights) }
func (*funcOp) ReturnsPtr() bool     { return false }
func (*funcOp) CallsExtern() bool    { return false }
func (*funcOp) OverwritesInput() int { return -1 }
func (*funcOp) String() string       { return "LossFunc" }
func (*funcOp) DiffWRT(n int) []bool { return slices.Repeat([]bool{true}, n) }

func (op *funcOp) Type() hm.Type {
	var types []hm.Type
	for _, w := range op.weights {
		types = append(types, w.Type())
	}
	return hm.NewFnType(append(types, gorgonia.TensorType{Dims: 1, Of: op.weights[0].Dtype()})...)
}

func (op *funcOp) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return tensor.Shape{op.samples}, nil
}

// WriteHash takes the op's address, or Gorgonia would merge two functions of the same weights.
func (op *funcOp) WriteHash(h hash.Hash) { _, _ = fmt.Fprintf(h, "LossFunc %p", op) }

func (op *funcOp) Hashcode() uint32 {
	h := fnv.New32a()
	op.WriteHash(h)
	return h.Sum32()
}

func (*funcOp) Do(...gorgonia.Value) (gorgonia.Value, error) {
	return nil, errors.New("a node of graph.LossFunc runs only on the machines of basin's package graph; use graph.NewTapeMachine")
}

func (*funcOp) SymDiff(gorgonia.Nodes, *gorgonia.Node, *gorgonia.Node) (gorgonia.Nodes, error) {
	return nil, errors.New("a Go function gives only values")
}

// CallsFunc reports whether a node's value depends on a Func.
func CallsFunc(n *gorgonia.Node) bool { return slices.ContainsFunc(ancestry(n), isFuncOp) }

func isFuncOp(n *gorgonia.Node) bool {
	_, ok := n.Op().(*funcOp)
	return ok
}

// lowerFunc lowers the call as one from a matrix with a row for each vector to a row of losses for each.
func (b *builder) lowerFunc(op *funcOp, n node) *ir.Value {
	if b.foreign(n.Node) != nil {
		panic(fmt.Sprintf("a loss function of %v is in a graph of %v", n.Dtype(), b.dtype))
	}
	flat, dim := &ir.Value{Op: ir.OpAssemble}, 0
	for _, w := range n.args {
		part := w.Base.As(w.Size())
		flat.Args, flat.Places = append(flat.Args, part), append(flat.Places, ir.View{Offset: dim, Shape: part.Shape, Strides: part.Strides})
		dim += w.Size()
	}
	flat.Shape = []int{1, dim}
	v := b.call(Call{Func: &op.Func, Internal: true}, &ir.Value{Label: op.String(), Shape: []int{1, op.samples}, Args: []ir.View{b.Emit(flat).Whole()}})
	b.called[v] = n
	return v
}
