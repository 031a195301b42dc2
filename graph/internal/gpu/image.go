package gpu

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
)

// windowSource starts the kernels on images. Each has a thread for each element of its result.
func windowSource(w *kernel.Window) string {
	return fmt.Sprintf(`constexpr int CHANNELS = %d, H = %d, W = %d, OUT_H = %d, OUT_W = %d, KERNEL_H = %d, KERNEL_W = %d;
constexpr int PAD_H = %d, PAD_W = %d, STRIDE_H = %d, STRIDE_W = %d, DILATION_H = %d, DILATION_W = %d;
constexpr i64 TAPS = CHANNELS * KERNEL_H * KERNEL_W, PIXELS = (i64)H * W, PLACES = (i64)OUT_H * OUT_W;
`, w.Channels, w.Height, w.Width, w.OutH, w.OutW, w.KernelH, w.KernelW, w.PadH, w.PadW, w.StrideH, w.StrideW, w.DilationH, w.DilationW)
}

// An image's patches lie one after another, as Gorgonia has them, or tap by tap, as a convolution's products want them.
const (
	byPatch = "constexpr i64 TAP_STEP = 1, PLACE_STEP = TAPS;"
	byTap   = "constexpr i64 TAP_STEP = PLACES, PLACE_STEP = 1;"
)

const im2colSource = `
KERNEL im2col(T *dst, const T *x, i64 size) {
	const u64 i = thread_index();
	if (i >= size) return;
	const int tap = i / TAP_STEP % TAPS, place = i / PLACE_STEP % PLACES;
	const int row = place / OUT_W * STRIDE_H - PAD_H + tap / KERNEL_W % KERNEL_H * DILATION_H;
	const int column = place % OUT_W * STRIDE_W - PAD_W + tap % KERNEL_W * DILATION_W;
	const i64 plane = i / (TAPS * PLACES) * CHANNELS + tap / (KERNEL_H * KERNEL_W);
	dst[i] = row >= 0 && row < H && column >= 0 && column < W ? x[plane * PIXELS + row * W + column] : 0;
}`

// placeSource finds the window that meets a pixel, at a distance within the padded image from a tap, or gives −1.
const placeSource = `
DEVICE int place_of(int top, int left) {
	const bool met = top >= 0 && left >= 0 && top % STRIDE_H == 0 && left % STRIDE_W == 0 && top / STRIDE_H < OUT_H && left / STRIDE_W < OUT_W;
	return met ? top / STRIDE_H * OUT_W + left / STRIDE_W : -1;
}`

const col2imSource = placeSource + `
KERNEL col2im(T *dst, const T *patches, i64 size) {
	const u64 i = thread_index();
	if (i >= size) return;
	const int row = i / W % H + PAD_H, column = i % W + PAD_W, channel = i / PIXELS % CHANNELS;
	patches += i / (CHANNELS * PIXELS) * TAPS * PLACES;
	T sum = 0;
	for (int a = KERNEL_H - 1; a >= 0; a--)
		for (int b = KERNEL_W - 1; b >= 0; b--) {
			const int place = place_of(row - a * DILATION_H, column - b * DILATION_W);
			if (place >= 0) sum += patches[((channel * KERNEL_H + a) * KERNEL_W + b) * TAP_STEP + place * PLACE_STEP];
		}
	dst[i] = sum;
}`

// maximumSource finds a window's first maximum as package kernel does, or −1 if it holds only padding.
const maximumSource = `
DEVICE int maximum(const T *plane, int place) {
	int best = -1;
	for (int a = 0; a < KERNEL_H; a++)
		for (int b = 0; b < KERNEL_W; b++) {
			const int row = place / OUT_W * STRIDE_H - PAD_H + a, column = place % OUT_W * STRIDE_W - PAD_W + b, at = row * W + column;
			if (row < 0 || row >= H || column < 0 || column >= W) continue;
			if (best < 0 || plane[at] > plane[best] || (plane[at] != plane[at] && plane[best] == plane[best])) best = at;
		}
	return best;
}`

const pickSource = maximumSource + `
KERNEL max_pool(T *dst, const T *x, const T *picked, i64 size) {
	const u64 i = thread_index(), plane = i / PLACES * PIXELS;
	if (i >= size) return;
	const int best = maximum(x + plane, i % PLACES);
	dst[i] = best < 0 ? NOTHING : picked[plane + best];
}`

