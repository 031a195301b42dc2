package layerwise

import (
	"math"

	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// Move updates the i-th weight from its gradient g, which the rule's Level has already taken in.
// With s the weight's scale, and a rate that falls as the samples are fitted or as its steps undo each other:
//
//	w ← (1 − rate·decay)·w − rate·s·u
//
// For a matrix, u is Nesterov's momentum, whitened on both sides, at a root mean square of about 1. For a vector
// it is Adam's direction, and for a table AdaGrad's, in the rows that were looked up. s then grows with the weight.
//
// On a GPU it only takes note, and Finish makes the moves.
func (r *Rule[T]) Move(w *flat.Weights[T], i int, g vector.Vector[T], s Step) {
	p, l := &w.Parts[i], &r.layers[i]
	if l.gradient, l.step = g, s; w.Device == nil {
		r.look(w, p, l)
		r.direct(w, p, l)
		r.follow(w, p, l)
		r.grow(w, p, l)
	}
}

// Finish comes after every weight's Move. Each phase of a move needs numbers from the one before,
// so a GPU takes all the weights through a phase and then sends those numbers together.
func (r *Rule[T]) Finish(w *flat.Weights[T]) {
	if w.Device == nil {
		return
	}
	for _, phase := range []func(*flat.Weights[T], *flat.Part[T], *layer[T]){r.look, r.direct, r.follow, r.grow} {
		for i := range w.Parts {
			phase(w, &w.Parts[i], &r.layers[i])
		}
		w.Device.Wait()
	}
}

// look samples the weight if this step needs that.
func (r *Rule[T]) look(_ *flat.Weights[T], p *flat.Part[T], l *layer[T]) {
	if r.checksStart(l) || l.width == 0 && (r.Level.stalled > 0 || r.age(l) >= l.annealer.next) {
		sample(p.Data, l.sampled)
	}
}

func (r *Rule[T]) checksStart(l *layer[T]) bool {
	return len(l.learnt) > 0 && r.Level.steps%observeEvery == 0
}

func (r *Rule[T]) age(l *layer[T]) int { return min(l.step.Age, r.Level.steps-1) }

// direct settles the rate. It then moves a table or a vector, and finds the direction of a matrix.
func (r *Rule[T]) direct(w *flat.Weights[T], p *flat.Part[T], l *layer[T]) {
	s := &l.step
	if !s.DecayAll && !l.decays {
		s.Decay = 0
	}
	s.Rate *= l.speed * r.Level.Unfitted()
	if r.checksStart(l) && l.hasLeftStart(l.sampled) {
		l.speed, l.learnt = l.speed/trainedSpeed, nil
	}
	if r.Level.stalled > 0 {
		l.restart(r.Level.stalled, s.Age >= 0)
	}
	// From here on the gradient's elements are of size 1.
	s.Factor *= math.Sqrt(float64(w.Dim))
	if l.width > 0 {
		l.moveTable(p, r.Level.steps)
		return
	}
	s.Rate *= l.annealer.watch(l.sampled, r.age(l), s.confinedBelow)
	if l.whitener == nil {
		l.moveVector(p.Data, r.Level.window())
	} else {
		l.whiten(r.update(w, p), r.scratch, r.Level.steps)
	}
}

// follow moves a matrix, and measures a weight whose scale may grow.
func (r *Rule[T]) follow(w *flat.Weights[T], p *flat.Part[T], l *layer[T]) {
	if l.whitener != nil {
		l.moveMatrix(p.Data, r.update(w, p), r.Level.window())
	}
	if r.grows(l) {
		p.Data.SumSquaresTo(&l.measured)
	}
}

func (r *Rule[T]) grows(l *layer[T]) bool {
	return l.width == 0 && l.step.Growth > 0 && r.Level.steps%growEvery == 0
}

func (r *Rule[T]) grow(_ *flat.Weights[T], p *flat.Part[T], l *layer[T]) {
	if r.grows(l) {
		l.scale = max(l.scale, l.step.Growth*math.Sqrt(l.measured/float64(p.Data.Len())))
	} else if l.width > 0 && len(l.moved(p)) > 0 {
		l.square = l.square.With(l.measured/float64(len(l.moved(p)))/float64(l.width), momentum)
		l.scale = max(l.scale, l.step.Growth*math.Sqrt(l.square.Value()))
	}
}

// update returns the memory of a matrix's direction.
func (r *Rule[T]) update(w *flat.Weights[T], p *flat.Part[T]) vector.Vector[T] {
	if w.Device != nil {
		return p.Of(r.updates)
	}
	return r.updates.Slice(0, p.Data.Len())
}
