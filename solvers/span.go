package solvers

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"gonum.org/v1/gonum/floats"
)

// baseline is what a probe's value is compared with.
type baseline int

const (
	meanBaseline   baseline = iota // the mean of the probes
	anchorBaseline                 // the value at the weights
	mirrorBaseline                 // the mean of the probe and its opposite
)

func anchorIf(anchor bool) baseline {
	if anchor {
		return anchorBaseline
	}
	return meanBaseline
}

// maxDirections bounds Queries times History.
const maxDirections = 1 << 16

// A query is a direction with what was found along it.
type query struct {
	seed   uint64
	radius float64
	rise   float64 // the value less its baseline; the value itself if the baseline is pooled
}

// spanRule steps within the span of its recent directions. It is ZoVH, and with
// less of it ZoAR, ZOO and MeZO.
type spanRule[T kernel.Float] struct {
	stride[T]
	// history is a ring of whole steps; the next is written at oldest.
	history      []query
	oldest       int
	width, depth int // directions in a step, and steps in the ring

	pending struct {
		window           []query // the history with this step in it
		at, width, depth int
	}
	u         directions[T]
	slopes    []float64
	curvature curvature[T]
}

func (r *spanRule[T]) plan(o *searchOptions, w *weights[T], seed uint64) (int, bool, error) {
	if err := cmp.Or(checkSpan(o), r.begin(o, w)); err != nil {
		return 0, false, err
	}
	p := &r.pending
	p.window, p.at, p.width, p.depth = p.window[:0], 0, o.queries, o.history
	if o.decoupled {
		p.width *= 2
	}
	if p.width == r.width && p.depth == r.depth {
		p.window, p.at = append(p.window, r.history...), r.oldest
	}
	size := max(len(p.window), p.at+p.width)
	p.window = slices.Grow(p.window, size-len(p.window))[:size]
	for k := range p.width {
		p.window[p.at+k] = query{seed: random.Derive(seed, uint64(k)), radius: r.radius}
	}
	r.u.reserve(p.width*p.depth, w.dim)
	for k, q := range p.window {
		r.u.set(k, q.seed)
	}
	if o.baseline == mirrorBaseline {
		return 2 * p.width, false, nil
	}
	return p.width, o.baseline == anchorBaseline, nil
}

func checkSpan(o *searchOptions) error {
	size := float64(o.queries) * float64(o.history)
	switch {
	case o.queries < 1:
		return badSetting("Queries", float64(o.queries), "at least 1")
	case o.history < 1:
		return badSetting("History", float64(o.history), "at least 1")
	case size > maxDirections:
		return badSetting("Queries times History", size, fmt.Sprint("at most ", maxDirections))
	case o.exact && size > maxExactDirections:
		return badSetting("Queries times History", size, fmt.Sprint("at most ", maxExactDirections, " with ExactInverse"))
	case o.baseline == meanBaseline && o.queries == 1 && (!o.literal || o.history == 1):
		return errors.New("one probe does not differ from its own mean; raise Queries, or set Anchor")
	}
	return nonNegative("Regularization", o.lambda)
}

func (r *spanRule[T]) probe(dst []T, k int) {
	radius, p := r.radius, &r.pending
	if k >= p.width {
		radius, k = -radius, k-p.width
	}
	r.u.perturb(dst, r.w, radius, p.at+k)
}

func (r *spanRule[T]) propose(dst []T, centre float64, y []float64) error {
	o, p := r.o, &r.pending
	for k := range p.width {
		q := &p.window[p.at+k]
		switch {
		case o.baseline == anchorBaseline:
			q.rise = y[k] - centre
		case o.baseline == mirrorBaseline:
			q.rise = (y[k] - y[k+p.width]) / 2
		case o.literal:
			q.rise = y[k]
		default:
			set := y[k-k%o.queries:][:o.queries]
			q.rise = y[k] - y[0] - meanAbove(set, y[0])
		}
	}
	divisor := r.findSlopes()
	if o.curved {
		if err := r.curvature.precondition(r, dst, divisor); err != nil {
			return err
		}
	}
	// With the largest coefficient at 1, float32 holds the sum at any size of loss.
	unit := normalizeLargest(r.slopes)
	r.u.weigh(r.slopes)
	// Going backwards meets first the blocks that are still in the processor's cache.
	for offset := r.u.lastBlock(); offset >= 0; offset -= r.u.width {
		r.u.block(offset).combine(dst[offset:])
	}
	return r.descend(dst, unit)
}

// findSlopes sets each direction's share of the gradient, and returns the number
// it divided by: M, less one if the baseline is a mean.
func (r *spanRule[T]) findSlopes() float64 {
	o, window := r.o, r.pending.window
	sets := r.pending.width / o.queries // decoupled sampling makes two
	count := float64(len(window) / sets)
	divisor := count
	var pooled [2]float64
	if o.baseline == meanBaseline {
		divisor = max(1, count-1)
		if o.literal {
			for k, q := range window {
				pooled[k/o.queries%sets] += q.rise / count
			}
		}
	}
	r.slopes = r.slopes[:0]
	for k, q := range window {
		r.slopes = append(r.slopes, (q.rise-pooled[k/o.queries%sets])/(q.radius*divisor))
	}
	return divisor
}

// meanAbove is the mean of y − origin. It is exactly 0 on a plateau, where the
// normalised step would blow a rounding error up to a full stride.
func meanAbove(y []float64, origin float64) (mean float64) {
	for _, v := range y {
		mean += v - origin
	}
	return mean / float64(len(y))
}

// normalizeLargest divides x by its largest magnitude, unless that is 0, and returns it.
func normalizeLargest(x []float64) float64 {
	unit := floats.Norm(x, math.Inf(1))
	if unit > 0 {
		for i := range x {
			x[i] /= unit
		}
	}
	return unit
}

func (r *spanRule[T]) accept() {
	r.stride.accept()
	p := &r.pending
	r.history, p.window = p.window, r.history
	r.oldest, r.width, r.depth = (p.at+p.width)%(p.width*p.depth), p.width, p.depth
}

func (r *spanRule[T]) rescale(factor float64) {
	r.stride.rescale(factor)
	r.history, r.oldest = r.history[:0], 0
}

func (r *spanRule[T]) fields(c *codec) {
	r.stride.fields(c)
	list(c, &r.history, func(q *query) {
		c.uint64(&q.seed)
		c.float(&q.radius)
		c.float(&q.rise)
	})
	c.int(&r.oldest)
	c.int(&r.width)
	c.int(&r.depth)
	n, size := len(r.history), r.width*r.depth
	c.require(n == 0 && r.oldest == 0 || r.oldest < size && r.oldest <= n && n <= size && r.oldest%r.width+n%r.width == 0)
}
