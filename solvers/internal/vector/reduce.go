package vector

import (
	"math"
	"unsafe"

	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
)

// SumSquares is the squared norm, summed in float64.
func (v Vector[T]) SumSquares() float64 {
	if v.device != nil {
		return v.reduce(dotKernel, v)
	}
	return kernel.SumSquares(v.data)
}

// SumSquaresTo sets *dst to SumSquares by the time the device's Wait returns, which can so serve many tensors.
func (v Vector[T]) SumSquaresTo(dst *float64) {
	if v.device != nil {
		v.sum(v.device.results, dotKernel, v)
		v.device.fetch(one(dst))
	} else {
		*dst = kernel.SumSquares(v.data)
	}
}

// Dot is the inner product.
func (v Vector[T]) Dot(x Vector[T]) T {
	if v.device != nil {
		return T(v.reduce(dotKernel, x))
	}
	return kernel.Dot(v.data, x.data)
}

// Finite reports whether v holds no NaN and no infinity.
func (v Vector[T]) Finite() bool {
	if v.device != nil {
		return v.reduce(finiteKernel) == 0
	}
	return kernel.Finite(v.data)
}

// SampleTo sets dst[k] to element k·stride/divisor, by the time the device's Wait returns. dst has at most 256 elements.
func (v Vector[T]) SampleTo(dst []T, stride, divisor int) {
	if d := v.device; d != nil {
		sample := device.Elements[T](device.Bytes(d.results))[:len(dst)]
		d.each(sampleKernel, sample, len(dst), nil, v.at(1), uint64(stride), uint64(divisor))
		d.read(device.Bytes(dst), device.Bytes(sample))
		return
	}
	for k := range dst {
		dst[k] = v.data[k*stride/divisor]
	}
}

// A Norm is what Normalize divided by. On a device it stays there, and lasts until the next Normalize.
type Norm struct{ value, least float64 }

// Normalize sets v = x/max(‖x‖, least).
func (v Vector[T]) Normalize(x Vector[T], least float64) Norm {
	if v.device != nil {
		x.sum(v.device.norm, dotKernel, x)
		v.divide(x, false, least)
		return Norm{least: least}
	}
	norm := max(math.Sqrt(x.SumSquares()), least)
	v.Scale(T(1/norm), x)
	return Norm{value: norm}
}

// DivideByRoot sets v = v/√norm.
func (v Vector[T]) DivideByRoot(norm Norm) {
	if v.device != nil {
		v.divide(v, true, norm.least)
	} else {
		v.Scale(T(1/math.Sqrt(norm.value)), v)
	}
}

func (v Vector[T]) divide(x Vector[T], root bool, least float64) {
	v.device.each(divideKernel, v.data, v.Len(), device.Bytes([]float64{least}), x.at(v.Len()), device.Address(v.device.norm), word(root))
}

func (v Vector[T]) reduce(kernel int, operands ...Vector[T]) float64 {
	sum := make([]float64, 1)
	v.sum(v.device.results, kernel, operands...)
	v.device.fetch(sum)
	v.device.Wait()
	return sum[0]
}

// sum leaves a kernel's sum over v and the operands in dst[0], on the device.
func (v Vector[T]) sum(dst []float64, kernel int, operands ...Vector[T]) {
	d, n := v.device, v.Len()
	d.total(dst[:1], partsFor(n), func(parts uint64) {
		args := []uint64{parts, uint64(n), v.at(n)}
		for _, x := range operands {
			args = append(args, x.at(n))
		}
		d.queue.Launch(d.kernels[kernel], partsFor(n), args...)
	})
}

// partsFor gives each thread a few elements.
func partsFor(elements int) int { return min(max(1, device.Blocks(elements/8)), mostParts) }

// total has launch leave so many parts of each sum, and adds them up on the device.
func (d *Device[T]) total(sums []float64, parts int, launch func(parts uint64)) {
	if parts == 1 {
		launch(device.Address(sums))
		return
	}
	launch(device.Address(d.parts[:len(sums)*parts]))
	d.queue.Launch(d.kernels[totalKernel], len(sums), device.Address(sums), device.Address(d.parts), uint64(parts))
}

// fetch has Wait set dst to the latest results.
func (d *Device[T]) fetch(dst []float64) { d.read(device.Bytes(dst), device.Bytes(d.results)) }

func one(x *float64) []float64 { return unsafe.Slice(x, 1) }
