package language

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
)

// A Decoding says how prompts are continued.
type Decoding struct {
	// Limit is the most tokens in an answer, with the one that ends it.
	Limit int
	Sampling
	// Seed fixes the draws, together with a prompt's number, which counts from First.
	Seed  uint64
	First int
	// Stop, if set, is shown the answer to a prompt after each token, and cuts it off by returning true.
	Stop func(prompt int, answer []int) bool
}

// A Completion is what a model wrote after a prompt.
type Completion struct {
	Tokens []int // without the one that ended the text
	// CutOff says that the model did not end the text: the limit, the end of its context or Decoding.Stop did.
	CutOff bool
	End    int // the token that ended it, unless it was cut off
}

// Generate continues each prompt.
func (g *Generator) Generate(ctx context.Context, prompts [][]int, d Decoding) ([]Completion, error) {
	all, err := g.GenerateEach(ctx, nil, prompts, d)
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// GenerateEach returns what Generate would under each variant of the weights. With none it takes the model's own.
func (g *Generator) GenerateEach(ctx context.Context, variants [][]float32, prompts [][]int, d Decoding) ([][]Completion, error) {
	if d.Limit < 1 {
		return nil, fmt.Errorf("language: the limit of an answer must be at least 1 token, not %d", d.Limit)
	} else if err := d.Check(); err != nil {
		return nil, fmt.Errorf("language: %w", err)
	}
	m, texts := g.model, make([]sequence, len(prompts))
	for i, prompt := range prompts {
		texts[i] = sequence{row: i, tokens: prompt, prompt: len(prompt), room: min(d.Limit-1, m.context-len(prompt))}
	}
	completions, chooser := byVariant[Completion](variants, len(prompts)), chooser{Sampling: d.Sampling}
	err := g.decode(ctx, variants, texts, func(s *sequence, _ int, logits []float32) {
		c := &completions[s.variant][s.row]
		next := chooser.choose(logits, s.tokens, random.Derive(random.Derive(d.Seed, uint64(d.First+s.row)), uint64(len(c.Tokens))))
		if m.Ends(next) {
			c.End = next
			return
		}
		c.Tokens = append(c.Tokens, next)
		if c.CutOff = d.Stop != nil && d.Stop(s.row, c.Tokens) || len(c.Tokens) > s.room; !c.CutOff {
			s.tokens = append(s.tokens, next)
		}
	})
	if err != nil {
		return nil, err
	}
	return completions, nil
}

// LogProbabilities returns, for each variant of the weights and each prompt, the logarithm of the probability that
// the prompt's answer follows it. With no variants it takes the model's own weights. Equal prompts share their work.
func (g *Generator) LogProbabilities(ctx context.Context, variants [][]float32, prompts, answers [][]int) ([][]float64, error) {
	if len(prompts) != len(answers) || slices.ContainsFunc(answers, func(answer []int) bool { return len(answer) == 0 }) {
		return nil, errors.New("language: each prompt needs an answer of at least one token")
	} else if err := g.model.checkTokens(slices.Concat(answers...)); err != nil {
		return nil, fmt.Errorf("language: %w", err)
	}
	texts := make([]sequence, len(prompts))
	for i, prompt := range prompts {
		texts[i] = sequence{row: i, tokens: slices.Concat(prompt, answers[i][:len(answers[i])-1]), prompt: len(prompt)}
	}
	sums := byVariant[float64](variants, len(prompts))
	err := g.decode(ctx, variants, texts, func(s *sequence, position int, logits []float32) {
		own := logits[answers[s.row][position+1-s.prompt]]
		top, total := exponentiate(logits, logits, 1)
		sums[s.variant][s.row] += float64(own-top) - math.Log(float64(total))
	})
	if err != nil {
		return nil, err
	}
	return sums, nil
}

func byVariant[E any](variants [][]float32, rows int) [][]E {
	all := make([][]E, max(1, len(variants)))
	for i := range all {
		all[i] = make([]E, rows)
	}
	return all
}

// exponentiate sets dst to exp((logits − top)/temperature), where top is the largest, and returns that and the sum.
func exponentiate(dst, logits []float32, temperature float64) (top, total float32) {
	one := []float32{largest(logits)}
	top = one[0]
	kernel.BinaryFunc[float32](kernel.Sub, 1, 0)(dst, logits, one, 1, len(logits), 0, 0)
	kernel.Scale(dst, float32(min(1/temperature, math.MaxFloat32)), dst)
	kernel.UnaryFunc[float32](kernel.Exp)(dst, dst)
	kernel.Sum(one, dst, 1, len(dst), 1)
	return top, one[0]
}

func largest(x []float32) float32 {
	var top [1]float32
	kernel.Max(top[:], x, 1, len(x), 1)
	return top[0]
}
