package gpu

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"weak"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
)

// On a device, a packed k×n matrix lies column by column, which cuBLAS multiplies fastest.
// In Int8 the columns are padded to whole blocks, and all the scales follow them.

// uploadElements is about how many are unpacked at a time on their way to the device.
const uploadElements = 1 << 20

// resident returns the device's copy of a matrix, which lasts as long as the matrix does.
func resident(q *device.Queue, f *ir.Frozen) (*device.Shared, error) {
	return shareWhile(q, f, func() (*device.Shared, error) {
		k, n := f.Packed.Shape()
		format, blocks := f.Packed.Format(), ceilDiv(k, kernel.Int8Block)
		pitch := map[kernel.Format]int{kernel.Exact: 4 * k, kernel.BFloat16: 2 * k, kernel.Int8: blocks * kernel.Int8Block}[format]
		size := n * pitch
		if format == kernel.Int8 {
			size += 4 * n * blocks
		}
		b, err := q.Allocate(size)
		if err != nil {
			return nil, err
		}
		step := min(n, max(1, uploadElements/k))
		floats, piece := make([]float32, step*k), make([]byte, step*pitch)
		for first := 0; first < n; first += step {
			count := min(step, n-first)
			switch format {
			case kernel.Exact:
				f.Packed.Get(device.Elements[float32](piece), kernel.Strides{Row: 1, Col: k}, 0, first, k, count)
			case kernel.BFloat16:
				f.Packed.Get(floats, kernel.Strides{Row: 1, Col: k}, 0, first, k, count)
				for i, halves := 0, device.Elements[uint16](piece); i < count*k; i++ {
					halves[i] = uint16(math.Float32bits(floats[i]) >> 16)
				}
			case kernel.Int8:
				f.Packed.GetInt8(device.Elements[int8](piece), floats, first, count)
				q.Write(b.Data[n*pitch+4*first*blocks:], device.Bytes(floats[:count*blocks]))
			}
			q.Write(b.Data[first*pitch:], piece[:count*pitch])
		}
		return &device.Shared{Buffer: b}, nil
	})
}

// shareWhile returns the device's memory for something of the host's, and builds it on first use. Only that owner keeps it alive.
func shareWhile[Owner any](q *device.Queue, owner *Owner, build func() (*device.Shared, error)) (*device.Shared, error) {
	return q.Share(weak.Make(owner), func(*device.Shared) bool { return true }, func() (*device.Shared, error) {
		s, err := build()
		runtime.AddCleanup(owner, func(*device.Shared) {}, s)
		return s, err
	})
}

// entrySources define entry(matrix, n, k, j, l), which is element l of column j.
var entrySources = map[kernel.Format]string{
	kernel.Exact:    `DEVICE float entry(const char *matrix, i64, i64 k, i64 j, i64 l) { return ((const float *)matrix)[j * k + l]; }`,
	kernel.BFloat16: `DEVICE float entry(const char *matrix, i64, i64 k, i64 j, i64 l) { return from_bf16(((const bf16 *)matrix)[j * k + l]); }`,
	kernel.Int8: fmt.Sprintf(`DEVICE float entry(const char *matrix, i64 n, i64 k, i64 j, i64 l) {
	const i64 block = %d, pitch = (k + block - 1) / block * block, at = j * pitch + l;
	return ((const signed char *)matrix)[at] * ((const float *)(matrix + n * pitch))[at / block];
}`, kernel.Int8Block),
}

