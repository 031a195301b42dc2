package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

func withOutput(w Window) Window {
	w.OutH = (w.Height+2*w.PadH-w.DilationH*(w.KernelH-1)-1)/w.StrideH + 1
	w.OutW = (w.Width+2*w.PadW-w.DilationW*(w.KernelW-1)-1)/w.StrideW + 1
	return w
}

func window(batch, channels, height, width, kernel, pad, stride, dilation int) Window {
	return withOutput(Window{batch, channels, height, width, kernel, kernel, pad, pad, stride, stride, dilation, dilation, 0, 0})
}

func randomWindow(r *rand.Rand) Window {
	upTo := func(n int) int { return 1 + r.IntN(n) }
	for {
		w := Window{upTo(3), upTo(3), upTo(9), upTo(20), upTo(4), upTo(4), r.IntN(4), r.IntN(4), upTo(3), upTo(3), upTo(2), upTo(3), 0, 0}
		if w.Height+2*w.PadH > w.DilationH*(w.KernelH-1) && w.Width+2*w.PadW > w.DilationW*(w.KernelW-1) {
			return withOutput(w)
		}
	}
}

// taps visits, by the definition of a convolution, each pair of an output position and a tap that meets a pixel.
func taps(w Window, visit func(image, position, tap, pixel int)) {
	for image := range w.Batch {
		for position := range w.OutH * w.OutW {
			for tap := range w.Channels * w.KernelH * w.KernelW {
				row := position/w.OutW*w.StrideH + tap/w.KernelW%w.KernelH*w.DilationH - w.PadH
				col := position%w.OutW*w.StrideW + tap%w.KernelW*w.DilationW - w.PadW
				if row >= 0 && row < w.Height && col >= 0 && col < w.Width {
					visit(image, position, tap, ((image*w.Channels+tap/(w.KernelH*w.KernelW))*w.Height+row)*w.Width+col)
				}
			}
		}
	}
}

func TestConv(t *testing.T) { everySet(t, testConv[float32], testConv[float64]) }

func testConv[T Float](t *testing.T) {
	r, pool := newRand(), NewPool(1)
	windows := []Window{window(2, 1, 28, 28, 3, 1, 1, 1), window(1, 1, 50, 47, 3, 0, 1, 1), window(2, 5, 6, 7, 1, 0, 1, 1), window(1, 2, 9, 9, 5, 0, 1, 2)}
	windows = append(windows, window(1, 8, 18, 17, 3, 1, 1, 1), window(1, 16, 2, 2, 1, 3, 9, 1)) // many positions; only padding
	for i := range trials(200) {
		w := randomWindow(r)
		if i%4 == 0 { // enough channels for the layout of pixels
			w.Batch, w.Channels = min(w.Batch, 2), 4+r.IntN(20)
		}
		windows = append(windows, w)
	}
	for _, w := range windows {
		filters, size, area := 1+r.IntN(13), w.Channels*w.KernelH*w.KernelW, w.OutH*w.OutW
		x, f, dy := normals[T](r, w.Batch*w.Channels*w.Height*w.Width), normals[T](r, filters*size), normals[T](r, w.Batch*filters*area)
		y, df, dx, each := make([]T, len(dy)), make([]T, len(f)), make([]T, len(x)), make([]T, w.Batch*(len(f)+2))
		cols, summed := make([]T, w.Batch*area*size), make([]T, len(x))
		taps(w, func(image, position, tap, pixel int) {
			cols[(image*area+position)*size+tap] = x[pixel]
			summed[pixel] += x[pixel]
			for filter := range filters {
				out, weight := (image*filters+filter)*area+position, filter*size+tap
				y[out] += f[weight] * x[pixel]
				df[weight] += dy[out] * x[pixel]
				each[image*(len(f)+2)+weight] += dy[out] * x[pixel]
				dx[pixel] += dy[out] * f[weight]
			}
		})
		c, tolerance := NewConv[T](w, filters, pool), float64(64+w.Batch*area)
		dirty := func() { Fill(scratch[T](pool, 0), T(math.NaN())) } // as another kernel of the pool may leave it
		check(t, r, func(dst []T) { dirty(); c.Forward(dst, x, f) }, y, float64(64+size), "Forward", w)
		check(t, r, func(dst []T) { dirty(); c.FilterGrad(dst, x, dy) }, df, tolerance, "FilterGrad", w)
		check(t, r, func(dst []T) { dirty(); c.InputGrad(dst, f, dy) }, dx, 64, "InputGrad", w)
		check(t, r, func(dst []T) { dirty(); clear(dst); c.SampleFilterGrads(dst, len(f)+2, x, dy) }, each, tolerance, "SampleFilterGrads", w)
		check(t, r, func(dst []T) { Im2Col(dst, x, w) }, cols, 0, "Im2Col", w)
		check(t, r, func(dst []T) { Col2Im(dst, cols, w) }, summed, 8, "Col2Im", w)
	}
}

