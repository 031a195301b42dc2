package cpu

import (
	"fmt"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// inside reports whether x indexes one of n entries.
func inside[T kernel.Float](x T, n int) bool { return x >= 0 && x < T(n) }

func outside[T kernel.Float](x T, n int) error {
	return fmt.Errorf("index %.0f is outside a table of %d entries", x, n)
}

// gatherer copies the rows that the indices name, and touches no other.
func (p *executable[T]) gatherer(v *ir.Value) func() error {
	table, indices := v.Args[0], v.Args[1]
	dst, from, at := p.dense(v.Whole()), p.operand(table), p.operand(indices)
	count, next := indices.Shape[1], indices.Strides[1]
	entries, pitch, width, step := table.Shape[1], table.Strides[1], table.Shape[2], table.Strides[2]
	return func() error {
		for b := range table.Shape[0] {
			out, rows, names := dst()[b*count*width:], from.data()[b*table.Strides[0]:], at.data()[b*indices.Strides[0]:]
			if next == 1 && pitch == width && step == 1 {
				kernel.Prefetch(rows[:entries*width], names[:count], width)
			}
			for i := range count {
				name := names[i*next]
				if !inside(name, entries) {
					return outside(name, entries)
				}
				to, row := out[i*width:][:width], rows[int(name)*pitch:]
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
func (p *executable[T]) scatterer(v *ir.Value) func() error {
	indices := v.Args[1]
	dst, from, at := p.dense(v.Whole()), p.dense(v.Args[0]), p.operand(indices)
	count, entries, width := indices.Shape[1], v.Shape[1], v.Shape[2]
	return func() error {
		table, rows, names := dst(), from(), at.data()
		clear(table)
		for b := range v.Shape[0] {
			for i := range count {
				name := names[b*indices.Strides[0]+i*indices.Strides[1]]
				if !inside(name, entries) {
					return outside(name, entries)
				}
				to := table[(b*entries+int(name))*width:][:width]
				kernel.AddScaled(to, to, 1, rows[(b*count+i)*width:][:width])
			}
		}
		return nil
	}
}
