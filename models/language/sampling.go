package language

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Sampling says how each token is chosen. Its zero value takes the likeliest.
// The settings mean what they do in transformers, and apply in the order of the fields.
type Sampling struct {
	// RepetitionPenalty, if above 1, makes the tokens that the text has already less likely, in greedy decoding too.
	RepetitionPenalty float64
	// Temperature, if above 0, divides the logits, and has the token drawn at random.
	Temperature float64
	// TopK keeps so many of the likeliest tokens, and TopP as few of those as have that share of their probability.
	// MinP keeps those that have that share of the likeliest's. Zero keeps all.
	TopK       int
	TopP, MinP float64
}

// Check returns an error if a setting is out of range.
func (s Sampling) Check() error {
	switch {
	case !(s.Temperature >= 0 && s.Temperature <= 1e6):
		return fmt.Errorf("the temperature must be from 0 to 1e6, not %v", s.Temperature)
	case !(s.RepetitionPenalty == 0 || s.RepetitionPenalty >= 1e-3 && s.RepetitionPenalty <= 1e3):
		return fmt.Errorf("the repetition penalty must be from 0.001 to 1000, not %v", s.RepetitionPenalty)
	case s.TopK < 0:
		return fmt.Errorf("top-k must be 0 or more, not %d", s.TopK)
	case !(s.TopP >= 0 && s.TopP <= 1 && s.MinP >= 0 && s.MinP <= 1):
		return fmt.Errorf("top-p and min-p must be from 0 to 1, not %v and %v", s.TopP, s.MinP)
	}
	return nil
}

// A chooser has the memory for choosing tokens.
type chooser struct {
	Sampling
	tokens []int
}

// choose returns the token to follow a text, given 64 random bits. It overwrites the logits.
func (c *chooser) choose(logits []float32, text []int, draw uint64) int {
	c.penalise(logits, text)
	if c.Temperature == 0 {
		return slices.Index(logits, largest(logits))
	}
	odds := logits
	_, total := exponentiate(odds, logits, c.Temperature)
	kept := c.keep(odds, float64(total))
	left := mass(odds, kept) * math.Ldexp(float64(draw>>11), -53)
	for _, token := range kept {
		if left -= float64(odds[token]); left < 0 {
			return token
		}
	}
	return kept[len(kept)-1]
}

func (c *chooser) penalise(logits []float32, text []int) {
	penalty := float32(c.RepetitionPenalty)
	if penalty == 0 || penalty == 1 {
		return
	}
	c.tokens = append(c.tokens[:0], text...)
	slices.Sort(c.tokens)
	for _, token := range slices.Compact(c.tokens) {
		if logits[token] < 0 {
			logits[token] *= penalty
		} else {
			logits[token] /= penalty
		}
	}
}

// keep returns the tokens that may be drawn. The likeliest has odds of 1.
func (c *chooser) keep(odds []float32, total float64) []int {
	share := cmp.Or(c.TopP, 1)
	if c.TopK == 0 && share == 1 {
		return c.above(odds, float32(c.MinP))
	}
	// Sorting the whole vocabulary would take as long as a small model's pass.
	var kept []int
	for least := float32(1); least > 0; {
		least /= 256
		if kept = c.above(odds, least); c.TopK > 0 && len(kept) >= c.TopK || c.TopK == 0 && mass(odds, kept) >= share*total {
			break
		}
	}
	slices.SortFunc(kept, func(a, b int) int { return cmp.Or(cmp.Compare(odds[b], odds[a]), a-b) })
	if c.TopK > 0 {
		last := odds[kept[min(c.TopK, len(kept))-1]]
		kept = slices.DeleteFunc(kept, func(token int) bool { return odds[token] < last })
		total = mass(odds, kept)
	}
	n := 0
	for sum := 0.0; n < len(kept) && sum < share*total && float64(odds[kept[n]]) >= c.MinP; n++ {
		sum += float64(odds[kept[n]])
	}
	return kept[:n]
}

// above lists the possible tokens that have at least the given odds.
func (c *chooser) above(odds []float32, least float32) []int {
	c.tokens = c.tokens[:0]
	for token, x := range odds {
		if x >= least && x > 0 {
			c.tokens = append(c.tokens, token)
		}
	}
	return c.tokens
}

func mass(odds []float32, tokens []int) (sum float64) {
	for _, token := range tokens {
		sum += float64(odds[token])
	}
	return sum
}
