package train

import (
	"errors"
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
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
	model    *models.Model
	nodes    gorgonia.Nodes // the weights, without repeats
	feed     *feed[T]
	threads  int
	compiled map[*gorgonia.Node]*graph.Objective[T]
}

func newScorer[T graph.Float](model *models.Model, threads int) *typedScorer[T] {
	s := &typedScorer[T]{model: model, feed: newFeed[T](model), threads: threads, compiled: map[*gorgonia.Node]*graph.Objective[T]{}}
	seen := map[*gorgonia.Node]bool{}
	for _, w := range model.Weights {
		if !seen[w] {
			s.nodes, seen[w] = append(s.nodes, w), true
		}
	}
	return s
}

// objective compiles a node when it is first needed.
func (s *typedScorer[T]) objective(node *gorgonia.Node, weights gorgonia.Nodes) (o *graph.Objective[T], err error) {
	if o = s.compiled[node]; o == nil {
		o, err = graph.NewObjective[T](node, weights, graph.Evaluation(), graph.Threads(s.threads))
		s.compiled[node] = o
	}
	return o, err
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

// set returns data as a checked set in the model's precision.
func (s *typedScorer[T]) set(data datasets.Source) (*datasets.Set[T], error) {
	set := asSet[T](data)
	switch {
	case s.model.Input == nil:
		return nil, errors.New("train: the model has no Input to take the data")
	case set == nil:
		return nil, errors.New("train: scoring needs a set of rows; a generator's Sample method makes one")
	}
	return set, set.Check()
}

// sweep runs o on every row of the set, and tells visit which rows each batch begins with.
// The last batch is filled up with rows from the start, so that the graph never sees made-up values.
func (s *typedScorer[T]) sweep(o *graph.Objective[T], set *datasets.Set[T], y []T, visit func(first, rows int, losses []T)) error {
	f, rows := s.feed, set.Rows()
	for first := 0; first < rows; first += f.batch {
		fillCyclic(f.input.data, set.X, first*set.Features)
		fillCyclic(y, set.Y, first*(len(set.Y)/rows))
		if err := f.present(y); err != nil {
			return err
		}
		losses, err := o.Losses(nil)
		if err != nil {
			return err
		}
		visit(first, min(f.batch, rows-first), losses)
	}
	return nil
}

func fillCyclic[T graph.Float](dst, src []T, from int) {
	for ; len(dst) > 0; from = 0 {
		dst = dst[copy(dst, src[from:]):]
	}
}

func (s *typedScorer[T]) loss(data datasets.Source) (float64, error) {
	o, err := s.objective(s.model.Loss, s.nodes) // the weights let it find the samples in a scalar cost
	if err != nil {
		return 0, err
	}
	if data == nil && s.model.Input == nil {
		losses, err := o.Losses(nil)
		return mean(losses), err
	}
	set, err := s.set(data)
	if err != nil {
		return 0, err
	}
	y, err := s.feed.targetsFor(set.Features, len(set.Y)/set.Rows(), set.Classes)
	if err != nil {
		return 0, fmt.Errorf("train: %w", err)
	}
	var sum float64
	err = s.sweep(o, set, y, func(_, rows int, losses []T) {
		// A cost that does not come apart into samples counts as a whole for its batch.
		if len(losses) == s.feed.batch {
			losses = losses[:rows]
		}
		sum += mean(losses) * float64(rows)
	})
	return sum / float64(set.Rows()), err
}

func (s *typedScorer[T]) outputs(data datasets.Source, visit func(output, target []float64)) error {
	set, err := s.set(data)
	if err != nil {
		return err
	}
	if s.model.Output == nil || s.model.Output.Shape().Dims() == 0 || s.model.Output.Shape()[0] != s.feed.batch {
		return errors.New("train: the model needs an Output whose first dimension is the batch")
	}
	if err := s.feed.checkFeatures(set.Features); err != nil {
		return fmt.Errorf("train: %w", err)
	}
	o, err := s.objective(s.model.Output, nil)
	if err != nil {
		return err
	}
	var output, target []float64
	targets := len(set.Y) / set.Rows()
	return s.sweep(o, set, nil, func(first, rows int, _ []T) {
		all := o.Output()
		width := len(all) / s.feed.batch
		for i := range rows {
			output = appendWide(output[:0], all[i*width:(i+1)*width])
			target = appendWide(target[:0], set.Y[(first+i)*targets:][:targets])
			visit(output, target)
		}
	})
}
