package gpu

import (
	"math/bits"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
)

// A block takes some columns, a power of two, over one part of the middle axis. Its other threads share the rows.
const reduceSource = `
KERNEL reduce(T *dst, const T *x, i64 n, i64 inner, i64 columns, i64 parts) {
	__shared__ T totals[THREADS];
	const i64 tiles = (inner + columns - 1) / columns, line = blockIdx.x / tiles, rows = THREADS / columns;
	const i64 column = blockIdx.x % tiles * columns + threadIdx.x % columns, part = line % parts;
	T total = Op::start<T>();
	if (column < inner)
		for (i64 j = n * part / parts + threadIdx.x / columns, end = n * (part + 1) / parts; j < end; j += rows)
			total = Op::of(total, x[(line / parts * n + j) * inner + column]);
	for (unsigned half = THREADS / 2; half >= columns; half /= 2) {
		if (threadIdx.x >= half && threadIdx.x < 2 * half) totals[threadIdx.x] = total;
		__syncthreads();
		if (threadIdx.x < half) total = Op::of(total, totals[threadIdx.x + half]);
	}
	if (threadIdx.x < columns && column < inner) dst[line * inner + column] = total;
}`

const (
	// enoughBlocks fill the largest card.
	enoughBlocks = 1024
	// threadShare is the number of elements that are worth a thread of their own.
	threadShare = 32
)

// reduce sums or maximises the middle axis of x. If that has too few columns to fill the card, it first reduces
// parts of the axis into scratch memory, of which so many elements are taken.
func (c *compiler[T]) reduce(op ir.Op, dst, x argument, outer, n, inner, taken int) {
	pass := func(dst, x argument, n, columns, parts int) {
		source := "typedef " + reducers[op] + " Op;" + reduceSource
		c.launch(source, outer*parts*ceilDiv(inner, columns)*device.Threads, append([]argument{dst, x}, numbers(n, inner, columns, parts)...)...)
	}
	columns := min(1<<bits.Len(uint(inner-1)), warp)
	if n <= threadShare/2 {
		columns = min(1<<bits.Len(uint(inner-1)), device.Threads)
	}
	parts := min(n*columns/(device.Threads*threadShare), enoughBlocks/(outer*ceilDiv(inner, columns)))
	if parts < 2 {
		pass(dst, x, n, columns, 1)
		return
	}
	partial := c.scratch(taken, outer*parts*inner)
	pass(partial, x, n, columns, parts)
	pass(dst, partial, parts, columns, 1)
}
