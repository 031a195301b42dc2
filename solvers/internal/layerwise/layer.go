package layerwise

import (
	"math"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/matrix"
	"github.com/basinopt/basin/solvers/internal/scaling"
	"github.com/basinopt/basin/solvers/internal/vector"
)

const (
	momentum                   = 0.9
	observeEvery, refreshEvery = 10, 20
	growEvery                  = 4
	// MaxShrink bounds the share of a weight that one step's decay takes, under a huge rate.
	MaxShrink = 0.1
)

// A layer is the state of one weight.
type layer[T vector.Float] struct {
	rows   int // of a matrix or a table; 0 for a vector
	width  int // of a table's rows; 0 for any other weight
	scale  float64
	speed  float64 // multiplies the rate
	decays bool
	learnt []T              // a sample of a trained start, until the weight has left it
	mean   vector.Vector[T] // of the gradient; a table has none
	// squares are a matrix's state for its whitener, or a vector's mean of g².
	squares    vector.Vector[T]
	rowSquares []T // each row's sum of g², in a table
	// square is the mean square of a matrix's whitened steps, or of the rows that were looked up.
	// A vector uses only its Weight, to correct the bias of squares.
	square   scaling.Average
	annealer annealer[T]

	whitener *matrix.Whitener[T] // nil unless it is a matrix
}

// Move updates the i-th weight from its gradient g, which the rule's Level has already taken in.
// With s the weight's scale, and a rate that falls as the samples are fitted or as its steps undo each other:
//
//	w ← (1 − rate·decay)·w − rate·s·u
//
// For a matrix, u is Nesterov's momentum, whitened on both sides, at a root mean square of about 1. For a vector
// it is Adam's direction, and for a table AdaGrad's, in the rows that were looked up. s then grows with the weight.
func (r *Rule[T]) Move(w *flat.Weights[T], i int, g vector.Vector[T], s Step) {
	p, l := &w.Parts[i], &r.layers[i]
	if !s.DecayAll && !l.decays {
		s.Decay = 0
	}
	s.Rate *= l.speed * r.Level.Unfitted()
	if len(l.learnt) > 0 && r.Level.steps%observeEvery == 0 && l.hasLeftStart(sample(p.Data, r.sampled[:])) {
		l.speed, l.learnt = l.speed/trainedSpeed, nil
	}
	if r.Level.stalled > 0 {
		l.restart(r.Level.stalled, s.Age >= 0)
	}
	// From here on the gradient's elements are of size 1.
	s.Factor *= math.Sqrt(float64(w.Dim))
	if l.width > 0 {
		l.moveTable(p, g, s, r.Level.steps)
		return
	}
	s.Rate *= l.annealer.watch(p.Data, r.sampled[:], min(s.Age, r.Level.steps-1), s.confinedBelow)
	if l.whitener == nil {
		l.moveVector(p.Data, g, s, r.Level.window())
	} else {
		r.update = r.update.Resize(w.Device, g.Len())
		matrix.LookAhead(r.update, l.mean, g, momentum, check.Narrow[T](s.Factor))
		l.moveMatrix(p.Data, r.update, r.scratch, s, r.Level)
	}
	if s.Growth > 0 && r.Level.steps%growEvery == 0 {
		l.scale = max(l.scale, s.Growth*RMS(p.Data))
	}
}

// restart follows a Level that has forgotten the run so far. The annealer takes over the share of the
// rate that was left, and soon raises it for the weights that still have a way to go.
func (l *layer[T]) restart(left float64, anneals bool) {
	if clear(l.rowSquares); anneals && l.width == 0 {
		l.annealer = annealer[T]{gain: l.annealer.gain * left}
	}
}

// hasLeftStart reports whether the sample w is further from its trained start than half of that start's length.
// There is little to keep then; or the start only looked trained, as one of copied rows does.
func (l *layer[T]) hasLeftStart(w []T) bool {
	var squares float64
	for k, was := range l.learnt {
		moved := float64(w[k] - was)
		squares += moved * moved
	}
	return 4*squares > vector.Of(l.learnt).SumSquares()
}

func (s Step) shrink() float64 { return 1 - min(s.Rate*s.Decay, MaxShrink) }

// moveMatrix takes w ← (1 − rate·decay)·w − rate·s·U/rms(U), with U = L^−½·u·R^−½ for Nesterov's update u.
func (l *layer[T]) moveMatrix(w, u, scratch vector.Vector[T], s Step, level Level) {
	if level.steps%observeEvery == 1 {
		l.whitener.Observe(u, l.squares, scratch)
	}
	if level.steps%refreshEvery == 1 {
		l.whitener.Refresh(l.squares, scratch)
	}
	l.whitener.Whiten(u, l.squares, scratch)
	square := u.SumSquares() / float64(u.Len())
	if l.square = l.square.With(square, 1-1/level.window()); square > 0 && s.Rate > 0 {
		// Early on no step is more than twice the usual length. The limit widens with the window.
		length := s.Rate * l.scale / math.Sqrt(max(l.square.Value(), 5*square/level.window()))
		w.Mix(T(s.shrink()), w, -check.Narrow[T](length), u)
	}
}

// moveVector takes Adam's step. The warm-up stands in for the correction of the mean's bias.
func (l *layer[T]) moveVector(w, g vector.Vector[T], s Step, window float64) {
	l.square = l.square.With(0, 1-1/window)
	w.Adam(l.mean, l.squares, g, vector.AdamStep[T]{
		Rate: T(s.Rate * l.scale), Beta1: momentum, Beta2: T(1 - 1/window), InvSqrtBias2: T(1 / math.Sqrt(l.square.Weight)),
		Epsilon: 1e-8, Shrink: T(s.shrink()), GradScale: check.Narrow[T](s.Factor),
	})
}

// moveTable divides each row that was looked up by the root mean square of its gradients over all steps,
// those that passed it by included. So a rare row takes longer steps, and the others are not touched.
func (l *layer[T]) moveTable(p *flat.Part[T], g vector.Vector[T], s Step, steps int) {
	length := s.Rate * l.scale * s.Factor * math.Sqrt(float64(steps))
	var size, rows float64
	move := func(row int) {
		w, g := p.Data.Slice(row*l.width, l.width), g.Slice(row*l.width, l.width)
		l.rowSquares[row] += T(g.SumSquares() / float64(l.width) * s.Factor * s.Factor)
		if l.rowSquares[row] > 0 && s.Rate > 0 {
			w.Mix(T(s.shrink()), w, -check.Narrow[T](length/math.Sqrt(float64(l.rowSquares[row]))), g)
		}
		size, rows = size+w.SumSquares(), rows+1
	}
	if p.Width == l.width {
		kernel.Prefetch(l.rowSquares, p.Rows, 1)
		for _, row := range p.Rows {
			move(row)
		}
	} else { // this step's graph reads all of it
		for row := range l.rows {
			move(row)
		}
	}
	if rows > 0 {
		l.square = l.square.With(size/rows/float64(l.width), momentum)
		l.scale = max(l.scale, s.Growth*math.Sqrt(l.square.Value()))
	}
}

func (l *layer[T]) fields(c *checkpoint.Codec) {
	c.Int(&l.rows)
	c.Int(&l.width)
	c.Float(&l.scale)
	c.Float(&l.speed)
	c.Bool(&l.decays)
	checkpoint.Numbers(c, &l.learnt)
	checkpoint.Vector(c, &l.mean)
	if l.width > 0 {
		checkpoint.Numbers(c, &l.rowSquares)
	} else {
		checkpoint.Vector(c, &l.squares)
	}
	l.square.Fields(c)
	l.annealer.fields(c)
}
