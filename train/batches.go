package train

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
)

// A batch is rows for a graph of one length.
type batch struct {
	rows   []int
	length int
}

// A bucketing cuts an epoch over a set into batches of like length.
type bucketing struct {
	size    int
	resized bool    // whether there are graphs for short batches
	order   []int   // all rows, by the length of their graph
	buckets []batch // the runs of order that have one length
	batches []batch // other runs of order; those that end a bucket may be short
}

func newBucketing[T graph.Float](data examples[T], f *feed[T]) *bucketing {
	p := &bucketing{size: f.batch, resized: f.model.Resize != nil, order: make([]int, data.rows())}
	for i := range p.order {
		p.order[i] = i
	}
	fixed, padded := data.length(f), f.mask.node != nil
	length := func(int) int { return fixed }
	if lengths := data.lengths(); lengths != nil && f.model.Resize != nil {
		length = func(row int) int { return lengths[row] }
		if longest := slices.Max(lengths); padded {
			length = func(row int) int { return min(roundUp(lengths[row]), longest) }
		}
		slices.SortStableFunc(p.order, func(a, b int) int { return length(a) - length(b) })
	}
	for rest := p.order; len(rest) > 0; {
		n := 1
		for n < len(rest) && length(rest[n]) == length(rest[0]) {
			n++
		}
		p.buckets, rest = append(p.buckets, batch{rest[:n], length(rest[0])}), rest[n:]
	}
	runs := p.buckets
	if padded { // a batch may reach into the next bucket
		runs = []batch{{rows: p.order}}
	}
	for _, run := range runs {
		for rows := range slices.Chunk(run.rows, p.size) {
			p.batches = append(p.batches, batch{rows, length(rows[len(rows)-1])})
		}
	}
	return p
}

// roundUp allows four lengths between a power of two and the next. So there are few graphs, and less than a fifth is padding.
func roundUp(length int) int {
	step := 1 << max(bits.Len(uint(length))-3, 0)
	return (length + step - 1) / step * step
}

// filled returns b or, if it is short and the model cannot be resized, b filled up with rows from the start.
// The graph then never sees made-up values.
func (p *bucketing) filled(b batch) batch {
	if p.resized || len(b.rows) == p.size {
		return b
	}
	b.rows = slices.Clone(b.rows)
	for len(b.rows) < p.size {
		b.rows = append(b.rows, p.order[:min(len(p.order), p.size-len(b.rows))]...)
	}
	return b
}

// A sampler gives each step its batch, which depends on nothing but the seed and the step.
type sampler struct {
	*bucketing
	seed    uint64
	replace bool

	sorted   []int // order before any shuffle
	shuffled []int // the order of the batches in the epoch below
	epoch    int
	drawn    []int
	pcg      rand.PCG
	rng      *rand.Rand
}

func newSampler(p *bucketing, seed uint64, replace bool) *sampler {
	s := &sampler{bucketing: p, seed: seed, replace: replace, sorted: slices.Clone(p.order), shuffled: make([]int, len(p.batches)), epoch: -1, drawn: make([]int, p.size)}
	s.rng = rand.New(&s.pcg)
	return s
}

func (s *sampler) batch(step int) batch {
	if s.replace {
		return s.draw(step)
	}
	if epoch := step / len(s.batches); epoch != s.epoch {
		s.shuffle(epoch)
	}
	return s.filled(s.batches[s.shuffled[step%len(s.batches)]])
}

// shuffle mixes the rows within each bucket, which the batches are views of, and then the batches.
func (s *sampler) shuffle(epoch int) {
	s.epoch = epoch
	s.pcg.Seed(s.seed, random.Derive(s.seed, uint64(epoch)))
	mix := func(x []int) { s.rng.Shuffle(len(x), func(i, j int) { x[i], x[j] = x[j], x[i] }) }
	copy(s.order, s.sorted)
	for _, bucket := range s.buckets {
		mix(bucket.rows)
	}
	for i := range s.shuffled {
		s.shuffled[i] = i
	}
	mix(s.shuffled)
}

// draw chooses a bucket in proportion to its size and then rows within it, so that all rows are equally likely.
func (s *sampler) draw(step int) batch {
	s.pcg.Seed(s.seed, random.Derive(s.seed, uint64(step)))
	buckets := s.buckets
	for at := s.rng.IntN(len(s.order)); at >= len(buckets[0].rows); buckets = buckets[1:] {
		at -= len(buckets[0].rows)
	}
	for i := range s.drawn {
		s.drawn[i] = buckets[0].rows[s.rng.IntN(len(buckets[0].rows))]
	}
	return batch{s.drawn, buckets[0].length}
}
