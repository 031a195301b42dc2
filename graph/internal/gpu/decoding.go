package gpu

import (
	"fmt"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
)

// On a device, each page of a KV cache has the keys of its places, then their values, and then one more than
// the place that its first token follows. The host's cache gives only the shape, and its memory stays untouched.
const pageSource = `
constexpr int PAGE = %d, HEADS = %d, WIDTH = %d, FEATURES = HEADS * WIDTH;
struct Page { T keys[PAGE][FEATURES], values[PAGE][FEATURES], after; };
`

const cacheWriteSource = `
KERNEL cache_write(u64 *status, T *dst, const T *keys, const T *values, const T *links, i64 tokens, Page *pages, i64 places) {
	const i64 i = thread_index(), token = i / FEATURES, feature = i % FEATURES;
	if (token >= tokens) return;
	const T own = links[2 * token], previous = links[2 * token + 1];
	const bool fits = own >= 0 && own < places && previous >= -1 && previous < floor(own) && ((i64)own % PAGE == 0 || previous == own - 1);
	const i64 place = fits ? (i64)own : own == -1 ? -1 : refuse(own, -1, status);
	if (feature == 0) dst[2 * token] = place, dst[2 * token + 1] = previous;
	if (place < 0) return;
	Page &page = pages[place / PAGE];
	page.keys[place % PAGE][feature] = keys[i], page.values[place % PAGE][feature] = values[i];
	if (feature == 0 && place % PAGE == 0) page.after = (i64)previous + 1;
}`

// A block takes one head of one token. Its warps take turns with the keys, by their distance from that token, so
// that the bits do not depend on the places. Each keeps a running softmax (Milakov and Gimelshein, 2018).
const cacheAttendSource = `
constexpr int WARPS = THREADS / WARP, PARTS = (WIDTH + WARP - 1) / WARP;
KERNEL cache_attend(u64 *status, T *dst, const T *queries, const T *links, i64 group, const Page *pages, i64 places) {
	__shared__ T tops[WARPS], totals[WARPS], mixed[WARPS][WIDTH];
	const int lane = threadIdx.x % WARP, own = threadIdx.x / WARP, head = blockIdx.x / group % HEADS * WIDTH;
	const i64 row = (i64)blockIdx.x * WIDTH;
	const T link = links[blockIdx.x / (group * HEADS) * 2];
	T query[PARTS], sums[PARTS] = {}, top = -infinity(), total = 0;
	for (int part = 0, j = lane; part < PARTS; part++, j += WARP) query[part] = j < WIDTH ? queries[row + j] / sqrt(T(WIDTH)) : 0;
	int skip = own;
	for (i64 place = link == -1 ? -1 : checked(link, places, status); place >= 0; place = (i64)pages[place / PAGE].after - 1) {
		const Page &page = pages[place / PAGE];
		int at = place % PAGE - skip;
		for (; at >= 0; at -= WARPS) {
			T score = 0;
			for (int part = 0, j = lane; part < PARTS; part++, j += WARP)
				if (j < WIDTH) score = fma(query[part], page.keys[at][head + j], score);
			score = across<Sum, WARP>(score);
			const T higher = larger(top, score), kept = exp(top - higher), share = exp(score - higher);
			top = higher, total = total * kept + share;
			for (int part = 0, j = lane; part < PARTS; part++, j += WARP)
				if (j < WIDTH) sums[part] = fma(share, page.values[at][head + j], sums[part] * kept);
		}
		skip = -1 - at;
	}
	if (lane == 0) tops[own] = top, totals[own] = total;
	for (int part = 0, j = lane; part < PARTS; part++, j += WARP)
		if (j < WIDTH) mixed[own][j] = sums[part];
	__syncthreads();
	for (int w = 0; w < WARPS; w++) top = larger(top, tops[w]);
	for (int j = threadIdx.x; j < WIDTH; j += THREADS) {
		T sum = 0, divisor = 0;
		for (int w = 0; w < WARPS; w++) sum += exp(tops[w] - top) * mixed[w][j], divisor += exp(tops[w] - top) * totals[w];
		dst[row + j] = link == -1 ? 0 : sum / divisor;
	}
}`

// cached adds an instruction that writes or reads a KV cache, whose pages follow those that the host has reserved.
func (c *compiler[T]) cached(v *ir.Value) error {
	q := c.queue
	held, err := shareWhile(q, v.Cache, func() (*device.Shared, error) {
		b, err := q.Allocate(0)
		return &device.Shared{Buffer: b}, err
	})
	if err != nil {
		return err
	}
	zero, err := q.Compile(device.Typed[T](zeroSource))
	if err != nil {
		return err
	}
	_, heads, width := v.Cache.Shape()
	var address, places uint64
	c.add(func() error {
		pages, _, _ := v.Cache.Shape()
		if size := pages * (2*kernel.PageSize*heads*width + 1); len(held.Data) < int(bytesOf[T](size)) {
			held.Free()
			b, err := q.Allocate(int(bytesOf[T](size)))
			if err != nil {
				return err
			}
			held.Buffer = b
			q.Launch(zero[0], device.Blocks(size), device.Address(b.Data), uint64(size))
		}
		address, places = device.Address(held.Data), uint64(pages*kernel.PageSize)
		return nil
	})
	page, cache, tokens := fmt.Sprintf(pageSource, kernel.PageSize, heads, width), []argument{{base: &address}, {base: &places}}, v.Shape[0]
	if v.Op == ir.OpCacheWrite {
		c.launchChecked(page+cacheWriteSource, tokens*heads*width, c.operands(v), numbers(tokens), cache)
	} else {
		c.launchChecked(page+cacheAttendSource, v.Size()/width*device.Threads, c.operands(v), numbers(v.Shape[1]/width/heads), cache)
	}
	return nil
}

// A team takes each element of the result.
const groupedSource = `
KERNEL grouped_product(u64 *status, T *dst, const T *x, const T *matrices, const T *choices, i64 size, i64 count, i64 k, i64 n) {
	const i64 i = thread_index() / TEAM;
	if (i >= size) return;
	const i64 choice = checked(choices[i / n], count, status);
	T sum = 0;
	for (i64 l = threadIdx.x % TEAM; l < k && choice >= 0; l += TEAM) sum = fma(x[i / n * k + l], matrices[(choice * k + l) * n + i % n], sum);
	sum = across<Sum, TEAM>(sum);
	if (threadIdx.x % TEAM == 0) dst[i] = sum;
}`

func (c *compiler[T]) groupedProduct(v *ir.Value) {
	shape, team := v.Args[1].Shape, 1
	if shape[1] > shape[2] {
		team = warp
	}
	c.launchChecked(fmt.Sprintf("constexpr int TEAM = %d;", team)+groupedSource, v.Size()*team, c.operands(v), numbers(v.Size()), numbers(shape...))
}
