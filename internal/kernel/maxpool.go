package kernel

import "math"

// MaxPool writes the maximum of each window of x. Padding never wins, NaN always does, and a window
// that holds only padding gives the lowest finite value, as in Gorgonia. Dilation is ignored.
func MaxPool[T Float](y, x []T, w Window) {
	if planes, rows := planes2x2[T](&w); planes > 0 {
		in, out := w.Batch*w.Channels/planes*w.Height*w.Width, rows*w.OutW
		for i := range planes {
			routines[T]().pool2x2(operand(y[i*out:], out), operand(x[i*in:], in), rows, w.OutW, w.Width)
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
	planes, rows := planes2x2[T](&w)
	if planes == 0 || w.Height != 2*w.OutH || w.Width != 2*w.OutW {
		clear(dx[:w.Batch*w.Channels*w.Height*w.Width])
	}
	if planes == 0 {
		eachMaximum(x, &w, func(out, pixel int) { dx[pixel] += dy[out] })
		return
	}
	in, out := w.Batch*w.Channels/planes*w.Height*w.Width, rows*w.OutW
	for i := range planes {
		routines[T]().pool2x2Grad(operand(dx[i*in:], in), operand(x[i*in:], in), operand(dy[i*out:], out), rows, w.OutW, w.Width)
	}
}

// MaxPoolPick is the transpose of [MaxPoolGrad]: it writes the element of u at the first maximum of each window of x.
func MaxPoolPick[T Float](y, x, u []T, w Window) {
	clear(y[:w.Batch*w.Channels*w.OutH*w.OutW])
	eachMaximum(x, &w, func(out, pixel int) { y[out] = u[pixel] })
}

// planes2x2 returns how many calls of the 2×2 routines cover w, none if they do not apply, and the output rows of each.
func planes2x2[T Float](w *Window) (planes, rows int) {
	planes = w.Batch * w.Channels
	switch {
	case w.KernelH != 2, w.KernelW != 2, w.StrideH != 2, w.StrideW != 2, w.PadH != 0, w.PadW != 0,
		2*w.OutH > w.Height, 2*w.OutW > w.Width, 2*w.OutW < routines[T]().block, planes*w.OutH == 0:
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
						if best < 0 || beats(x[p], x[best]) {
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

// beats reports whether x takes the place of the maximum so far.
func beats[T Float](x, best T) bool { return x > best || x != x && best == best }

// The 2×2 routines do not branch on the data, where a processor would guess wrong half the time.

func pool2x2Go[T Float](y, x []T, rows, cols, xRow int) {
	for r := range rows {
		top, bottom, out := x[2*r*xRow:][:2*cols], x[(2*r+1)*xRow:][:2*cols], y[r*cols:][:cols]
		for c := range out {
			out[c] = max(top[2*c], top[2*c+1], bottom[2*c], bottom[2*c+1])
		}
	}
}

func pool2x2GradGo[T Float](dx, x, dy []T, rows, cols, xRow int) {
	for r := range rows {
		x, dx := x[2*r*xRow:], dx[2*r*xRow:][:xRow+2*cols]
		clear(dx)
		for c, grad := range dy[r*cols:][:cols] {
			top, bottom := 2*c, 2*c+xRow
			top += beatsBit(x[top+1], x[top])
			bottom += beatsBit(x[bottom+1], x[bottom])
			dx[top+(bottom-top)*beatsBit(x[bottom], x[top])] = grad
		}
	}
}

// beatsBit is beats as 1 or 0.
func beatsBit[T Float](x, best T) int { return (1 - bit(x <= best)) & bit(best == best) }
