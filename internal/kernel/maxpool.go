package kernel

import "math"

// MaxPool writes the maximum of each window of x. Padding never wins, NaN always does, and a window
// that holds only padding gives the lowest finite value, as in Gorgonia. Dilation is ignored.
func MaxPool[T Float](y, x []T, w Window) {
	if planes, rows := vectorPlanes[T](&w); planes > 0 {
		in, out := w.Batch*w.Channels/planes*w.Height*w.Width, rows*w.OutW
		for i := range planes {
			pool2x2AVX2(variant[T](0), first(y[i*out:], out), first(x[i*in:], in), nil, rows, w.OutW, w.Width)
		}
		return
	}
	lowest := -math.MaxFloat64
	if sizeOf[T]() == 4 {
		lowest = -math.MaxFloat32
	}
	Fill(y[:w.Batch*w.Channels*w.OutH*w.OutW], T(lowest))
	eachMaximum(x, &w, func(out, pixel int) { y[out] = x[pixel] })
}

// MaxPoolGrad overwrites dx with the gradient of [MaxPool]: each element of dy goes to its window's first maximum.
// It finds the maxima again, which is faster than reading the pooled values.
func MaxPoolGrad[T Float](dx, x, _, dy []T, w Window) {
	planes, rows := vectorPlanes[T](&w)
	if planes == 0 || w.Height != 2*w.OutH || w.Width != 2*w.OutW {
		clear(dx[:w.Batch*w.Channels*w.Height*w.Width])
	}
	if planes == 0 {
		eachMaximum(x, &w, func(out, pixel int) { dx[pixel] += dy[out] })
		return
	}
	in, out := w.Batch*w.Channels/planes*w.Height*w.Width, rows*w.OutW
	for i := range planes {
		pool2x2AVX2(variant[T](1), first(dy[i*out:], out), first(x[i*in:], in), first(dx[i*in:], in), rows, w.OutW, w.Width)
	}
}

// vectorPlanes returns how many calls of the assembly cover w, none if it does not apply, and the output rows of each.
func vectorPlanes[T Float](w *Window) (planes, rows int) {
	planes = w.Batch * w.Channels
	switch {
	case !vector, w.KernelH != 2, w.KernelW != 2, w.StrideH != 2, w.StrideW != 2, w.PadH != 0, w.PadW != 0,
		2*w.OutH > w.Height, 2*w.OutW > w.Width, 2*w.OutW < lanes[T](), planes*w.OutH == 0:
		return 0, 0
	case w.Height == 2*w.OutH: // the planes join up into a tall one
		return 1, planes * w.OutH
	}
	return planes, w.OutH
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
						if best < 0 || x[p] > x[best] || x[p] != x[p] && x[best] == x[best] {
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
