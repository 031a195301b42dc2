package language

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
)

// A Generator runs texts through a model token by token. Keep it between calls, since it keeps its compiled passes and
// its KV caches. It is for one goroutine.
//
// It can try several variants of the trained weights at once. A variant is a flat vector of them, as a solver has it.
// No result depends on the other texts or variants of a call.
type Generator struct {
	// Batch is the most prompts that are continued together. The default is 32. Fewer are if their caches would be large.
	Batch int

	model   *Model
	threads int
	stages  []*stage
	heads   map[int]*decoder
	logits  []float32 // the reader's copy

	variants int                       // that the adapters have room for
	adapters map[string]gorgonia.Value // (variants, inputs, outputs), by the name of a matrix
	tuned    []gorgonia.Value          // the one variant at hand, if all weights are trained
}

// mostCached is the number of bytes in the KV caches from which a batch takes no further text.
const mostCached = 256 << 20

// NewGenerator returns a generator that uses at most so many cores; 0 means all. It follows the model's training.
func (m *Model) NewGenerator(threads int) *Generator {
	g := &Generator{model: m, threads: threads, heads: map[int]*decoder{}}
	for block := range m.blocks {
		adapted := slices.ContainsFunc(m.projections(block), func(p projection) bool { return m.values[p.name()+loraA] != nil })
		if block == 0 || adapted && !g.top().varies {
			g.stages = append(g.stages, &stage{first: block, varies: adapted, decoders: map[decoderKind]*decoder{}})
		}
		g.top().caches = append(g.top().caches, graph.NewKVCache(m.kvHeads, m.headWidth))
	}
	return g
}

func (g *Generator) top() *stage { return g.stages[len(g.stages)-1] }

// A sequence is a text under one variant of the weights.
type sequence struct {
	row, variant int
	tokens       []int
	prompt       int // the number of tokens before the answer
	room         int // for further tokens in the caches

	placed int    // the tokens that the trees have
	places [2]int // of the last of them, by stage
}

// An ask is a token whose logits are wanted.
type ask struct {
	*sequence
	position, place int
}

// A reader is given the logits after a position of a sequence. It may change them, and may append a token, which is run next.
type reader func(s *sequence, position int, logits []float32)

// decode runs each text under each variant, or under the model's own weights if there are none.
// It reads the logits from the last token of the prompt on.
func (g *Generator) decode(ctx context.Context, variants [][]float32, texts []sequence, read reader) error {
	for _, s := range texts {
		if err := cmp.Or(within("its length", s.prompt, g.model.context), within("its length", len(s.tokens), g.model.context), g.model.checkTokens(s.tokens)); err != nil {
			return fmt.Errorf("language: prompt %d: %w", s.row, err)
		}
	}
	slices.SortStableFunc(texts, func(a, b sequence) int { return slices.Compare(a.tokens, b.tokens) }) // so that a batch shares much
	count := max(1, len(variants))
	together := count
	if g.model.Tuning.AllWeights {
		together = 1
	}
	for first := 0; first < count; first += together {
		if err := g.load(variants[first:min(first+together, len(variants))]); err != nil {
			return err
		}
		var rest []*sequence
		for _, s := range texts {
			for s.variant = first; s.variant < first+together; s.variant++ {
				s.tokens = slices.Clip(s.tokens)
				rest = append(rest, new(s))
			}
		}
		if err := g.model.queue().Reading(g.loaded(), func() error { return g.inBatches(ctx, rest, cmp.Or(g.Batch, 32)*together, read) }); err != nil {
			return err
		}
	}
	return nil
}

func (g *Generator) inBatches(ctx context.Context, rest []*sequence, most int, read reader) error {
	for len(rest) > 0 {
		asks, taken := g.admit(rest, most)
		if err := g.finish(ctx, asks, read); err != nil {
			return err
		}
		rest = rest[taken:]
	}
	return nil
}

// loaded returns the memory of the variants at hand, which a GPU would otherwise be sent for each token.
func (g *Generator) loaded() (pieces [][]byte) {
	for i, name := range g.model.trained {
		value := g.adapters[name]
		if g.model.Tuning.AllWeights {
			value = g.tuned[i]
		}
		pieces = append(pieces, device.Bytes(dense.Memory[float32](value)))
	}
	return pieces
}

