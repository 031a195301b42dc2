package layerwise

import (
	"math"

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
	// squares are a matrix's state for its whitener, a vector's mean of g², or each row's sum of g² in a table.
	squares vector.Vector[T]
	// square is the mean square of a matrix's whitened steps, or of the rows that were looked up.
	// A vector uses only its Weight, to correct the bias of squares.
	square   scaling.Average
	annealer annealer[T]

	whitener *matrix.Whitener[T] // nil unless it is a matrix
	allRows  []int               // of a table, once a graph has read it whole

	// What the phases of a move hand on.
	gradient vector.Vector[T]
	step     Step
	sampled  []T
	measured float64 // a squared norm
}

// restart follows a Level that has forgotten the run so far. The annealer takes over the share of the
// rate that was left, and soon raises it for the weights that still have a way to go.
func (l *layer[T]) restart(left float64, anneals bool) {
	if l.width > 0 {
		l.squares.Zero()
	} else if anneals {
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

func (s *Step) shrink() float64 { return 1 - min(s.Rate*s.Decay, MaxShrink) }

// whiten sets u to U = L^−½·u·R^−½ for Nesterov's update u, and measures it.
func (l *layer[T]) whiten(u, scratch vector.Vector[T], steps int) {
	matrix.LookAhead(u, l.mean, l.gradient, momentum, check.Narrow[T](l.step.Factor))
	if steps%observeEvery == 1 {
		l.whitener.Observe(u, l.squares, scratch)
	}
	if steps%refreshEvery == 1 {
		l.whitener.Refresh(l.squares, scratch)
	}
	l.whitener.Whiten(u, l.squares, scratch)
	u.SumSquaresTo(&l.measured)
}

// moveMatrix takes w ← (1 − rate·decay)·w − rate·s·U/rms(U).
func (l *layer[T]) moveMatrix(w, u vector.Vector[T], window float64) {
	s, square := &l.step, l.measured/float64(u.Len())
	if l.square = l.square.With(square, 1-1/window); square > 0 && s.Rate > 0 {
		// Early on no step is more than twice the usual length. The limit widens with the window.
		length := s.Rate * l.scale / math.Sqrt(max(l.square.Value(), 5*square/window))
		w.Mix(T(s.shrink()), w, -check.Narrow[T](length), u)
	}
}

// moveVector takes Adam's step. The warm-up stands in for the correction of the mean's bias.
func (l *layer[T]) moveVector(w vector.Vector[T], window float64) {
	s := &l.step
	l.square = l.square.With(0, 1-1/window)
	w.Adam(l.mean, l.squares, l.gradient, vector.AdamStep[T]{
		Rate: T(s.Rate * l.scale), Beta1: momentum, Beta2: T(1 - 1/window), InvSqrtBias2: T(1 / math.Sqrt(l.square.Weight)),
		Epsilon: 1e-8, Shrink: T(s.shrink()), GradScale: check.Narrow[T](s.Factor),
	})
}

// moveTable divides each row that was looked up by the root mean square of its gradients over all steps,
// those that passed it by included. So a rare row takes longer steps, and the others are not touched.
func (l *layer[T]) moveTable(p *flat.Part[T], steps int) {
	s := &l.step
	p.Data.AdaGradRows(&l.measured, l.moved(p), l.gradient, l.squares, s.Factor,
		vector.RowStep{Width: l.width, Shrink: s.shrink(), Length: s.Rate * l.scale * s.Factor * math.Sqrt(float64(steps))})
}

// moved returns the rows of a table that this step moves.
func (l *layer[T]) moved(p *flat.Part[T]) []int {
	if p.Width == l.width {
		return p.Rows
	}
	for len(l.allRows) < l.rows { // this step's graph reads all of it
		l.allRows = append(l.allRows, len(l.allRows))
	}
	return l.allRows
}

func (l *layer[T]) fields(c *checkpoint.Codec) {
	c.Int(&l.rows)
	c.Int(&l.width)
	c.Float(&l.scale)
	c.Float(&l.speed)
	c.Bool(&l.decays)
	checkpoint.Numbers(c, &l.learnt)
	checkpoint.Vector(c, &l.mean)
	checkpoint.Vector(c, &l.squares)
	l.square.Fields(c)
	l.annealer.fields(c)
}
