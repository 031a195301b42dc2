package catalog

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/train"
)

// fileEntry holds the settings of a problem made from a user's file.
func fileEntry() Entry {
	return Entry{"data", "the rows of a file, given with --data", []Setting{labelNoiseSetting(), batchSetting(32), precisionSetting()}}
}

// FileProblem returns the problem of fitting a model to a user's table, and is named after its path.
// settings is as in "batch=64,precision=float64", and it and model may be empty.
// Its Canonical depends on the content of the files, not on their paths.
func FileProblem(table *datasets.Table, path, settings, model string) (*Problem, error) {
	e := fileEntry()
	given, err := e.parse(settings)
	if err != nil {
		return nil, err
	}
	m, err := ParseModel(cmp.Or(model, "mlp"))
	if err != nil {
		return nil, err
	}
	v := e.complete(given)
	p, err := inPrecision(v, onTable[float32], onTable[float64])(table, v, m)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	v["sha256"] = table.Hash()
	p.Name, p.Canonical = path, v.format(e.Name)+" "+m.Canonical
	return p, nil
}

// onTable builds the network anew for each seed, as the categories seen in training set its width.
func onTable[T kernel.Float](table *datasets.Table, v values, m *Model) (*Problem, error) {
	schema := table.Schema()
	on := func(data layout, sets parts[T]) (*Problem, error) {
		return supervised(m, data, v.int("batch"), func(seed uint64) (parts[T], error) {
			if noise := v.float("label-noise"); noise > 0 {
				return sets.withLabelNoise(noise, seed)
			}
			return sets, nil
		})
	}
	p, err := on(layout{len(schema.Features), schema.Shape, len(schema.Target.Categories), nil}, parts[T]{})
	if err != nil {
		return nil, err
	}
	p.New = func(seed uint64) (*Instance, error) {
		split, err := datasets.Split[T](table, seed)
		if err != nil {
			return nil, err
		}
		set := split.Train
		fitted, err := on(layout{set.Features, set.Shape, set.Classes, split.Schema}, parts[T]{set, split.Validation, split.Test})
		if err != nil {
			return nil, err
		}
		instance, err := fitted.New(seed)
		if err != nil {
			return nil, err
		}
		instance.Features = len(schema.Features)
		if set.Classes == 0 {
			instance.Metric.Measure = func(e *train.Evaluator, test datasets.Source) (float64, error) {
				rmse, err := e.RMSE(test)
				return rmse * split.Schema.Target.Scale, err
			}
		}
		return instance, nil
	}
	if schema.Target.Categories == nil {
		p.Metric.Measure = nil // it depends on the scale of each instance's targets
	}
	return p, nil
}
