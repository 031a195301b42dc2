package kernel

// pixels is the layout in which the filters' gradient is a plain product. The padded image has its channels last,
// so the taps of one row of the filter meet one contiguous run at each position. Unlike [planes] it multiplies no
// surplus elements and reads the output's gradient in place, but it needs runs long enough to fill a panel.
type pixels struct {
	Window
	rows, cols int   // of the padded image, as far as any tap reaches
	positions  []int // where the window of each output starts
}

// newPixels returns nil if the layout does not suit w.
func newPixels(w Window, lanes int) *pixels {
	if w.DilationW != 1 || w.KernelW*w.Channels < 2*lanes {
		return nil
	}
	p := &pixels{Window: w, rows: span(w.OutH, w.KernelH, w.StrideH, w.DilationH), cols: span(w.OutW, w.KernelW, w.StrideW, 1)}
	for i := range w.OutH * w.OutW {
		p.positions = append(p.positions, p.index(i/w.OutW*w.StrideH, i%w.OutW*w.StrideW))
	}
	return p
}

func (p *pixels) index(row, col int) int { return (row*p.cols + col) * p.Channels }

func (p *pixels) size() int {
	if p == nil {
		return 0
	}
	return p.index(p.rows, 0)
}

// addPixelsGrad adds the filters' gradient from one image to partial, as (filters, KernelH, KernelW, Channels).
// It leaves the padding of room as it is.
func (c *Conv[T]) addPixelsGrad(partial, room, image, dy, nextDy []T) {
	p, t := c.pixels, c.routines
	if cols := min(p.Width, p.cols-p.PadW); cols > 0 {
		for row := range min(p.Height, p.rows-p.PadH) {
			gather(room[p.index(row+p.PadH, p.PadW):], p.Channels, image[row*p.Width:], Strides{1, p.Height * p.Width}, cols, p.Channels)
		}
	}
	run, area := p.KernelW*p.Channels, len(p.positions)
	for l, depth := 0, depthFor(area); l < area; l += depth {
		s := panel{m: c.filters, k: min(depth, area-l), cRow: c.taps, aRow: area, aCol: 1, offsets: p.positions[l:], add: true}
		s.ahead = aheadAll(nextDy[l*c.filters:][:s.k*c.filters], s.k)
		for row := range p.KernelH {
			for j := 0; j < run; j += s.n {
				s.n = t.nextPanel(run-j, t.widestPanel(2))
				t.multiplyPanel(partial[row*run+j:], dy[l:], room[p.index(row*p.DilationH, 0)+j:], &s)
			}
		}
	}
}
