package kernel

// planes is the layout in which a convolution needs no patch matrix. The padded image is split into one plane for
// each phase of the stride, so that the pixels that meet one tap of the filter lie in one contiguous run.
// Outputs then come in rows as long as those of the planes, with surplus elements at their ends.
type planes struct {
	Window
	lanes     int     // of a vector
	row, size int     // of one plane
	phases    []phase // those that some tap meets
	run       int     // elements from the first output to the last, rounded up to whole vectors
	reach     int     // the largest shift of a tap
}

// A phase is the set of pixels whose padded row and column leave the same remainders by the strides.
type phase struct {
	taps       []int // indices in a KernelH×KernelW filter
	shifts     []int // where the run of each tap starts in the plane
	rows, cols int   // of the pixels that are not padding
	pixel      int   // index of the first of them in the image
	place      int   // and in the plane
}

func newPlanes(w Window, lanes int) planes {
	height := w.OutH + (w.KernelH-1)*w.DilationH/w.StrideH
	p := planes{Window: w, lanes: lanes, row: w.OutW + (w.KernelW-1)*w.DilationW/w.StrideW}
	p.size, p.run = height*p.row, runLength(w.OutH, w.OutW, p.row, lanes)
	index := map[[2]int]int{}
	for tap := range w.KernelH * w.KernelW {
		down, across := tap/w.KernelW*w.DilationH, tap%w.KernelW*w.DilationW
		key := [2]int{down % w.StrideH, across % w.StrideW}
		if _, ok := index[key]; !ok {
			index[key] = len(p.phases)
			top, y, rows := interior(key[0], w.StrideH, w.PadH, w.Height, height)
			left, x, cols := interior(key[1], w.StrideW, w.PadW, w.Width, p.row)
			ph := phase{}
			if rows > 0 && cols > 0 {
				ph = phase{rows: rows, cols: cols, pixel: y*w.Width + x, place: top*p.row + left}
			}
			p.phases = append(p.phases, ph)
		}
		ph := &p.phases[index[key]]
		p.reach = down/w.StrideH*p.row + across/w.StrideW
		ph.taps, ph.shifts = append(ph.taps, tap), append(ph.shifts, p.reach)
	}
	return p
}

// interior returns, along one axis of a phase's plane, the first place that is not padding, its pixel, and their count.
func interior(remainder, stride, pad, pixels, places int) (place, pixel, count int) {
	place = ceilDiv(max(pad-remainder, 0), stride)
	pixel = place*stride + remainder - pad
	return place, pixel, min(places-place, ceilDiv(pixels-pixel, stride))
}

// runLength covers a matrix with whole vectors, at least the two that a panel with a table needs.
func runLength(rows, cols, row, lanes int) int {
	return max(2*lanes, roundUp(span(rows, cols, row, 1), lanes))
}

// pixelStrides is the layout of a phase within an image.
func (p *planes) pixelStrides() Strides { return Strides{p.StrideH * p.Width, p.StrideW} }

// plane is where a channel's phase starts.
func (p *planes) plane(channel, phase int) int { return (channel*len(p.phases) + phase) * p.size }

// tapOffsets is where the run of each (channel, tap) starts.
func (p *planes) tapOffsets() []int {
	taps := p.KernelH * p.KernelW
	offsets := make([]int, p.Channels*taps)
	for channel := range p.Channels {
		for i, ph := range p.phases {
			for j, tap := range ph.taps {
				offsets[channel*taps+tap] = p.plane(channel, i) + ph.shifts[j]
			}
		}
	}
	return offsets
}

// spread writes one image to the planes dst, and leaves their padding as it is.
func spread[T Float](p *planes, dst, image []T) {
	area, from := p.Height*p.Width, p.pixelStrides()
	for i := range p.phases {
		switch ph := &p.phases[i]; {
		case ph.rows == 0:
		case from.Col == 1:
			routines[T]().copyStack(dst[p.plane(0, i)+ph.place:], stack{p.plane(1, 0), p.row}, image[ph.pixel:], stack{area, from.Row}, p.Channels, ph.rows, ph.cols)
		default:
			for channel := range p.Channels {
				copyMatrix(dst[p.plane(channel, i)+ph.place:], Strides{p.row, 1}, image[channel*area+ph.pixel:], from, ph.rows, ph.cols)
			}
		}
	}
}
