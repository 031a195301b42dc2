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

// A plan cuts a pass over a set into batches of like length.
type plan struct {
	size    int
	resized bool    // whether there are graphs for short batches
	order   []int   // all rows, by the length of their graph
	groups  []batch // the runs of order that have one length
	batches []batch // other runs of order; those that end a group may be short
}

func newPlan[T graph.Float](data examples[T], f *feed[T]) *plan {
	p := &plan{size: f.batch, resized: f.model.Resize != nil, order: make([]int, data.rows())}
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
		p.groups, rest = append(p.groups, batch{rest[:n], length(rest[0])}), rest[n:]
	}
	runs := p.groups
	if padded { // a batch may reach into the next group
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
func (p *plan) filled(b batch) batch {
	if p.resized || len(b.rows) == p.size {
		return b
	}
	b.rows = slices.Clone(b.rows)
	for len(b.rows) < p.size {
		b.rows = append(b.rows, p.order[:min(len(p.order), p.size-len(b.rows))]...)
	}
	return b
}

// A dealer gives each step its batch, which depends on nothing but the seed and the step.
type dealer struct {
	*plan
	seed    uint64
	replace bool

	sorted []int // order before any shuffle
	turns  []int // the order of the batches in the pass below
	pass   int
	drawn  []int
	pcg    rand.PCG
	rng    *rand.Rand
}

func newDealer(p *plan, seed uint64, replace bool) *dealer {
	d := &dealer{plan: p, seed: seed, replace: replace, sorted: slices.Clone(p.order), turns: make([]int, len(p.batches)), pass: -1, drawn: make([]int, p.size)}
	d.rng = rand.New(&d.pcg)
	return d
}

func (d *dealer) batch(step int) batch {
	if d.replace {
		return d.draw(step)
	}
	if pass := step / len(d.batches); pass != d.pass {
		d.shuffle(pass)
	}
	return d.filled(d.batches[d.turns[step%len(d.batches)]])
}

// shuffle mixes the rows within each group, which the batches are views of, and then the batches.
func (d *dealer) shuffle(pass int) {
	d.pass = pass
	d.pcg.Seed(d.seed, random.Derive(d.seed, uint64(pass)))
	mix := func(s []int) { d.rng.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] }) }
	copy(d.order, d.sorted)
	for _, group := range d.groups {
		mix(group.rows)
	}
	for i := range d.turns {
		d.turns[i] = i
	}
	mix(d.turns)
}

// draw chooses a group in proportion to its size and then rows within it, so that all rows are equally likely.
func (d *dealer) draw(step int) batch {
	d.pcg.Seed(d.seed, random.Derive(d.seed, uint64(step)))
	groups := d.groups
	for at := d.rng.IntN(len(d.order)); at >= len(groups[0].rows); groups = groups[1:] {
		at -= len(groups[0].rows)
	}
	for i := range d.drawn {
		d.drawn[i] = groups[0].rows[d.rng.IntN(len(groups[0].rows))]
	}
	return batch{d.drawn, groups[0].length}
}
