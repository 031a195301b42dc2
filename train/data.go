package train

import (
	"errors"
	"fmt"

	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
)

// examples is a set of rows that has been checked against a model.
type examples[T graph.Float] interface {
	source() datasets.Source
	rows() int
	// lengths has the number of steps in each row's sequences, and is nil if there are none.
	lengths() []int
	// length returns the length that a graph is built for, or 0 if there are no sequences.
	length(f *feed[T]) int
	// show presents a full batch of rows to a graph.
	show(f *feed[T], rows []int) error
	// appendTarget appends a row's first target.
	appendTarget(dst []float64, row int) []float64
	// fingerprint changes when the data does.
	fingerprint() string
}

var errGenerator = errors.New("a set of rows is needed; a generator's Sample method makes one")

// newExamples checks data against the model, and returns nil if there is no data. Only a loss needs the targets.
func newExamples[T graph.Float](data datasets.Source, f *feed[T], targets bool) (examples[T], error) {
	var set *datasets.Set[T]
	switch data := data.(type) {
	case *datasets.Generator[float32], *datasets.Generator[float64]:
		return nil, errGenerator
	case datasets.Fields:
		if data != nil {
			return newFieldExamples(data, f, targets)
		}
	case *datasets.Set[float32]:
		set = datasets.Convert[T](data)
	case *datasets.Set[float64]:
		set = datasets.Convert[T](data)
	}
	if set == nil {
		return nil, nil
	}
	return newSetExamples(set, f, targets)
}

// taskData is a task's data, checked and in the model's precision. The sets are nil for a model with no Input.
type taskData[T graph.Float] struct {
	train, validation, test examples[T] // train is nil with a generator
	// show presents the batch of the given step, and returns the graph that has it.
	show func(step int) (*feed[T], error)
	// generator returns the fingerprint of the generator, and is nil without one.
	generator func() string
}

func newTaskData[T graph.Float](task *Task, graphs *graphs[T]) (d taskData[T], err error) {
	f := graphs.base
	if f.inputs == 0 {
		if task.Train != nil || task.Validation != nil || task.Test != nil {
			return d, errors.New("train: the task has data, but its model has no Input")
		}
		d.show = func(int) (*feed[T], error) { return f, nil }
		return d, nil
	}
	if d.train, err = newExamples(task.Train, f, true); err != nil && !errors.Is(err, errGenerator) {
		return d, fmt.Errorf("train: Train: %w", err)
	}
	if d.show, err = batchesOf(task, d.train, graphs); err != nil {
		return d, fmt.Errorf("train: Train: %w", err)
	}
	if generator, ok := task.Train.(*datasets.Generator[T]); ok {
		d.generator = func() string { return generatorFingerprint(generator, f.batch) }
	}
	if d.validation, err = examplesOr(task.Validation, d.train, f); err != nil {
		return d, fmt.Errorf("train: Validation: %w", err)
	}
	if d.test, err = examplesOr(task.Test, d.validation, f); err != nil {
		return d, fmt.Errorf("train: Test: %w", err)
	}
	return d, nil
}

// examplesOr returns data, or fallback if there is none.
func examplesOr[T graph.Float](data datasets.Source, fallback examples[T], f *feed[T]) (examples[T], error) {
	e, err := newExamples(data, f, true)
	switch {
	case e != nil || err != nil:
		return e, err
	case fallback == nil:
		return nil, errGenerator
	}
	return fallback, nil
}

// batchesOf returns taskData.show for the training set or, if that is nil, for the task's generator.
func batchesOf[T graph.Float](task *Task, data examples[T], graphs *graphs[T]) (func(step int) (*feed[T], error), error) {
	f, seed := graphs.base, random.Named(task.Seed, "batches")
	if e, ok := data.(setExamples[T]); ok && task.Model.Resize == nil {
		batches := &datasets.Batches[T]{Set: e.set, Seed: seed, Replace: task.Replace}
		y, err := e.targetsFor(f)
		return func(step int) (*feed[T], error) {
			if err := batches.Fill(f.input.data, y, step); err != nil {
				return nil, err
			}
			return f, f.present(y)
		}, err
	}
	if data != nil {
		batches := newSampler(newBucketing(data, f), seed, task.Replace)
		return func(step int) (*feed[T], error) { return graphs.showStep(data, batches.batch(step)) }, nil
	}
	generator, ok := task.Train.(*datasets.Generator[T])
	if !ok {
		return nil, errors.New("the model has an Input, so it needs a set, or a generator in its own precision")
	}
	if err := generator.Check(); err != nil {
		return nil, err
	}
	y, err := f.targetsFor(generator.Features, 1, generator.Classes)
	return func(step int) (*feed[T], error) {
		generator.Draw(f.input.data, y, random.Derive(seed, uint64(step)))
		return f, f.present(y)
	}, err
}

// source returns what a Metric takes, which is nil for a model with no Input.
func source[T graph.Float](data examples[T]) datasets.Source {
	if data == nil {
		return nil
	}
	return data.source()
}

// metricFor returns the task's metric, or the one that suits its Output.
func metricFor[T graph.Float](task *Task, test examples[T], f *feed[T]) Metric {
	metric := task.Metric
	if metric.Measure != nil {
		return metric
	}
	metric.Name, metric.HigherIsBetter, metric.Measure = "loss", false, (*Evaluator).Loss
	if task.Model.Output == nil || test == nil {
		return metric
	}
	var classes, values bool
	width := task.Model.Output.Shape().TotalSize() / f.batch
	if e, ok := test.(setExamples[T]); ok {
		classes = e.set.Classes > 1 && width == e.set.Classes
		values = e.set.Classes == 0 && width > 0 && width*e.set.Rows() == len(e.set.Y)
	} else if target := f.target; target.node != nil && !test.(*fieldExamples[T]).parts[f.inputs].IsSequence() {
		classes = target.node.Dtype() == tensor.Int && target.width() == 1 && width > 1
		values = target.node.Dtype() != tensor.Int && target.width() == width
	}
	switch {
	case classes:
		metric.Name, metric.HigherIsBetter, metric.Measure = "accuracy", true, (*Evaluator).Accuracy
	case values:
		metric.Name, metric.Measure = "rmse", (*Evaluator).RMSE
	}
	return metric
}
