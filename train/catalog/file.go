package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/spelling"
	"github.com/basinopt/basin/train"
)

// fileEntry holds the settings of a problem made from a user's file.
func fileEntry() Entry {
	return Entry{"data", "the rows of a file, given with --data", []Setting{labelNoiseSetting(), batchSetting(32), precisionSetting(), metricSetting(), iterateSetting()}}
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
	p, err := problemEntry{Entry: e, make: func(v values, m *Model) (*Problem, error) {
		return inPrecision(v, onTable[float32], onTable[float64])(table, v, m)
	}}.build(e.complete(given, values{"sha256": table.Hash()}), m)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	p.Name, p.presets = path, tableRates(p.presets, table.Schema())
	if hash := table.FormerHash(); hash != "" {
		p.Formerly = []string{strings.Replace(p.Canonical, table.Hash(), hash, 1)}
	}
	return p, nil
}

// tableRates adjusts a network's presets to standardised columns, which unlike generated ones may be strongly
// correlated. The curvature of a squared error then grows with their number, and SGD diverges unless its rate falls.
func tableRates(presets map[string]string, schema datasets.Schema) map[string]string {
	if schema.Target.Categories == nil {
		sgd := min(0.03, 0.2/float64(len(schema.Features)))
		maps.Copy(presets, rates(sgd, sgd/8, 0.003))
	}
	presets["adamw"] += ",weight-decay=0.1" // most tables are small
	return presets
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
	if p.FixedTest = table.HasTest(); !p.FixedTest {
		p.Overlap = fifthForTest
	}
	splitFor := keepLatest(func(seed uint64) (*datasets.Parts[T], error) {
		split, err := datasets.Split[T](table, seed)
		if err == nil {
			orderByName(split)
		}
		return split, err
	})
	p.New = func(seed uint64) (*Instance, error) {
		split, err := splitFor(seed)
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

// keepLatest shares the result for the latest seed. A study runs the trials of a seed in a row,
// and encoding a large table can take longer than a short trial.
func keepLatest[V any](compute func(seed uint64) (V, error)) func(seed uint64) (V, error) {
	var mu sync.Mutex
	var latest uint64
	var result func() (V, error)
	return func(seed uint64) (V, error) {
		mu.Lock()
		if result == nil || seed != latest {
			latest, result = seed, sync.OnceValues(func() (V, error) { return compute(seed) })
		}
		get := result
		mu.Unlock()
		return get()
	}
}

// orderByName sorts the inputs by their columns' names. Then each meets the same starting weights,
// and the result is the same, however the file's columns are ordered.
func orderByName[T kernel.Float](p *datasets.Parts[T]) {
	if !p.Schema.Header {
		return
	}
	features := p.Schema.Features
	start, inputs := map[int]int{}, 0
	for _, c := range features {
		start[c.Position] = inputs
		inputs += max(len(c.Categories), 1)
	}
	slices.SortFunc(features, func(a, b datasets.Column) int {
		return cmp.Or(cmp.Compare(spelling.FoldName(a.Name), spelling.FoldName(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	var from []int
	for _, c := range features {
		for i := range max(len(c.Categories), 1) {
			from = append(from, start[c.Position]+i)
		}
	}
	old := make([]T, inputs)
	for _, set := range []*datasets.Set[T]{p.Train, p.Validation, p.Test} {
		for row := range slices.Chunk(set.X, inputs) {
			copy(old, row)
			for i, j := range from {
				row[i] = old[j]
			}
		}
	}
}
