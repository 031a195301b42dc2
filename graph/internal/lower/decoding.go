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
	"github.com/basinopt/basin/internal/kernel"
)

// Instruction adds a node that is one instruction, whose result is a float32 matrix. It has no derivative.
func Instruction(op ir.Op, cache *kernel.KVCache, rows, columns int, operands ...*gorgonia.Node) (n *gorgonia.Node, err error) {
	defer Recovered(&err, "cannot add "+op.String())
	var types []hm.Type
	for _, operand := range operands {
		types = append(types, operand.Type())
	}
	types = append(types, gorgonia.TensorType{Dims: 2, Of: tensor.Float32})
	return gorgonia.ApplyOp(&instructionOp{op, cache, types, rows, columns}, operands...)
}

type instructionOp struct {
	op            ir.Op
	cache         *kernel.KVCache
	types         []hm.Type // of the operands and the result
	rows, columns int
}

func (op *instructionOp) Arity() int        { return len(op.types) - 1 }
func (*instructionOp) ReturnsPtr() bool     { return false }
func (*instructionOp) CallsExtern() bool    { return false }
func (*instructionOp) OverwritesInput() int { return -1 }
func (op *instructionOp) String() string    { return op.op.String() }

func (op *instructionOp) Type() hm.Type { return hm.NewFnType(slices.Clone(op.types)...) }

func (op *instructionOp) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return tensor.Shape{op.rows, op.columns}, nil
}

func (op *instructionOp) WriteHash(h hash.Hash) { _, _ = fmt.Fprintf(h, "%v %p", op.op, op.cache) }

func (op *instructionOp) Hashcode() uint32 {
	h := fnv.New32a()
	op.WriteHash(h)
	return h.Sum32()
}

func (op *instructionOp) Do(...gorgonia.Value) (gorgonia.Value, error) {
	return nil, errors.New(op.String() + " runs only on the machines of basin's package graph")
}
