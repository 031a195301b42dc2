package cpu

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/internal/kernel"
)

// An alignment is the lattice of connectionist temporal classification for one
// sequence (Graves and others, 2006, section 4). Class 0 is the blank.
type alignment[T kernel.Float] struct {
	logProbs []T // from this sequence's first frame
	pitch    int // between its frames
	frames   int
	states   []int // the labels, with blanks around each

	alpha, beta []float64 // by frame and state, as logarithms; beta leaves out its own frame
}

// ctc binds each sequence's negative log-likelihood, or the derivative of that.
func (p *executable[T]) ctc(v *ir.Value) func() error {
	dst, logProbs, targets := p.dense(v.Whole()), p.dense(v.Args[0]), p.dense(v.Args[1])
	frames, lengths := p.dense(v.Args[2]), p.dense(v.Args[3])
	shape, padded := v.Args[0].Shape, len(v.Args[1].Shape) == 2
	batch, classes := shape[1], shape[2]
	a := &alignment[T]{pitch: batch * classes}
	return func() error {
		out, rest := dst(), targets()
		clear(out)
		for b := range batch {
			room := len(rest)
			if padded {
				room = v.Args[1].Shape[1]
			}
			length := lengths()[b]
			a.logProbs, a.frames = logProbs()[b*classes:], int(frames()[b])
			if a.frames < 1 || a.frames > shape[0] || length < 0 || int(length) > room {
				return fmt.Errorf("CTCLoss: sequence %d has %d frames and %.0f labels, want 1 to %d and 0 to %d", b, a.frames, length, shape[0], room)
			}
			if err := a.spell(rest[:int(length)], classes); err != nil {
				return fmt.Errorf("CTCLoss: a label of sequence %d: %w", b, err)
			}
			if !padded {
				room = int(length)
			}
			if rest = rest[room:]; v.Op == ir.OpCTC {
				out[b] = T(-a.forward())
			} else {
				a.backward(out[b*classes:], a.forward())
			}
		}
		return nil
	}
}

func (a *alignment[T]) spell(labels []T, classes int) error {
	a.states = append(a.states[:0], 0)
	for _, label := range labels {
		if !inside(label, classes) {
			return outside(label, classes)
		}
		a.states = append(a.states, int(label), 0)
	}
	return nil
}

func (a *alignment[T]) emission(t, s int) float64 { return float64(a.logProbs[t*a.pitch+a.states[s]]) }

// earliest returns the first state from which a path may step to s.
func (a *alignment[T]) earliest(s int) int {
	if s >= 2 && a.states[s] != a.states[s-2] {
		return s - 2
	}
	return max(s-1, 0)
}

func (a *alignment[T]) blank(table []float64) []float64 {
	size := a.frames * len(a.states)
	table = slices.Grow(table[:0], size)[:size]
	kernel.Fill(table, math.Inf(-1))
	return table
}

// forward fills alpha and returns the log-likelihood.
func (a *alignment[T]) forward() float64 {
	n := len(a.states)
	a.alpha = a.blank(a.alpha)
	for s := range min(2, n) {
		a.alpha[s] = a.emission(0, s)
	}
	for t := 1; t < a.frames; t++ {
		before := a.alpha[(t-1)*n:]
		for s := range n {
			a.alpha[t*n+s] = floats.LogSumExp(before[a.earliest(s):s+1]) + a.emission(t, s)
		}
	}
	return floats.LogSumExp(a.alpha[len(a.alpha)-min(2, n):])
}

// backward subtracts from dst the posterior probability of each class at each frame.
func (a *alignment[T]) backward(dst []T, logLikelihood float64) {
	n := len(a.states)
	a.beta = a.blank(a.beta)
	clear(a.beta[len(a.beta)-min(2, n):])
	for t := a.frames - 1; t >= 0; t-- {
		for s := range n {
			onward := a.beta[t*n+s]
			dst[t*a.pitch+a.states[s]] -= T(math.Exp(a.alpha[t*n+s] + onward - logLikelihood))
			for from := a.earliest(s); t > 0 && from <= s; from++ {
				at := &a.beta[(t-1)*n+from]
				*at = floats.LogSumExp([]float64{*at, onward + a.emission(t, s)})
			}
		}
	}
}
