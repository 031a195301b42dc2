package language

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/models"
)

// Prompts are completed in groups of at most so many rows, whose keys and values cover at most so many tokens.
const (
	groupRows   = 16
	groupTokens = 1024
)

// Complete continues each prompt with the likeliest token, again and again. It stops before a token that ends a text,
// after limit tokens, or at the end of the model's context. threads limits the cores; 0 means all.
func (m *Model) Complete(ctx context.Context, prompts [][]int, limit, threads int) ([][]int, error) {
	order := make([]int, len(prompts))
	for i, prompt := range prompts {
		if err := cmp.Or(within("its length", len(prompt), m.context), m.checkTokens(prompt)); err != nil {
			return nil, fmt.Errorf("language: prompt %d: %w", i, err)
		}
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(prompts[b]) - len(prompts[a]) })
	answers, limit := make([][]int, len(prompts)), min(limit, m.context)
	for len(order) > 0 && limit > 0 {
		longest := len(prompts[order[0]])
		group := make([][]int, min(len(order), groupRows, max(1, groupTokens/(longest+limit))))
		for i := range group {
			group[i] = slices.Clone(prompts[order[i]])
		}
		if err := m.completeGroup(ctx, group, limit, threads); err != nil {
			return nil, err
		}
		for i, text := range group {
			answers[order[i]] = text[len(prompts[order[i]]):]
		}
		order = order[len(group):]
	}
	return answers, nil
}

// completeGroup extends the texts, of which the first is the longest. One pass fills the cache, and each later one takes one token.
func (m *Model) completeGroup(ctx context.Context, texts [][]int, limit, threads int) error {
	cache := newKVCache(len(texts), min(len(texts[0])+limit, m.context))
	d, err := m.newDecoder(cache, len(texts[0]), threads)
	ended := make([]bool, len(texts))
	for step := 0; err == nil && step < limit && slices.Contains(ended, false); step++ {
		if step == 1 {
			d, err = m.newDecoder(cache, 1, threads)
		}
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = d.run(texts, ended)
		}
		for row := 0; err == nil && row < len(texts); row++ {
			logits := dense.Memory[float32](d.logits.Value())[row*m.vocabulary:][:m.vocabulary]
			next := slices.Index(logits, slices.Max(logits))
			if next < 0 {
				return fmt.Errorf("language: the logits after %q are not finite", m.Decode(texts[row]))
			}
			if ended[row] = ended[row] || slices.Contains(m.end, next); !ended[row] {
				texts[row] = append(texts[row], next)
				ended[row] = len(texts[row]) > m.context
			}
		}
	}
	return err
}

// A decoder runs a number of tokens from each row through the model.
type decoder struct {
	cache             *kvCache
	machine           *graph.Machine
	length, past      int // of the tokens that it takes, and of the cached ones that they may see
	tokens, positions []int
	mask, selected    []float32
	logits            node
}

func (m *Model) newDecoder(cache *kvCache, length, threads int) (*decoder, error) {
	d, rows := &decoder{cache: cache, length: length, past: cache.past()}, len(cache.lengths)
	d.tokens, d.positions = make([]int, rows*length), make([]int, rows*length)
	d.mask, d.selected = make([]float32, rows*length*(d.past+length)), make([]float32, rows*length)
	_, err := m.build(rows, length, func(n *network) *models.Model {
		n.tokens, n.positions = n.Bind("tokens", newTensor(d.tokens, rows, length)), n.Bind("positions", newTensor(d.positions, rows, length))
		n.mask, n.selected = n.Bind("mask", newTensor(d.mask, rows, length, d.past+length)), n.Bind("selected", newTensor(d.selected, rows, 1, length))
		n.cache = cache
		d.logits = n.logits(n.hidden())
		return new(models.Model)
	})
	if err == nil {
		d.machine, err = graph.NewMachine(d.logits.Graph(), graph.Threads(threads))
	}
	return d, err
}

// run takes from each text that has not ended the tokens that are not in the cache, and puts them there.
func (d *decoder) run(texts [][]int, ended []bool) error {
	clear(d.mask)
	clear(d.selected)
	for row, text := range texts {
		cached := d.cache.lengths[row]
		for i := 0; !ended[row] && cached+i < len(text); i++ {
			at, position := row*d.length+i, cached+i
			d.tokens[at], d.positions[at] = text[position], position
			keys := d.mask[at*(d.past+d.length):][:d.past+d.length]
			kernel.Fill(keys[:cached], 1)
			kernel.Fill(keys[d.past:][:i+1], 1)
			if position == len(text)-1 {
				d.selected[at] = 1
			}
		}
	}
	if err := d.machine.RunAll(); err != nil {
		return err
	}
	for row, text := range texts {
		if !ended[row] {
			d.cache.store(row, len(text))
		}
	}
	return nil
}
