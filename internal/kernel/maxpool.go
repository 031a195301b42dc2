package kernel

import "math"

// MaxPool writes the maximum of each window of x. Padding never wins, NaN always does, and a window
// that holds only padding gives the lowest finite value, as in Gorgonia. Dilation is ignored.
func MaxPool[T Float](y, x []T, w Window) {
	lowest := -math.MaxFloat64
	if sizeOf[T]() == 4 {
		lowest = -math.MaxFloat32
	}
	Fill(y[:w.Batch*w.Channels*w.OutH*w.OutW], T(lowest))
	eachMaximum(x, &w, func(out, pixel int) { y[out] = x[pixel] })
}

// MaxPoolGrad overwrites dx with the gradient of [MaxPool]: each element of dy goes to its window's first maximum.
func MaxPoolGrad[T Float](dx, x, y, dy []T, w Window) {
	clear(dx[:w.Batch*w.Channels*w.Height*w.Width])
	eachMaximum(x, &w, func(out, pixel int) { dx[pixel] += dy[out] })
}

// eachMaximum calls f with the index of each output and of its window's first maximum.
func eachMaximum[T Float](x []T, w *Window, f func(out, pixel int)) {
	out := 0
	for plane := range w.Batch * w.Channels {
		for i := range w.OutH {
			top := i*w.StrideH - w.PadH
			for j := range w.OutW {
				left, best := j*w.StrideW-w.PadW, -1
				for row := max(top, 0); row < min(top+w.KernelH, w.Height); row++ {
					start := (plane*w.Height + row) * w.Width
					for p := start + max(left, 0); p < start+min(left+w.KernelW, w.Width); p++ {
						if best < 0 || x[p] > x[best] || x[p] != x[p] {
							best = p
						}
					}
				}
				if best >= 0 {
					f(out, best)
				}
				out++
			}
		}
	}
}
