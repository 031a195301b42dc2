package directions

import (
	"math"
	"slices"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gonum.org/v1/gonum/floats"
)

// A Query is a direction with what was found along it.
type Query struct {
	seed       uint64
	Radius     float64
	Difference float64 // the value less its baseline; the value itself if the baseline is pooled
}

// History holds the queries of the last steps, and their directions. A step calls
// Draw, fills in the differences of the fresh queries, and calls Accept if it succeeds.
type History[T vector.Float] struct {
	// kept is a ring of whole steps; the next is written at oldest.
	kept         []Query
	oldest       int
	width, depth int // directions in a step, and steps in the ring

	pending struct {
		window           []Query // kept, with this step in it
		at, width, depth int
	}
	u      directions[T]
	norms  []float64
	normed []uint64 // the seed whose norm each element of norms is
}

// Draw starts a step of width directions, which joins the depth−1 steps before it.
func (h *History[T]) Draw(w *flat.Weights[T], width, depth int, radius float64, seed uint64) {
	p := &h.pending
	p.window, p.at, p.width, p.depth = p.window[:0], 0, width, depth
	if width == h.width && depth == h.depth {
		p.window, p.at = append(p.window, h.kept...), h.oldest
	}
	size := max(len(p.window), p.at+width)
	p.window = slices.Grow(p.window, size-len(p.window))[:size]
	for k := range width {
		p.window[p.at+k] = Query{seed: random.Derive(seed, uint64(k)), Radius: radius}
	}
	h.u.reserve(w.Device, width*depth, w.Dim)
	for k, q := range p.window {
		h.u.set(k, q.seed)
	}
}

// Queries returns those of this step and of the steps that it reuses, in whole steps.
func (h *History[T]) Queries() []Query { return h.pending.window }

// Fresh returns this step's queries.
func (h *History[T]) Fresh() []Query { return h.pending.window[h.pending.at:][:h.pending.width] }

// Perturb sets dst to the weights plus radius times the k-th fresh direction.
func (h *History[T]) Perturb(dst vector.Vector[T], w *flat.Weights[T], radius float64, k int) {
	k += h.pending.at
	if u := h.CachedRow(k); u.Len() > 0 {
		w.Displace(dst, radius, u)
	} else {
		w.Perturb(dst, radius, h.u.seeds[k])
	}
}

// CachedRow returns the direction of the k-th query, or nothing if there are too many numbers to keep.
func (h *History[T]) CachedRow(k int) vector.Vector[T] {
	if !h.u.cached {
		return vector.Vector[T]{}
	}
	return h.u.data.Slice(k*h.u.stride, h.u.dim)
}

// Combine sets dst to Σ γₖuₖ over the queries, divided by the unit that it returns. It overwrites γ.
func (h *History[T]) Combine(dst vector.Vector[T], gamma []float64) (unit float64) {
	unit = NormalizeLargest(gamma)
	if !dst.OnCPU() {
		dst.Combine(gamma, h.u.seeds[:len(gamma)], false)
		return unit
	}
	h.u.weigh(gamma)
	// Going backwards meets first the blocks that are still in the processor's cache.
	for offset := h.u.lastBlock(); offset >= 0; offset -= h.u.width {
		h.u.block(offset).combine(dst.From(offset))
	}
	return unit
}

// Measure makes one pass over the directions. With g = Σ γₖuₖ, it adds each uₖ·g to
// dots and, unless gram is empty, each uₖ·uⱼ with j < k to that matrix. It returns
// each ‖uₖ‖². scratch has an element for each weight.
func (h *History[T]) Measure(dots, gram, gamma []float64, scratch vector.Vector[T]) (norms []float64) {
	m, seeds := len(gamma), h.u.seeds
	if len(h.normed) != m {
		h.norms, h.normed = make([]float64, m), make([]uint64, m)
	}
	if !scratch.OnCPU() {
		h.measureOnGPU(dots, gram, gamma, scratch)
		return h.norms
	}
	for k := range m {
		if h.normed[k] != seeds[k] {
			h.norms[k] = 0
		}
	}
	h.u.weigh(gamma)
	for offset := 0; offset < h.u.dim; offset += h.u.width {
		b := h.u.block(offset)
		b.combine(scratch)
		for k, dot := range b.project(scratch)[:m] {
			row := b.row(k)
			if dots[k] += float64(dot); h.normed[k] != seeds[k] {
				h.norms[k] += float64(row.Dot(row))
			}
			for j := 0; len(gram) > 0 && j < k; j++ {
				gram[k*m+j] += float64(row.Dot(b.row(j)))
			}
		}
	}
	copy(h.normed, seeds)
	return h.norms
}

func (h *History[T]) measureOnGPU(dots, gram, gamma []float64, scratch vector.Vector[T]) {
	m := len(gamma)
	seeds, found := h.u.seeds[:m], make([][2]float64, m+len(gram))
	scratch.Combine(gamma, seeds, false)
	scratch.ProjectTo(found, seeds)
	for k := 1; len(gram) > 0 && k < m; k++ {
		scratch.Normal(seeds[k], 0)
		scratch.ProjectTo(found[m+k*m:], seeds[:k])
	}
	h.u.device.Wait()
	for k := range m {
		dots[k], h.norms[k] = dots[k]+found[k][0], found[k][1]
	}
	for i := range gram {
		gram[i] += found[m+i][0]
	}
}

// NormalizeLargest divides x by its largest magnitude, unless that is 0, and returns it.
// With the largest coefficient at 1, float32 holds a sum of directions at any size of loss.
func NormalizeLargest(x []float64) float64 {
	unit := floats.Norm(x, math.Inf(1))
	if unit > 0 {
		for i := range x {
			x[i] /= unit
		}
	}
	return unit
}

// Accept keeps this step's queries.
func (h *History[T]) Accept() {
	p := &h.pending
	h.kept, p.window = p.window, h.kept
	h.oldest, h.width, h.depth = (p.at+p.width)%(p.width*p.depth), p.width, p.depth
}

// Forget drops all queries.
func (h *History[T]) Forget() { h.kept, h.oldest = h.kept[:0], 0 }

// Fields lists what a checkpoint holds.
func (h *History[T]) Fields(c *checkpoint.Codec) {
	checkpoint.List(c, &h.kept, func(q *Query) {
		c.Uint64(&q.seed)
		c.Float(&q.Radius)
		c.Float(&q.Difference)
	})
	c.Int(&h.oldest)
	c.Int(&h.width)
	c.Int(&h.depth)
	n, size := len(h.kept), h.width*h.depth
	c.Require(n == 0 && h.oldest == 0 || h.oldest < size && h.oldest <= n && n <= size && h.oldest%h.width+n%h.width == 0)
}
