package train

import (
	"errors"
	"fmt"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
)

// taskData is a task's data, checked and in the model's precision. All of it is nil for a model with no Input.
type taskData[T graph.Float] struct {
	train, validation, test *datasets.Set[T] // train is nil with a generator
	// show presents the batch of the given step to the model.
	show func(step int) error
}

func newTaskData[T graph.Float](task *Task, f *feed[T]) (d taskData[T], err error) {
	if task.Model.Input == nil {
		if task.Train != nil || task.Validation != nil || task.Test != nil {
			return d, errors.New("train: the task has data, but its model has no Input")
		}
		d.show = func(int) error { return nil }
		return d, nil
	}
	if d.train, err = checkedSet(task.Train, nil, f); err != nil && !errors.Is(err, errGenerator) {
		return d, fmt.Errorf("train: Train: %w", err)
	}
	if d.show, err = batchesOf(task, d.train, f); err != nil {
		return d, fmt.Errorf("train: Train: %w", err)
	}
	if d.validation, err = checkedSet(task.Validation, d.train, f); err != nil {
		return d, fmt.Errorf("train: Validation: %w", err)
	}
	if d.validation == nil {
		return d, fmt.Errorf("train: Validation: %w", errGenerator)
	}
	if d.test, err = checkedSet(task.Test, d.validation, f); err != nil {
		return d, fmt.Errorf("train: Test: %w", err)
	}
	return d, nil
}

var errGenerator = errors.New("a set of rows is needed; a generator's Sample method makes one")

// checkedSet returns data as a set that fits the model, or fallback if there is no data.
func checkedSet[T graph.Float](data datasets.Source, fallback *datasets.Set[T], f *feed[T]) (*datasets.Set[T], error) {
	switch data.(type) {
	case *datasets.Generator[float32], *datasets.Generator[float64]:
		return nil, errGenerator
	}
	set := asSet[T](data)
	if set == nil {
		return fallback, nil
	}
	if err := set.Check(); err != nil {
		return nil, err
	}
	_, err := f.targetsFor(set.Features, len(set.Y)/set.Rows(), set.Classes)
	return set, err
}

// batchesOf returns taskData.show for the training set or, if that is nil, for the task's generator.
func batchesOf[T graph.Float](task *Task, set *datasets.Set[T], f *feed[T]) (func(step int) error, error) {
	seed := random.Named(task.Seed, "batches")
	if set != nil {
		batches := &datasets.Batches[T]{Set: set, Seed: seed, Replace: task.Replace}
		y, err := f.targetsFor(set.Features, len(set.Y)/set.Rows(), set.Classes)
		return func(step int) error {
			if err := batches.Fill(f.input.data, y, step); err != nil {
				return err
			}
			return f.present(y)
		}, err
	}
	generator, ok := task.Train.(*datasets.Generator[T])
	if !ok {
		return nil, errors.New("the model has an Input, so it needs a set, or a generator in its own precision")
	}
	if err := generator.Check(); err != nil {
		return nil, err
	}
	y, err := f.targetsFor(generator.Features, 1, generator.Classes)
	return func(step int) error {
		generator.Draw(f.input.data, y, random.Derive(seed, uint64(step)))
		return f.present(y)
	}, err
}

// source keeps a nil set from becoming an interface that is not nil.
func source[T graph.Float](set *datasets.Set[T]) datasets.Source {
	if set == nil {
		return nil
	}
	return set
}

// metricFor returns the task's metric, or the one that suits its Output.
func metricFor[T graph.Float](task *Task, test *datasets.Set[T], batch int) Metric {
	metric := task.Metric
	if metric.Measure != nil {
		return metric
	}
	metric.Name, metric.HigherIsBetter, metric.Measure = "loss", false, (*Evaluator).Loss
	if output := task.Model.Output; output != nil && test != nil {
		switch width := output.Shape().TotalSize() / batch; {
		case test.Classes > 1 && width == test.Classes:
			metric.Name, metric.HigherIsBetter, metric.Measure = "accuracy", true, (*Evaluator).Accuracy
		case test.Classes == 0 && width > 0 && width*test.Rows() == len(test.Y):
			metric.Name, metric.Measure = "rmse", (*Evaluator).RMSE
		}
	}
	return metric
}
