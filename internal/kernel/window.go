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

// eachTap calls f for each element of the patch matrix that is not padding, with its index there and in the images.
func (w *Window) eachTap(f func(col, pixel int)) {
	col := 0
	for image := range w.Batch {
		for out := range w.OutH * w.OutW {
			top, left := out/w.OutW*w.StrideH-w.PadH, out%w.OutW*w.StrideW-w.PadW
			for channel := range w.Channels {
				for i := range w.KernelH {
					for j := range w.KernelW {
						row, column := top+i*w.DilationH, left+j*w.DilationW
						if uint(row) < uint(w.Height) && uint(column) < uint(w.Width) {
							f(col, ((image*w.Channels+channel)*w.Height+row)*w.Width+column)
						}
						col++
					}
				}
			}
		}
	}
}

// Im2Col writes the patches of x in Gorgonia's layout, (Batch, OutH, OutW, Channels*KernelH*KernelW).
func Im2Col[T Float](dst, x []T, w Window) {
	clear(dst[:w.Batch*w.OutH*w.OutW*w.Channels*w.KernelH*w.KernelW])
	w.eachTap(func(col, pixel int) { dst[col] = x[pixel] })
}

// Col2Im is the transpose of [Im2Col]: each pixel of dst becomes the sum of its copies in cols.
func Col2Im[T Float](dst, cols []T, w Window) {
	clear(dst[:w.Batch*w.Channels*w.Height*w.Width])
	w.eachTap(func(col, pixel int) { dst[pixel] += cols[col] })
}
