package gpu

import (
	"fmt"
	"math"
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
)

// indexSource starts every kernel that takes indices from its operands. The status gets the table's entries above
// the bits of an index that is out of range. Of several, it keeps the same one in any order.
const indexSource = `
DEVICE i64 refuse(T index, i64 entries, u64 *status) {
	atomicMax(status, (u64)entries << 32 | __float_as_uint((float)index));
	return -1;
}
DEVICE i64 checked(T index, i64 entries, u64 *status) {
	return index >= 0 && index < (T)entries && (i64)index < entries ? (i64)index : refuse(index, entries, status);
}
`

// refusal returns the error of a status that is not zero.
func refusal(status uint64) error {
	index, entries := math.Float32frombits(uint32(status)), int32(status>>32)
	if entries < 0 {
		return fmt.Errorf("place %v is outside the KV cache, or cannot follow the place that its link names", index)
	}
	return fmt.Errorf("index %.0f is outside a table of %d entries", index, entries)
}

// launchChecked is launch for a kernel whose first parameter is the status.
func (c *compiler[T]) launchChecked(source string, threads int, args ...[]argument) {
	p := c.executable
	c.launch(indexSource+source, threads, append([]argument{{offset: device.Address(c.constants.Data)}}, slices.Concat(args...)...)...)
	c.add(func() error {
		p.unchecked = true
		return nil
	})
}

const gatherSource = `
KERNEL gather(u64 *status, T *dst, const T *table, const T *indices, i64 size, i64 count, i64 entries, i64 width,
		i64 table_batch, i64 table_row, i64 table_column, i64 index_batch, i64 index_step) {
	const i64 i = thread_index(), b = i / width / count;
	if (i >= size) return;
	const i64 row = checked(indices[b * index_batch + i / width % count * index_step], entries, status);
	dst[i] = row < 0 ? 0 : table[b * table_batch + row * table_row + i % width * table_column];
}`

func (c *compiler[T]) gather(v *ir.Value) {
	table, indices := v.Args[0], v.Args[1]
	c.launchChecked(gatherSource, v.Size(), c.operands(v), numbers(v.Size(), indices.Shape[1], table.Shape[1], table.Shape[2]),
		numbers(table.Strides...), numbers(indices.Strides...))
}

// A warp takes each index. The one that has its first occurrence adds up all its rows, in order.
const scatterSource = `
KERNEL scatter(u64 *status, T *dst, const T *rows, const T *indices, i64 batch, i64 count, i64 entries, i64 width,
		i64 index_batch, i64 index_step) {
	const i64 b = thread_index() / WARP / count, own = thread_index() / WARP % count, lane = threadIdx.x % WARP;
	if (b >= batch) return;
	indices += b * index_batch;
	const i64 entry = checked(indices[own * index_step], entries, status);
	if (entry < 0) return;
	for (i64 start = 0; start < count; start += WARP) {
		const bool same = start + lane < count && floor(indices[(start + lane) * index_step]) == (T)entry;
		for (unsigned found = __ballot_sync(EVERY_LANE, same); found; found &= found - 1) {
			const i64 row = start + __ffs(found) - 1;
			if (row < own) return;
			for (i64 j = lane; j < width; j += WARP) dst[(b * entries + entry) * width + j] += rows[(b * count + row) * width + j];
		}
	}
}`

func (c *compiler[T]) scatter(v *ir.Value) {
	indices := v.Args[1]
	c.zero(c.homes[v], v.Size())
	c.launchChecked(scatterSource, indices.Size()*warp, c.operands(v), numbers(indices.Shape...), numbers(v.Shape[1:]...), numbers(indices.Strides...))
}
