package language

import (
	"context"
	"math/bits"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/internal/expr"
)

// A stage is a run of blocks with their KV caches. The blocks below the first adapter make a stage of their own,
// which all variants of the weights share.
type stage struct {
	tree
	first    int
	caches   []*graph.KVCache // one for each block
	varies   bool             // it has adapters
	results  []float32        // a row for each place
	decoders map[decoderKind]*decoder
}

// A decoderKind is all that a decoder is compiled for. It serves tokens of any texts, at any positions.
type decoderKind struct {
	tokens int
	wanted bool // if not, it stops at the last block's keys and values
}

// A decoder is a compiled pass over a fixed number of tokens.
type decoder struct {
	objective *graph.Objective[float32]
	weights   gorgonia.Nodes

	tokens, positions      []int
	links, variants, below []float32
}

// A decoding is what a network has only in a decoder.
type decoding struct {
	stage           *stage
	adapters        map[string]gorgonia.Value
	links, variants node
	written         node // by the latest block
}

// The most tokens in a pass through the blocks, and through the output layer, whose result is far wider.
const (
	mostTokens = 256
	mostLogits = 64
)

// passSize returns the power of two that suits the next pass over so many tokens.
func passSize(tokens, most int) int {
	const overhead = 12 // reading the weights once more takes about as long as so many tokens do
	size := min(most, 1<<bits.Len(uint(tokens-1)))
	if size-tokens > overhead {
		return size / 2
	}
	return size
}

// run takes a stage's pending tokens through its blocks. below is the stage before it, or nil.
func (g *Generator) run(ctx context.Context, s, below *stage) error {
	width := g.model.width
	for _, wanted := range []bool{false, true} { // a token that is not wanted follows none that is
		rest := slices.DeleteFunc(slices.Clone(s.pending), func(a arrival) bool { return a.wanted != wanted })
		for len(rest) > 0 {
			d, err := g.decoder(s, decoderKind{passSize(len(rest), mostTokens), wanted})
			if err != nil {
				return err
			}
			part := rest[:min(len(rest), len(d.tokens))]
			d.show(part, below, width)
			results, err := g.pass(ctx, d)
			if err != nil {
				return err
			}
			for i := 0; wanted && i < len(part); i++ {
				copy(s.results[part[i].place*width:][:width], results[i*width:])
			}
			rest = rest[len(part):]
		}
	}
	s.pending = s.pending[:0]
	return nil
}

// show writes the decoder's inputs. Its other rows are padding, and keep whatever they had but their places.
func (d *decoder) show(part []arrival, below *stage, width int) {
	for i := range d.tokens {
		d.links[2*i] = -1
	}
	for i, a := range part {
		d.tokens[i], d.positions[i], d.variants[i] = a.token, a.position, float32(a.variant)
		d.links[2*i], d.links[2*i+1] = float32(a.place), float32(a.previous)
		if below != nil {
			copy(d.below[i*width:][:width], below.results[a.below*width:])
		}
	}
}

func (g *Generator) pass(ctx context.Context, d *decoder) ([]float32, error) {
	for i, value := range g.tuned {
		if err := gorgonia.Let(d.weights[i], value); err != nil {
			return nil, err
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if _, err := d.objective.Losses(nil); err != nil {
		return nil, err
	}
	return d.objective.Output(), nil
}

// decoder compiles one when it is first needed.
func (g *Generator) decoder(s *stage, kind decoderKind) (_ *decoder, err error) {
	if d := s.decoders[kind]; d != nil {
		return d, nil
	}
	size := kind.tokens
	d := &decoder{tokens: make([]int, size), positions: make([]int, size), links: make([]float32, 2*size), variants: make([]float32, size)}
	err = g.compile(d, size, func(n *network) (x node) {
		n.tokens, n.positions = n.Bind("tokens", newTensor(d.tokens, size, 1)), n.Bind("positions", newTensor(d.positions, size, 1))
		n.decoding = &decoding{stage: s, adapters: g.adapters}
		n.decoding.links, n.decoding.variants = n.Bind("links", newTensor(d.links, size, 2)), n.Bind("variants", newTensor(d.variants, size, 1))
		if s.first == 0 {
			x = n.embed()
		} else {
			x = d.bindBelow(n)
		}
		if x = n.throughBlocks(x, s.first, s.first+len(s.caches)); kind.wanted {
			return x
		}
		return n.decoding.written
	})
	if err == nil {
		s.decoders[kind] = d
	}
	return d, err
}

// head returns the decoder that turns so many results of the last block into logits.
func (g *Generator) head(size int) (_ *decoder, err error) {
	d := g.heads[size]
	if d == nil {
		d = new(decoder)
		if err = g.compile(d, size, func(n *network) node { return n.logits(n.unembed(d.bindBelow(n))) }); err == nil {
			g.heads[size] = d
		}
	}
	return d, err
}

func (d *decoder) bindBelow(n *network) node {
	d.below = make([]float32, n.batch*n.width)
	return n.Bind("below", newTensor(d.below, n.batch, n.width))
}

func (g *Generator) compile(d *decoder, size int, result func(*network) node) error {
	model, err := g.model.build(size, 1, func(n *network) *models.Model { return &models.Model{Output: result(n)} })
	if err == nil {
		d.weights = model.Weights
		d.objective, err = graph.NewObjective[float32](model.Output, nil, graph.Threads(g.threads), graph.On(model.Device))
	}
	return err
}

// attendCached writes a block's keys and values to its cache, and attends there. Each row of the batch is one token.
func (n *network) attendCached(block int, queries, keys, values node) node {
	d := n.decoding
	cache := d.stage.caches[block-d.stage.first]
	queries, keys, values = n.byToken(queries), n.byToken(keys), n.byToken(values)
	d.written = n.Do(func() (node, error) { return cache.Write(keys, values, d.links) })
	return n.Binary(cache.Attend, queries, d.written)
}

// lowRankByVariant is LowRank, with the adapter of each token's own variant.
func (n *network) lowRankByVariant(name string, adapter expr.Adapter, x node) node {
	times := func(x node, name string) node {
		matrices := n.Bind(name+" by variant", n.decoding.adapters[name])
		return n.Do(func() (node, error) { return graph.GroupedProduct(x, matrices, n.decoding.variants) })
	}
	return times(n.Mul(times(x, name+loraA), adapter.Scale), name+loraB)
}