const poolGradSource = placeSource + maximumSource + `
KERNEL max_pool_grad(T *dst, const T *x, const T *dy, i64 size) {
	const u64 i = thread_index(), plane = i / PIXELS;
	if (i >= size) return;
	const int pixel = i % PIXELS;
	T sum = 0;
	for (int a = KERNEL_H - 1; a >= 0; a--)
		for (int b = KERNEL_W - 1; b >= 0; b--) {
			const int place = place_of(pixel / W + PAD_H - a, pixel % W + PAD_W - b);
			if (place >= 0 && maximum(x + plane * PIXELS, place) == pixel) sum += dy[plane * PLACES + place];
		}
	dst[i] = sum;
}`

func (c *compiler[T]) launchWindow(w *kernel.Window, source string, size int, args ...argument) {
	c.launch(windowSource(w)+source, size, slices.Concat(args, numbers(size))...)
}

func (c *compiler[T]) windowed(v *ir.Value) {
	const lowest = "constexpr T NOTHING = sizeof(T) == 4 ? -0x1.fffffep127 : -0x1.fffffffffffffp1023;"
	switch args := c.operands(v); v.Op {
	case ir.OpIm2Col:
		c.launchWindow(v.Window, byPatch+im2colSource, v.Size(), args...)
	case ir.OpCol2Im:
		c.launchWindow(v.Window, byPatch+col2imSource, v.Size(), args...)
	case ir.OpMaxPool:
		c.launchWindow(v.Window, lowest+pickSource, v.Size(), append(args, args[1])...)
	case ir.OpMaxPoolPick:
		c.launchWindow(v.Window, "constexpr T NOTHING = 0;"+pickSource, v.Size(), args...)
	case ir.OpMaxPoolGrad:
		c.launchWindow(v.Window, poolGradSource, v.Size(), args...)
	default:
		c.convolve(v, args[0], args[1], args[2])
	}
}

// convolve adds one of the convolutions, as a product with the patches of each image, for as many images at a time as fit.
func (c *compiler[T]) convolve(v *ir.Value, dst, first, second argument) {
	w, filters := v.Window, v.Filters
	taps, places, pixels := w.Channels*w.KernelH*w.KernelW, w.OutH*w.OutW, w.Channels*w.Height*w.Width
	step := min(w.Batch, max(1, c.scratchLimit/(taps*(places+filters))))
	ofPatches, ofOutputs, ofFilters := byRows(taps, places), byRows(filters, places), byRows(filters, taps)
	taken := roundUp(step*taps*places, alignment)
	patches, shared := c.scratch(0, taken), device.Matrix{Row: taps, Col: 1}
	for image := 0; image < w.Batch; image += step {
		count := min(step, w.Batch-image)
		from := func(a argument, size int) argument { return a.plus(bytesOf[T](image * size)) }
		if v.Op != ir.OpConvInput {
			c.launchWindow(w, byTap+im2colSource, count*taps*places, patches, from(first, pixels))
		}
		byImage := device.Product{Batch: count, M: filters, N: taps, K: places, C: ofFilters, A: ofOutputs, B: transposed(ofPatches)}
		switch v.Op {
		case ir.OpConv:
			c.multiply(device.Product{Batch: count, M: filters, N: places, K: taps, C: ofOutputs, A: shared, B: ofPatches},
				from(dst, filters*places), second, patches)
		case ir.OpConvInput:
			c.multiply(device.Product{Batch: count, M: taps, N: places, K: filters, C: ofPatches, A: transposed(shared), B: ofOutputs},
				patches, first, from(second, filters*places))
			c.launchWindow(w, byTap+col2imSource, count*pixels, from(dst, pixels), patches)
		case ir.OpConvSamples:
			c.multiply(byImage, from(dst, filters*taps), from(second, filters*places), patches)
		case ir.OpConvFilter:
			byImage.Add = image > 0
			c.multiply(byImage, c.scratch(taken, step*filters*taps), from(second, filters*places), patches)
		}
	}
	if v.Op == ir.OpConvFilter {
		c.reduce(ir.OpSum, dst, c.scratch(taken, 0), 1, step, filters*taps, taken+step*filters*taps)
	}
}
