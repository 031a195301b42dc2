package predict

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
)

// mostLengths bounds the graphs that are kept for other lengths of sequence. The one used longest ago makes way.
const mostLengths = 128

// A resizer compiles a model for each length of sequence that it meets.
type resizer[T graph.Float] struct {
	build   func(batch, length int) (*models.Model, error)
	weights []string // their signatures in the model's own graph

	building sync.Mutex // a user's Resize need not be safe for concurrent use
	mu       sync.Mutex
	recent   []resized[T] // the latest used is last
}

type resized[T graph.Float] struct {
	length int
	get    func() (*compiled[T], error) // compiles once, and holds up only the callers that need this length
}

func (r *resizer[T]) get(own *compiled[T], length int) (*compiled[T], error) {
	r.mu.Lock()
	var found resized[T]
	if at := slices.IndexFunc(r.recent, func(e resized[T]) bool { return e.length == length }); at >= 0 {
		found = r.recent[at]
		r.recent = slices.Delete(r.recent, at, at+1)
	} else {
		found = resized[T]{length, sync.OnceValues(func() (*compiled[T], error) { return r.compile(own, length) })}
		r.recent = slices.Delete(r.recent, 0, max(0, len(r.recent)+1-mostLengths))
	}
	r.recent = append(r.recent, found)
	r.mu.Unlock()
	c, err := found.get()
	if err != nil {
		return nil, fmt.Errorf("Resize(%d, %d): %w", own.batch, length, err)
	}
	return c, nil
}

func (r *resizer[T]) compile(own *compiled[T], length int) (*compiled[T], error) {
	r.building.Lock()
	defer r.building.Unlock()
	model, err := r.build(own.batch, length)
	if err != nil {
		return nil, err
	}
	c, err := compile(model, own.Resized)
	if err != nil {
		return nil, err
	}
	for _, weight := range signatures(model.Weights) {
		if !slices.Contains(r.weights, weight) {
			return nil, fmt.Errorf("the model's own graph lacks the weight %s", weight)
		}
	}
	if c.masked != own.masked || !slices.EqualFunc(c.inputs, own.inputs, func(a, b input) bool { return a.name == b.name }) {
		return nil, errors.New("it returned a model whose inputs or Mask differ")
	}
	return c, nil
}

func signatures(weights gorgonia.Nodes) (all []string) {
	for _, w := range weights {
		if w != nil {
			all = append(all, fmt.Sprintf("%q of shape %v", w.Name(), w.Shape()))
		}
	}
	return all
}
