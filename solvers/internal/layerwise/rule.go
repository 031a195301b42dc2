// Package layerwise is the update of Auto, which PowerHP shares. Each weight moves by a share of
// its own size: a matrix along its whitened momentum, a vector as under Adam, and a table's rows
// as under AdaGrad. docs/solvers.md has the formulas and their reasons.
package layerwise

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/matrix"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// These multiply the rate: of a table or a random vector, such as a model's only output unit, and of a trained weight.
const unwhitenedSpeed, trainedSpeed = 2, 0.2

// A Rule is what the update remembers.
type Rule[T vector.Float] struct {
	Level  Level
	layers []layer[T]

	planned          bool
	updates, scratch vector.Vector[T] // the first for the largest matrix, or on a GPU for all
}

// New returns the rule for weights at their start. If that is a trained one, the weights
// that hold what was learnt will not decay, and will move more slowly until they have left it.
func New[T vector.Float](w *flat.Weights[T], trained bool) *Rule[T] {
	r := &Rule[T]{layers: make([]layer[T], len(w.Parts))}
	scales, shows := StartingScales(w), trained && Structured(w)
	for i := range w.Parts {
		p, l := &w.Parts[i], &r.layers[i]
		_, isMatrix := shapeOf(p)
		l.scale, l.width, l.annealer.gain = scales[i], p.Width, 1
		l.speed, l.decays = 1, isMatrix || p.IsTable()
		if p.IsTable() || !isMatrix && Varies(p.Data) {
			l.speed = unwhitenedSpeed
		}
		if trained && Varies(p.Data) && (!shows || !isMatrix || structured(p)) {
			l.speed, l.decays, l.learnt = l.speed*trainedSpeed, false, sample(p.Data, nil)
		}
	}
	w.Device.Wait()
	return r
}

// Plan prepares the rule for the weights' shapes. It fails if a checkpoint was for others.
func (r *Rule[T]) Plan(w *flat.Weights[T]) error {
	if r.planned {
		return nil
	}
	whiteners := map[matrix.Shape]*matrix.Whitener[T]{}
	for i := range w.Parts {
		p, l := &w.Parts[i], &r.layers[i]
		shape, isMatrix := shapeOf(p)
		rows, means, squares := 0, p.Data.Len(), p.Data.Len()
		switch {
		case l.width > 0:
			rows = p.Data.Len() / l.width
			means, squares = 0, rows
		case isMatrix:
			if whiteners[shape] == nil {
				whiteners[shape] = matrix.NewWhitener(w.Device, shape)
			}
			l.whitener = whiteners[shape]
			rows, squares = shape.Rows, l.whitener.StateSize()
			r.updates = r.updates.Resize(w.Device, max(r.updates.Len(), updateSize(w, p)))
			r.scratch = r.scratch.Resize(w.Device, max(r.scratch.Len(), l.whitener.Scratch()))
		}
		l.sampled = flat.Resize(l.sampled, min(p.Data.Len(), watched))
		held := l.squares.Len()
		switch fits := l.rows == rows && l.mean.Len() == means && held == squares &&
			isSample(l.learnt, p.Data.Len()) && isSample(l.annealer.last, p.Data.Len()) && len(l.annealer.centre) == len(l.annealer.last); {
		case held > 0 && !fits:
			return fmt.Errorf("%v has the shape %v, but the checkpoint is for another", p, p.Weight.Value().Shape())
		case held > 0:
		case l.width > 0:
			l.rows, l.squares = rows, vector.New(w.Device, rows)
		case l.whitener != nil:
			l.rows, l.mean, l.squares = rows, vector.New(w.Device, means), l.whitener.NewState()
		default:
			l.rows, l.mean, l.squares = rows, vector.New(w.Device, means), vector.New(w.Device, squares)
		}
	}
	r.planned = true
	return nil
}

func updateSize[T vector.Float](w *flat.Weights[T], p *flat.Part[T]) int {
	if w.Device != nil {
		return w.Dim
	}
	return p.Data.Len()
}

// Length is that of a step of the i-th weight at the rate 1.
func (r *Rule[T]) Length(i int) float64 { return r.layers[i].speed * r.layers[i].scale }

// Check refuses a rate at which a step could overflow a weight.
func (r *Rule[T]) Check(w *flat.Weights[T], rate float64) error {
	var scale float64
	for i := range r.layers {
		scale = max(scale, r.Length(i))
	}
	// One element may take a whole step, and a rare gradient may dwarf the mean of the others.
	return check.Update[T](rate * max(scale, 1) * float64(w.Dim) * float64(w.Steps+leastWindow))
}

// Fields lists what a checkpoint holds, for so many weights.
func (r *Rule[T]) Fields(c *checkpoint.Codec, tensors int) {
	r.Level.fields(c)
	checkpoint.List(c, &r.layers, func(l *layer[T]) { l.fields(c) })
	c.Require(len(r.layers) == tensors && !slices.ContainsFunc(r.layers, func(l layer[T]) bool { return l.width > c.Dim }))
}