// load makes the variants those that the decoders read.
func (g *Generator) load(variants [][]float32) error {
	m, size := g.model, 0
	for _, name := range m.trained {
		size += m.values[name].Size()
	}
	if i := slices.IndexFunc(variants, func(w []float32) bool { return len(w) != size }); i >= 0 {
		return fmt.Errorf("language: a variant has %d weights, and the model trains %d", len(variants[i]), size)
	}
	if count := max(1, len(variants)); count > g.variants {
		g.variants, g.adapters = count, map[string]gorgonia.Value{}
		clear(g.top().decoders)
	}
	g.tuned = g.tuned[:0]
	at := 0
	for _, name := range m.trained {
		own, shape := m.elements(name), m.values[name].Shape()
		part := func(variant int) []float32 {
			if len(variants) == 0 {
				return own
			}
			return variants[variant][at:][:len(own)]
		}
		if m.Tuning.AllWeights {
			g.tuned = append(g.tuned, newTensor(part(0), shape...))
		} else {
			if g.adapters[name] == nil {
				g.adapters[name] = newTensor(make([]float32, g.variants*len(own)), g.variants, shape[1], shape[0])
			}
			for i := range max(1, len(variants)) {
				kernel.Transpose(dense.Memory[float32](g.adapters[name])[i*len(own):], part(i), shape[0], shape[1], shape[1])
			}
		}
		at += len(own)
	}
	return nil
}

// admit starts a batch with as many of the sequences as suit it, and reserves all the memory that they may need.
func (g *Generator) admit(sequences []*sequence, most int) (asks []ask, taken int) {
	for _, s := range g.stages {
		s.reset()
	}
	m, further := g.model, 0
	for bytes := 0; taken < min(len(sequences), max(1, most)) && bytes < mostCached; taken++ {
		asks, further, bytes = g.place(asks, sequences[taken]), further+pagesFor(sequences[taken].room), 0
		for _, s := range g.stages {
			bytes += (len(s.filled) + further) * len(s.caches) * graph.PageSize * 2 * m.kvHeads * m.headWidth * 4
		}
	}
	for _, s := range g.stages {
		pages := len(s.filled) + further
		if pages*graph.PageSize*m.width <= len(s.results) {
			continue
		}
		pages += pages / 4 // or each batch that is a little larger than the last would make garbage
		s.results = make([]float32, pages*graph.PageSize*m.width)
		for _, cache := range s.caches {
			cache.Reserve(pages)
		}
	}
	// An adapter then meets its tokens in one run.
	slices.SortFunc(asks, func(a, b ask) int { return cmp.Or(a.variant-b.variant, a.place-b.place) })
	return asks, taken
}

// place adds a sequence's new tokens to the trees, and appends those whose logits are wanted.
func (g *Generator) place(asks []ask, s *sequence) []ask {
	if s.placed == 0 {
		s.places = [2]int{-1, -1}
	}
	for ; s.placed < len(s.tokens); s.placed++ {
		wanted, place := s.placed >= s.prompt-1, 0
		for i, stage := range g.stages {
			b := branch{previous: s.places[i], token: s.tokens[s.placed], wanted: wanted || stage != g.top()}
			if stage.varies {
				b.variant = s.variant
			}
			place = stage.add(b, s.placed, place)
			s.places[i] = place
		}
		if wanted {
			asks = append(asks, ask{s, s.placed, place})
		}
	}
	return asks
}

// finish runs a batch until the reader adds no token. A sequence that has ended costs nothing more.
func (g *Generator) finish(ctx context.Context, asks []ask, read reader) error {
	for len(asks) > 0 {
		var below *stage
		for _, s := range g.stages {
			if err := g.run(ctx, s, below); err != nil {
				return err
			}
			below = s
		}
		if err := g.readLogits(ctx, asks, read); err != nil {
			return err
		}
		var next []ask
		for _, a := range asks {
			next = g.place(next, a.sequence)
		}
		asks = next
	}
	return nil
}

// readLogits computes them once for neighbouring asks of one place, such as the words of a choice make.
func (g *Generator) readLogits(ctx context.Context, asks []ask, read reader) error {
	m := g.model
	places := slices.CompactFunc(slices.Clone(asks), func(a, b ask) bool { return a.place == b.place })
	for len(places) > 0 {
		size := passSize(len(places), mostLogits)
		d, err := g.head(size)
		if err != nil {
			return err
		}
		part := places[:min(len(places), size)]
		for i, a := range part {
			copy(d.below[i*m.width:][:m.width], g.top().results[a.place*m.width:])
		}
		all, err := g.pass(ctx, d)
		if err != nil {
			return err
		}
		for i, a := range part {
			logits := all[i*m.vocabulary:][:m.vocabulary]
			if !kernel.Finite(logits) {
				return fmt.Errorf("language: the logits after %.200q are not finite", m.Decode(a.tokens[:a.position+1]))
			}
			for ; len(asks) > 0 && asks[0].place == a.place; asks = asks[1:] {
				g.logits = append(g.logits[:0], logits...)
				read(asks[0].sequence, asks[0].position, g.logits)
			}
		}
		places = places[len(part):]
	}
	return nil
}