func TestConvThreads(t *testing.T) { inEverySet(t, testConvThreads) }

func testConvThreads(t *testing.T) {
	const filters, weights = 9, 9 * 5 * 9
	r, w := newRand(), window(21, 5, 14, 14, 3, 1, 1, 1)
	x, f, dy := normals[float32](r, 21*5*196), normals[float32](r, weights), normals[float32](r, 21*filters*196)
	serial, parallel := NewConv[float32](w, filters, nil), NewConv[float32](w, filters, NewPool(3))
	if parallel.threads != 3 {
		t.Fatalf("runs on %d threads", parallel.threads)
	}
	for size, pass := range map[int]func(c *Conv[float32], dst []float32){
		len(dy):      func(c *Conv[float32], dst []float32) { c.Forward(dst, x, f) },
		weights:      func(c *Conv[float32], dst []float32) { c.FilterGrad(dst, x, dy) },
		21 * weights: func(c *Conv[float32], dst []float32) { c.SampleFilterGrads(dst, weights, x, dy) },
		len(x):       func(c *Conv[float32], dst []float32) { c.InputGrad(dst, f, dy) },
	} {
		want := make([]float32, size)
		pass(serial, want)
		check(t, r, func(dst []float32) { pass(parallel, dst) }, want, 0, size)
	}
	each, total := make([]float32, 21*weights), make([]float32, weights)
	serial.SampleFilterGrads(each, weights, x, dy)
	sumGo(total, each, 1, 21, weights)
	check(t, r, func(dst []float32) { parallel.FilterGrad(dst, x, dy) }, total, 256, "the sum over groups")
}

func TestMaxPool(t *testing.T) { everySet(t, testMaxPool[float32], testMaxPool[float64]) }

func testMaxPool[T Float](t *testing.T) {
	r := newRand()
	var windows []Window
	for width := 2; width <= 70; width++ {
		w := randomWindow(r)
		w.DilationH, w.DilationW, w.PadH, w.PadW = 1, 1, min(w.PadH, w.KernelH-1), min(w.PadW, w.KernelW-1)
		windows = append(windows, window(2, 2, 2+r.IntN(4), width, 2, 0, 2, 1), withOutput(w))
	}
	for _, w := range windows {
		area := w.OutH * w.OutW
		x, dy := normals[T](r, w.Batch*w.Channels*w.Height*w.Width), normals[T](r, w.Batch*w.Channels*area)
		for i := range x {
			x[i] = T([]float64{-2, -2, -1, -1, -3, -3, -3, math.Inf(-1), math.NaN()}[r.IntN(9)]) // ties, all below padding's zero
		}
		winners := map[int]int{}
		taps(w, func(image, position, tap, pixel int) {
			out := (image*w.Channels+tap/(w.KernelH*w.KernelW))*area + position
			if best, ok := winners[out]; !ok || x[pixel] > x[best] || x[pixel] != x[pixel] && x[best] == x[best] {
				winners[out] = pixel
			}
		})
		y, dx := make([]T, len(dy)), make([]T, len(x))
		for out := range y {
			y[out] = x[winners[out]]
			dx[winners[out]] += dy[out]
		}
		check(t, r, func(dst []T) { MaxPool(dst, x, w) }, y, 0, "MaxPool", w)
		check(t, r, func(dst []T) { MaxPoolGrad(dst, x, y, dy, w) }, dx, 0, "MaxPoolGrad", w)
	}
}
