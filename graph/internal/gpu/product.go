package gpu

import (
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
)

// matrix returns the layout of a batch of matrices.
func matrix(w ir.View) device.Matrix {
	return device.Matrix{Batch: w.Strides[0], Row: w.Strides[1], Col: w.Strides[2]}
}

// byRows is the layout of a batch of dense matrices.
func byRows(rows, columns int) device.Matrix {
	return device.Matrix{Batch: rows * columns, Row: columns, Col: 1}
}

func transposed(m device.Matrix) device.Matrix {
	m.Row, m.Col = m.Col, m.Row
	return m
}

func regular(w ir.View) bool { return matrix(w).Regular(w.Shape[1], w.Shape[2]) }

func (c *compiler[T]) product(v *ir.Value) {
	a, b := v.Args[0], v.Args[1]
	m, n := a.Shape[1], b.Shape[2]
	c.multiply(device.Product{Batch: a.Shape[0], M: m, N: n, K: a.Shape[2], C: byRows(m, n), A: matrix(a), B: matrix(b)}, c.homes[v], c.at(a), c.at(b))
}

// multiply adds a product at these addresses. Its precision is T's, unless it is BFloat16.
func (c *compiler[T]) multiply(product device.Product, dst, a, b argument) {
	if product.Precision != device.BFloat16 {
		product.Precision = device.PrecisionOf[T]()
	}
	q := c.queue
	c.add(func() error {
		product.C.Address, product.A.Address, product.B.Address = dst.word(), a.word(), b.word()
		q.Multiply(product)
		return nil
	})
}
