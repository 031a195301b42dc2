package cpu

import (
	"fmt"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// position checks that x indexes one of n entries.
func position[T kernel.Float](x T, n int) (int, error) {
	if x >= 0 && x < T(n) {
		return int(x), nil
	}
	return 0, fmt.Errorf("index %.0f is outside a table of %d entries", x, n)
}

// gatherer copies the rows that the indices name, and touches no other.
func (p *Program[T]) gatherer(v *ir.Value) func() error {
	table, indices := v.Args[0], v.Args[1]
	dst, from, at := p.Dense(v.Whole()), p.operand(table), p.operand(indices)
	count, width, step := indices.Shape[1], table.Shape[2], table.Strides[2]
	return func() error {
		out, rows, names := dst(), from.data(), at.data()
		for b := range table.Shape[0] {
			for i := range count {
				r, err := position(names[b*indices.Strides[0]+i*indices.Strides[1]], table.Shape[1])
				if err != nil {
					return err
				}
				to, row := out[(b*count+i)*width:][:width], rows[b*table.Strides[0]+r*table.Strides[1]:]
				if step == 1 {
					copy(to, row)
					continue
				}
				for j := range to {
					to[j] = row[j*step]
				}
			}
		}
		return nil
	}
}

// scatterer adds each row to the one of a zeroed table that its index names.
func (p *Program[T]) scatterer(v *ir.Value) func() error {
	indices := v.Args[1]
	dst, from, at := p.Dense(v.Whole()), p.Dense(v.Args[0]), p.operand(indices)
	count, entries, width := indices.Shape[1], v.Shape[1], v.Shape[2]
	return func() error {
		table, rows, names := dst(), from(), at.data()
		clear(table)
		for b := range v.Shape[0] {
			for i := range count {
				r, err := position(names[b*indices.Strides[0]+i*indices.Strides[1]], entries)
				if err != nil {
					return err
				}
				to := table[(b*entries+r)*width:][:width]
				kernel.AddScaled(to, to, 1, rows[(b*count+i)*width:][:width])
			}
		}
		return nil
	}
}
