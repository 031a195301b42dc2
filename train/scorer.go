package train

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/collective"
	"github.com/basinopt/basin/models"
)

// NewEvaluator returns an evaluator that uses at most the given number of cores; 0 means all.
func NewEvaluator(model *models.Model, threads int) (*Evaluator, error) {
	double, err := checkModel(model)
	switch {
	case err != nil:
		return nil, err
	case double:
		return &Evaluator{newScorer[float64](model, threads)}, nil
	}
	return &Evaluator{newScorer[float32](model, threads)}, nil
}

type typedScorer[T graph.Float] struct {
	graphs[T]
	nodes   gorgonia.Nodes // the weights, without repeats
	scoring *graph.Cache[T]
	ranks   *collective.Group // that share out the batches
}

func newScorer[T graph.Float](model *models.Model, threads int) *typedScorer[T] {
	f := newFeed[T](model)
	// Each graph has a loss and an output.
	return &typedScorer[T]{graphs[T]{base: f}, f.weights, newCache[T](2, graph.Evaluation(), graph.Threads(threads), graph.On(model.Device)), nil}
}

// lock waits for the model. The lock is its graph's, since two evaluators of one model bind the same input nodes.
func (s *typedScorer[T]) lock() *sync.Mutex {
	s.base.passes.Scoring.Lock()
	return &s.base.passes.Scoring
}

// run evaluates a node, and compiles it when it is first needed.
func (s *typedScorer[T]) run(node *gorgonia.Node, weights gorgonia.Nodes) (o *graph.Objective[T], losses []T, err error) {
	if o, err = s.scoring.Objective(node, weights); err != nil {
		return nil, nil, err
	}
	losses, err = o.Losses(nil)
	return o, losses, err
}

func (s *typedScorer[T]) weights() (all []float64) {
	for _, w := range s.nodes {
		all = appendWide(all, memory[T](w))
	}
	return all
}

func appendWide[T graph.Float](dst []float64, values []T) []float64 {
	for _, v := range values {
		dst = append(dst, float64(v))
	}
	return dst
}

func mean[T graph.Float](values []T) (sum float64) {
	for _, v := range values {
		sum += float64(v)
	}
	return sum / float64(len(values))
}

// examples returns data, checked and in the model's precision.
func (s *typedScorer[T]) examples(data datasets.Source, targets bool) (examples[T], error) {
	if s.base.inputs == 0 {
		return nil, errors.New("train: the model has no Input to take the data")
	}
	e, err := newExamples(data, s.base, targets)
	if e == nil && err == nil {
		err = errGenerator
	}
	if err != nil {
		return nil, fmt.Errorf("train: %w", err)
	}
	return e, nil
}

// eachBatch presents every row once. It tells visit which graph has a batch, and which rows that batch begins with.
// Ranks take the batches in turn, so visit gives its results to the relay.
func (s *typedScorer[T]) eachBatch(data examples[T], results *relay, visit func(f *feed[T], b batch) error) error {
	return s.queue().Reading(s.pieces(), func() error { return s.eachRound(data, results, visit) })
}

func (s *typedScorer[T]) eachRound(data examples[T], results *relay, visit func(f *feed[T], b batch) error) error {
	p := newBucketing(data, s.base)
	for round := range slices.Chunk(p.batches, s.ranks.Size()) {
		from, to := s.ranks.Share(len(round))
		for _, b := range round[from:to] {
			for b.rows = range slices.Chunk(b.rows, pieceSize(s.base.model, b, false)) {
				f, err := s.show(data, p.filled(b))
				if err == nil {
					err = visit(f, b)
				}
				if err != nil {
					return err
				}
			}
		}
		if err := results.endRound(); err != nil {
			return err
		}
	}
	return nil
}

func (s *typedScorer[T]) loss(source datasets.Source, visit func(row int, loss float64)) (float64, error) {
	defer s.lock().Unlock()
	if source == nil && s.base.inputs == 0 {
		_, losses, err := s.run(s.base.model.Loss, s.nodes)
		return mean(losses), err
	}
	data, err := s.examples(source, true)
	if err != nil {
		return 0, err
	}
	var sum float64
	term := make([]float64, 1) // under the key 0 a batch's sum, and under 1 + row that row's loss
	sums := &relay{ranks: s.ranks, use: func(key int, term []float64) {
		if key == 0 {
			sum += term[0]
		} else {
			visit(key-1, term[0])
		}
	}}
	err = s.eachBatch(data, sums, func(f *feed[T], b batch) error {
		_, losses, err := s.run(f.model.Loss, f.weights) // the weights let it find the samples in a scalar cost
		// A cost that does not come apart into samples counts as a whole for its batch.
		if len(losses) == f.batch {
			losses = losses[:len(b.rows)]
		}
		term[0] = mean(losses) * float64(len(b.rows))
		sums.take(0, term)
		for i := 0; visit != nil && i < len(b.rows); i++ {
			if term[0] = mean(losses); len(losses) == len(b.rows) {
				term[0] = float64(losses[i])
			}
			sums.take(1+b.rows[i], term)
		}
		return err
	})
	return sum / float64(data.rows()), err
}

func (s *typedScorer[T]) outputs(source datasets.Source, visit func(row int, output, target []float64)) error {
	defer s.lock().Unlock()
	data, err := s.examples(source, false)
	if err != nil {
		return err
	}
	var output, target []float64
	rows := &relay{ranks: s.ranks, use: func(row int, output []float64) {
		target = data.appendTarget(target[:0], row)
		visit(row, output, target)
	}}
	return s.eachBatch(data, rows, func(f *feed[T], b batch) error {
		node := f.model.Output
		if node == nil || node.Shape().Dims() == 0 || node.Shape()[0] != f.batch {
			return errors.New("train: the model needs an Output whose first dimension is the batch")
		}
		o, _, err := s.run(node, nil)
		if err != nil {
			return err
		}
		all := o.Output()
		width, byStep := len(all)/f.batch, node.Shape().Dims() > 2 && node.Shape()[1] == b.length
		for i, row := range b.rows {
			values := all[i*width:][:width]
			if byStep {
				values = values[:width/b.length*data.lengths()[row]]
			}
			output = appendWide(output[:0], values)
			rows.take(row, output)
		}
		return nil
	})
}
