package kernel

import "slices"

// FilterGrad overwrites df with the filters' gradient.
func (c *Conv[T]) FilterGrad(df, x, dy []T) {
	c.start(c.passes.filter, nil, c.inputs(x), c.outputs(dy))
	total := c.partial(0)
	for group := 1; group < c.groups; group++ {
		AddScaled(total, total, 1, c.partial(group))
	}
	c.storeFilters(df, total)
}

func (c *Conv[T]) filterGrad(worker, group int) {
	clear(c.partial(group))
	c.clearPadding(worker)
	for i, end := share(c.Batch, c.groups, group); i < end; i++ {
		c.addFilterGrad(c.partial(group), worker, i)
	}
}

// SampleFilterGrads writes the filters' gradient from image i alone at dst[i*rowStride:].
func (c *Conv[T]) SampleFilterGrads(dst []T, rowStride int, x, dy []T) {
	c.dstRow = rowStride
	c.start(c.passes.sample, dst[:span(c.Batch, c.filters*c.taps, rowStride, 1)], c.inputs(x), c.outputs(dy))
}

func (c *Conv[T]) sampleGrads(worker, group int) {
	c.clearPadding(worker)
	for i, end := share(c.Batch, c.groups, group); i < end; i++ {
		clear(c.partial(group))
		c.addFilterGrad(c.partial(group), worker, i)
		c.storeFilters(c.dst[i*c.dstRow:], c.partial(group))
	}
}

func (c *Conv[T]) partial(group int) []T { return c.partials[group*c.partialSize():][:c.partialSize()] }

func (c *Conv[T]) storeFilters(df, partial []T) {
	if c.pixels == nil {
		Transpose(df, partial, c.taps, c.filters, c.paddedFilters())
		return
	}
	for i := 0; i < c.filters*c.taps; i += c.taps {
		Transpose(df[i:], partial[i:], c.KernelH*c.KernelW, c.Channels, c.Channels)
	}
}

func (c *Conv[T]) clearPadding(worker int) {
	image, grad, _ := c.workspace(worker)
	clear(image)
	clear(grad)
}

// spreadGrad writes image i's output gradient in rows as long as those of the planes, after some zeros.
func (c *Conv[T]) spreadGrad(grad []T, i, zeros int) {
	c.routines.copyStack(grad[zeros:], stack{c.gradRow, c.row}, c.output(c.b, i), c.outputStack(), c.filters, c.OutH, c.OutW)
}

func (c *Conv[T]) addFilterGrad(partial []T, worker, i int) {
	const block = 2048 // of the run, so that its pieces stay in the cache
	image, grad, _ := c.workspace(worker)
	if c.pixels != nil {
		c.addPixelsGrad(partial, image, c.input(c.a, i), c.output(c.b, i), c.output(c.b, min(i+1, c.Batch-1)))
		return
	}
	spread(&c.planes, image, c.input(c.a, i))
	c.spreadGrad(grad, i, 0)
	m := c.paddedFilters()
	for l := 0; l < c.run; l += block {
		for tap := 0; tap < c.taps; tap += tapGroup {
			offsets, k := c.offsets[tap:][:tapGroup], min(block, c.run-l)
			c.routines.correlate(operand(partial[tap*m:], tapGroup*m), operand(grad[l:], span(m, k, c.gradRow, 1)),
				operand(image[l:], slices.Max(offsets)+k), offsets, m, k, c.gradRow)
		}
	}
}

// InputGrad overwrites dx with the images' gradient.
func (c *Conv[T]) InputGrad(dx, f, dy []T) {
	turned, area := c.turned[:0], c.KernelH*c.KernelW
	for _, ph := range c.phases {
		for channel := range c.Channels {
			for filter := range c.filters {
				for _, tap := range ph.taps {
					turned = append(turned, f[filter*c.taps+channel*area+tap])
				}
			}
		}
	}
	c.start(c.passes.input, c.inputs(dx), turned, c.outputs(dy))
}

// inputGrad finds each phase of the image as a convolution of the output gradient, with the shifts reversed.
func (c *Conv[T]) inputGrad(worker, group int) {
	_, grad, result := c.workspace(worker)
	clear(grad)
	area := c.Height * c.Width
	for i, end := share(c.Batch, c.groups, group); i < end; i++ {
		c.spreadGrad(grad, i, c.reach)
		dx, filters := c.input(c.dst, i), c.a
		if c.phases[0].rows*c.phases[0].cols < area {
			clear(dx) // some pixels may meet no tap
		}
		for p, ph := range c.phases {
			if ph.rows > 0 {
				run := runLength(ph.rows, ph.cols, c.row, c.lanes)
				c.routines.multiplyRuns(result, filters, grad, c.back[p], c.Channels, run, dx, c.output(c.b, min(i+1, end-1)))
				c.collect(dx, result, run, &c.phases[p])
			}
			filters = filters[c.Channels*len(c.back[p]):]
		}
	}
}

// collect writes one phase of an image from a plane for each channel, which start run apart.
func (c *Conv[T]) collect(image, planes []T, run int, ph *phase) {
	area, to := c.Height*c.Width, c.pixelStrides()
	if to.Col == 1 {
		c.routines.copyStack(image[ph.pixel:], stack{area, to.Row}, planes, stack{run, c.row}, c.Channels, ph.rows, ph.cols)
		return
	}
	for channel := range c.Channels {
		copyMatrix(image[channel*area+ph.pixel:], to, planes[channel*run:], Strides{c.row, 1}, ph.rows, ph.cols)
	}
}
