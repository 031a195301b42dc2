package kernel

// A Window slides over a batch of images in NCHW order. The padding is that of the top and left;
// OutH and OutW imply the rest.
type Window struct {
	Batch, Channels, Height, Width int
	KernelH, KernelW               int
	PadH, PadW                     int
	StrideH, StrideW               int
	DilationH, DilationW           int
	OutH, OutW                     int
}

// eachRun calls f for each run of taps that one element of the kernel meets along one row of the output, padding aside.
// It gives the first tap's index in the patch matrix and in the images. A pixel's taps come in the order of the outputs.
func (w *Window) eachRun(f func(col, pixel, count int)) {
	for outRow := range w.Batch * w.OutH {
		image, top := outRow/w.OutH, outRow%w.OutH*w.StrideH-w.PadH
		for j := w.KernelW - 1; j >= 0; j-- {
			left := j*w.DilationW - w.PadW
			first, end := ceilDiv(max(-left, 0), w.StrideW), min(ceilDiv(max(w.Width-left, 0), w.StrideW), w.OutW)
			for i := 0; i < w.KernelH && first < end; i++ {
				row := top + i*w.DilationH
				for channel := 0; channel < w.Channels && uint(row) < uint(w.Height); channel++ {
					f((outRow*w.OutW+first)*w.taps()+(channel*w.KernelH+i)*w.KernelW+j,
						((image*w.Channels+channel)*w.Height+row)*w.Width+left+first*w.StrideW, end-first)
				}
			}
		}
	}
}

func (w *Window) taps() int { return w.Channels * w.KernelH * w.KernelW }

// Im2Col writes the patches of x in Gorgonia's layout, (Batch, OutH, OutW, Channels*KernelH*KernelW).
func Im2Col[T Float](dst, x []T, w Window) {
	taps, stride := w.taps(), w.StrideW
	clear(dst[:w.Batch*w.OutH*w.OutW*taps])
	w.eachRun(func(col, pixel, count int) {
		to, from := dst[col:], x[pixel:]
		for i := range count {
			to[i*taps] = from[i*stride]
		}
	})
}

// Col2Im is the transpose of [Im2Col]: each pixel of dst becomes the sum of its copies in cols.
func Col2Im[T Float](dst, cols []T, w Window) {
	taps, stride := w.taps(), w.StrideW
	clear(dst[:w.Batch*w.Channels*w.Height*w.Width])
	w.eachRun(func(col, pixel, count int) {
		to, from := dst[pixel:], cols[col:]
		for i := range count {
			to[i*stride] += from[i*taps]
		}
	})
}
