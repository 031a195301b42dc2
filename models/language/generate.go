package language

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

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

// completeGroup extends the texts, of which the first is the longest. One pass reads them, and then each reads one token.
func (m *Model) completeGroup(ctx context.Context, texts [][]int, limit, threads int) error {
	c := &cache{capacity: min(len(texts[0])+limit, m.context), memory: map[string]*tensor.Dense{}, filled: make([]int, len(texts))}
	r, err := m.newReader(c, len(texts[0]), false, threads)
	ended := make([]bool, len(texts))
	for step := 0; err == nil && step < limit && slices.Contains(ended, false); step++ {
		if step == 1 {
			r, err = m.newReader(c, 1, true, threads)
		}
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = r.read(texts, ended)
		}
		for row := 0; err == nil && row < len(texts); row++ {
			logits := dense.Memory[float32](r.logits.Value())[row*m.vocabulary:][:m.vocabulary]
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

// A cache has the keys and values of the tokens that have been read.
type cache struct {
	capacity int
	memory   map[string]*tensor.Dense // each (rows, capacity, features)
	filled   []int                    // by row
}

// A reader runs a number of tokens from each row through the model.
type reader struct {
	*cache
	machine           *graph.Machine
	length, past      int // of the tokens that it reads, and of the cached ones that they may see
	tokens, positions []int
	visible, chosen   []float32
	logits            node
	fresh             map[string]*gorgonia.Value
}

func (m *Model) newReader(c *cache, length int, usesCache bool, threads int) (*reader, error) {
	r, rows := &reader{cache: c, length: length, fresh: map[string]*gorgonia.Value{}}, len(c.filled)
	if usesCache {
		r.past = c.capacity
	}
	r.tokens, r.positions = make([]int, rows*length), make([]int, rows*length)
	r.visible, r.chosen = make([]float32, rows*length*(r.past+length)), make([]float32, rows*length)
	_, err := m.build(rows, length, func(n *network) *models.Model {
		n.tokens, n.positions = n.bound("tokens", newTensor(r.tokens, rows, length)), n.bound("positions", newTensor(r.positions, rows, length))
		n.visible, n.chosen = n.bound("visible", newTensor(r.visible, rows, length, r.past+length)), n.bound("chosen", newTensor(r.chosen, rows, 1, length))
		n.remember = func(name string, fresh node) node {
			if n.err != nil {
				return nil
			}
			r.fresh[name] = new(gorgonia.Value)
			if gorgonia.Read(fresh, r.fresh[name]); !usesCache {
				c.memory[name] = newTensor(make([]float32, rows*c.capacity*fresh.Shape()[2]), rows, c.capacity, fresh.Shape()[2])
				return fresh
			}
			return n.do(func() (node, error) { return gorgonia.Concat(1, n.bound(name, c.memory[name]), fresh) })
		}
		r.logits = n.logits(n.hidden())
		return new(models.Model)
	})
	if err == nil {
		r.machine, err = graph.NewMachine(r.logits.Graph(), graph.Threads(threads))
	}
	return r, err
}

// read takes from each text that has not ended the tokens that are not in the cache, and puts them there.
func (r *reader) read(texts [][]int, ended []bool) error {
	clear(r.visible)
	clear(r.chosen)
	for row, text := range texts {
		for i := 0; !ended[row] && r.filled[row]+i < len(text); i++ {
			at, position := row*r.length+i, r.filled[row]+i
			r.tokens[at], r.positions[at] = text[position], position
			keys := r.visible[at*(r.past+r.length):][:r.past+r.length]
			kernel.Fill(keys[:r.filled[row]], 1)
			kernel.Fill(keys[r.past:][:i+1], 1)
			if position == len(text)-1 {
				r.chosen[at] = 1
			}
		}
	}
	if err := r.machine.RunAll(); err != nil {
		return err
	}
	for row, text := range texts {
		if ended[row] {
			continue
		}
		for name, fresh := range r.fresh {
			features := r.memory[name].Shape()[2]
			from := dense.Memory[float32](*fresh)[row*r.length*features:][:(len(text)-r.filled[row])*features]
			copy(r.memory[name].Float32s()[(row*r.capacity+r.filled[row])*features:], from)
		}
		r.filled[row] = len(text)
	}
	return nil
}