// Both write rows of the packed matrix or, if flipped, its columns. A matrix has fewer than 2³¹ elements.
const (
	unpackSource = `
KERNEL unpack(T *dst, i64 first, i64 size, const char *matrix, i64 n, i64 k, i64 flipped) {
	if (thread_index() >= size) return;
	const unsigned i = thread_index(), width = flipped ? k : n, row = first + i / width, column = i % width;
	dst[i] = flipped ? entry(matrix, n, k, row, column) : entry(matrix, n, k, column, row);
}`
	frozenRowsSource = `
KERNEL frozen_rows(u64 *status, T *dst, const T *indices, i64 index_step, i64 size, const char *matrix, i64 n, i64 k, i64 flipped) {
	const i64 i = thread_index(), width = flipped ? k : n;
	if (i >= size) return;
	const i64 row = checked(indices[i / width * index_step], flipped ? n : k, status);
	dst[i] = row < 0 ? 0 : flipped ? entry(matrix, n, k, row, i % width) : entry(matrix, n, k, i % width, row);
}`
)

// frozen adds an instruction that reads a frozen matrix.
func (c *compiler[T]) frozen(v *ir.Value) error {
	held, err := resident(c.queue, v.Frozen)
	if err != nil {
		return err
	}
	k, n := v.Frozen.Packed.Shape()
	at, format := argument{offset: device.Address(held.Data)}, v.Frozen.Packed.Format()
	whole := func(flipped bool) []argument {
		if flipped {
			return append([]argument{at}, numbers(n, k, 1)...)
		}
		return append([]argument{at}, numbers(n, k, 0)...)
	}
	unpack := func(dst argument, first, size int, flipped bool) {
		c.launch(entrySources[format]+unpackSource, size, slices.Concat([]argument{dst}, numbers(first, size), whole(flipped))...)
	}
	switch {
	case v.Op == ir.OpUnpack:
		unpack(c.homes[v], 0, v.Size(), v.Frozen.Transposed)
	case v.Op == ir.OpPackedRows:
		c.launchChecked(entrySources[format]+frozenRowsSource, v.Size(), c.operands(v), numbers(v.Args[0].Strides[1], v.Size()), whole(v.Frozen.Transposed))
	case format != kernel.Int8:
		c.frozenProduct(v, at, 0, n)
	default:
		step := min(n, roundUp(max(1, c.scratchLimit/k), 8)) // which keeps the parts aligned for cuBLAS
		for first := 0; first < n; first += step {
			count := min(step, n-first)
			widened := c.scratch(0, count*k)
			unpack(widened, first, count*k, true)
			c.frozenProduct(v, widened, first, count)
		}
	}
	return nil
}

// frozenProduct adds the part of a product that some of the packed matrix's columns give.
func (c *compiler[T]) frozenProduct(v *ir.Value, columns argument, first, count int) {
	a, dst := v.Args[0], c.homes[v]
	k, _ := v.Frozen.Packed.Shape()
	p := device.Product{Batch: 1, M: a.Shape[1], N: count, K: k, C: byRows(a.Shape[1], v.Shape[2]), A: matrix(a), B: transposed(byRows(count, k))}
	left := c.at(a)
	if v.Op == ir.OpPackedProduct {
		dst = dst.plus(bytesOf[T](first))
	} else {
		p.N, p.K, p.B, p.Add = k, count, byRows(count, k), first > 0
		left = left.plus(bytesOf[T](first * a.Strides[2]))
	}
	if rounds(v) {
		if p.Precision = device.BFloat16; !halved(a.Base) {
			left, p.A = c.scratch(0, ceilDiv(a.Size(), 2)), byRows(p.M, p.K)
			c.move(left, a.Base.As(a.Shape...), true, a)
		}
	}
	c.multiply(p, dst, left, columns)
}

// rounds reports whether v is a product in bfloat16.
func rounds(v *ir.Value) bool {
	return (v.Op == ir.OpPackedProduct || v.Op == ir.OpPackedTransposed) && v.Frozen.Packed.Format() == kernel.BFloat16
}

// halved reports whether a chain stores v in bfloat16, since all that read it from memory would round it.
func halved(v *ir.Value) bool {
	return v.Chain != nil && v.Slot == nil && !slices.ContainsFunc(v.Users, func(user *ir.Value) bool {
		return user.Chain != v.Chain && (!rounds(user) || user.Args[0].Offset != 0)
	})
}
