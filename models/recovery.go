package models

import (
	"math"

	"gorgonia.org/gorgonia"
)

// PhaseRetrieval looks for a signal x of d values, given the squares y of its products with known vectors a.
// A sample's loss is ((a·x)² − y)². The start is normal with variance 1/√d.
func PhaseRetrieval[T Float](d, batch int, seed uint64) (*Model, error) {
	b := newBuilder[T](seed)
	b.rebatch = func(batch int) (*Model, error) { return PhaseRetrieval[T](d, batch, seed) }
	a, y := b.input("input", batch, d), b.input("target", batch)
	x := b.weight("signal", 0, math.Pow(float64(d), -0.25), d)
	output := b.Square(b.MatMul(a, x))
	return b.model(a, y, output, b.squaredError(output, y))
}

// Student is a layer of n rectified units on k inputs whose outputs are summed.
// A sample's loss is ½(Σⱼ max(wⱼ·x, 0) − y)². The start is normal with variance 1/k.
func Student[T Float](n, k, batch int, seed uint64) (*Model, error) {
	b := newBuilder[T](seed)
	b.rebatch = func(batch int) (*Model, error) { return Student[T](n, k, batch, seed) }
	x, y := b.input("input", batch, k), b.input("target", batch)
	w := b.weight("units", 0, 1/math.Sqrt(float64(k)), k, n)
	output := b.Sum(b.Unary(gorgonia.Rectify, b.MatMul(x, w)), 1)
	return b.model(x, y, output, b.Times(b.squaredError(output, y), 0.5))
}

// Factorization fits a rows × columns matrix by a product UVᵀ of the given rank, one entry to a sample.
// A sample's features are the one-hot row followed by the one-hot column, and its loss is the squared error.
// The start is normal, scaled so that the entries of UVᵀ have variance 1.
func Factorization[T Float](rows, columns, rank, batch int, seed uint64) (*Model, error) {
	b := newBuilder[T](seed)
	b.rebatch = func(batch int) (*Model, error) { return Factorization[T](rows, columns, rank, batch, seed) }
	x, y := b.input("input", batch, rows+columns), b.input("target", batch)
	factor := func(name string, from, size int) *gorgonia.Node {
		oneHot := b.Columns(x, from, from+size)
		w := b.weight(name, 0, math.Pow(float64(rank), -0.25), size, rank)
		return b.MatMul(b.Reshape(oneHot, batch, size), w)
	}
	output := b.Sum(b.Mul(factor("u", 0, rows), factor("v", rows, columns)), 1)
	return b.model(x, y, output, b.squaredError(output, y))
}
