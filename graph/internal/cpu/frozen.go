package cpu

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// packed binds an instruction that reads a frozen matrix. Only a float32 program has one.
func packed(p *executable[float32], v *ir.Value) func() {
	dst := p.dense(v.Whole())
	rows, columns := v.Frozen.Shape()
	if v.Op == ir.OpUnpack {
		return func() { v.Frozen.Read(dst(), 0, rows) }
	}
	a, x := v.Args[0], p.operand(v.Args[0])
	if v.Op == ir.OpPackedRows {
		return p.fallible(func() error {
			for i := range a.Shape[1] {
				row := x.data()[i*a.Strides[1]]
				if !inside(row, rows) {
					return outside(row, rows)
				}
				v.Frozen.Read(dst()[i*columns:], int(row), 1)
			}
			return nil
		})
	}
	plan := kernel.NewPackedProduct[float32]
	if v.Op == ir.OpPackedTransposed {
		plan = kernel.NewTransposedProduct[float32]
	}
	product := plan(a.Shape[1], matrixStrides(a), v.Frozen.Packed, p.pool)
	return func() { product.Run(dst(), x.data()) }
}
