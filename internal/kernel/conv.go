package kernel

// A Conv is a convolution of fixed shape. Images and outputs are NCHW; filters are (filters, Channels, KernelH, KernelW).
//
// It works an image at a time on [planes], as matrix products whose second operand is a table of offsets.
// Padding is multiplied like any zero, so an operand that is not finite may spread NaN through a gradient.
type Conv[T Float] struct {
	planes
	pixels        *pixels // if set, the layout for the filters' gradient
	routines      *table[T]
	filters, taps int     // taps counts those of all channels
	offsets       []int   // of each tap's run, with spares to make a multiple of tapGroup
	back          [][]int // for each phase, the offsets of its (filter, tap) runs in a spread output gradient
	gradRow       int     // elements for each filter in a spread output gradient

	pool            *Pool
	threads, groups int
	partials        []T // each group's filter gradient, in the order that its layout gives
	turned          []T // the filters by phase, as Channels × (filters, taps of the phase)

	pass      func(c *Conv[T], worker, group int) // the running job
	dst, a, b []T
	dstRow    int
	passes    struct {
		forward, filter, sample, input func(c *Conv[T], worker, group int)
	}
}

const (
	// tapGroup is the number of taps that a table's correlate takes at once.
	tapGroup = 3
	// imageGroups bounds the parts of a batch. It is fixed, so that the sum over parts is the same on any number of threads.
	imageGroups = 16
)

// NewConv plans a convolution.
func NewConv[T Float](w Window, filters int, pool *Pool) *Conv[T] {
	t := routines[T]()
	c := &Conv[T]{planes: newPlanes(w, t.panelLanes), pixels: newPixels(w, t.panelLanes), routines: t, filters: filters, taps: w.Channels * w.KernelH * w.KernelW, pool: pool.orSerial()}
	c.offsets = append(c.tapOffsets(), make([]int, roundUp(c.taps, tapGroup)-c.taps)...)
	c.gradRow = roundUp(c.reach+c.size+2*c.lanes, c.lanes)
	for _, ph := range c.phases {
		var back []int
		for f := range filters {
			for _, shift := range ph.shifts {
				back = append(back, f*c.gradRow+c.reach+ph.place-shift)
			}
		}
		c.back = append(c.back, back)
	}
	work := w.Batch * filters * c.taps * c.run
	c.groups = max(1, min(imageGroups, w.Batch/4, work/taskWork))
	c.threads = min(c.groups, c.pool.threadsFor(work))
	c.partials, c.turned = make([]T, c.groups*c.partialSize()), make([]T, filters*c.taps)
	c.passes.forward, c.passes.filter = (*Conv[T]).forward, (*Conv[T]).filterGrad
	c.passes.sample, c.passes.input = (*Conv[T]).sampleGrads, (*Conv[T]).inputGrad
	reserve[T](c.pool, c.threads, c.imageSize()+c.gradSize()+max(filters, w.Channels)*c.gradRow)
	return c
}

func (c *Conv[T]) paddedFilters() int { return roundUp(c.filters, c.routines.filterGroup) }
func (c *Conv[T]) imageSize() int {
	return roundUp(max(c.plane(c.Channels, 0)+2*c.lanes, c.pixels.size()), c.lanes)
}
func (c *Conv[T]) gradSize() int    { return c.paddedFilters() * c.gradRow }
func (c *Conv[T]) partialSize() int { return len(c.offsets) * c.paddedFilters() }

// workspace returns a worker's room for one image, one output gradient and one result.
func (c *Conv[T]) workspace(worker int) (image, grad, result []T) {
	s := scratch[T](c.pool, worker)
	return s[:c.imageSize()], s[c.imageSize():][:c.gradSize()], s[c.imageSize()+c.gradSize():]
}

func (c *Conv[T]) inputs(x []T) []T  { return x[:c.Batch*c.Channels*c.Height*c.Width] }
func (c *Conv[T]) outputs(y []T) []T { return y[:c.Batch*c.filters*c.OutH*c.OutW] }

func (c *Conv[T]) input(x []T, i int) []T  { return nth(x, i, c.Channels*c.Height*c.Width) }
func (c *Conv[T]) output(y []T, i int) []T { return nth(y, i, c.filters*c.OutH*c.OutW) }
func (c *Conv[T]) outputStack() stack      { return stack{c.OutH * c.OutW, c.OutW} }

func nth[T Float](x []T, i, size int) []T { return x[i*size:][:size] }

func (c *Conv[T]) start(pass func(*Conv[T], int, int), dst, a, b []T) {
	c.pass, c.dst, c.a, c.b = pass, dst, a, b
	c.pool.run(c, c.groups, c.threads)
	c.dst, c.a, c.b = nil, nil, nil
}

func (c *Conv[T]) task(worker, group int) { c.pass(c, worker, group) }

// Forward overwrites y with the images x filtered by f.
func (c *Conv[T]) Forward(y, x, f []T) {
	c.start(c.passes.forward, c.outputs(y), c.inputs(x), f[:c.filters*c.taps])
}

func (c *Conv[T]) forward(worker, group int) {
	image, _, result := c.workspace(worker)
	clear(image)
	for i, end := share(c.Batch, c.groups, group); i < end; i++ {
		spread(&c.planes, image, c.input(c.a, i))
		y := c.output(c.dst, i)
		c.routines.multiplyRuns(result, c.b, image, c.offsets[:c.taps], c.filters, c.run, y, c.input(c.a, min(i+1, end-1)))
		c.routines.copyStack(y, c.outputStack(), result, stack{c.run, c.row}, c.filters, c.OutH, c.OutW)
	}
}

// multiplyRuns sets the m×n matrix c to a times the matrix whose rows start at the offsets in b.
// The caller will want soon and then later.
func (t *table[T]) multiplyRuns(c, a, b []T, offsets []int, m, n int, soon, later []T) {
	s := panel{m: m, k: len(offsets), cRow: n, aRow: len(offsets), aCol: 1, offsets: offsets, ahead: aheadAll(soon, len(offsets))}
	for j := 0; j < n; j += s.n {
		if s.ahead.tiles == 0 && later != nil {
			s.ahead, later = aheadAll(later, s.k), nil
		}
		s.n = t.nextPanel(n-j, t.panelVectors*t.panelLanes)
		t.multiplyPanel(c[j:], a, b[j:], &s)
	}
}
