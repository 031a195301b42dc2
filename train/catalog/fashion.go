package catalog

import (
	"fmt"
	"os"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/kernel"
)

// fashionFolder is where Debian's dataset-fashion-mnist puts the four IDX files.
const fashionFolder = "/usr/share/datasets/fashion-mnist"

func fashionMNIST() problemEntry {
	return problemEntry{
		Entry: Entry{"fashion-mnist", "classify 70,000 pictures of clothes; needs Debian's dataset-fashion-mnist", []Setting{
			integer("validation", 5000, 1, 9000, "rows to validate on"),
			integer("test", 10_000, 1, 10_000, "rows to test on"),
			labelNoiseSetting(), batchSetting(64), precisionSetting(), metricSetting(),
		}},
		model: "cnn",
		make: func(v values, m *Model) (*Problem, error) {
			if _, err := os.Stat(fashionFolder); err != nil {
				return nil, fmt.Errorf("%w: install Debian's dataset-fashion-mnist, or pass a folder with its four files to --data", ErrNotInstalled)
			}
			return inPrecision(v, fashion[float32], fashion[float64])(v, m)
		},
	}
}

func fashion[T kernel.Float](v values, m *Model) (*Problem, error) {
	table, err := datasets.File{Path: fashionFolder, SplitCopies: true}.Read()
	if err != nil {
		return nil, err
	}
	p, err := onTable[T](table, v, m)
	if err != nil {
		return nil, err
	}
	whole := p.New
	p.Steps, p.New = 5000, func(seed uint64) (*Instance, error) {
		instance, err := whole(seed)
		if err != nil {
			return nil, err
		}
		// The files are in random order, so the first rows are a fair sample.
		for name, part := range map[string]*datasets.Source{"validation": &instance.Validation, "test": &instance.Test} {
			set := *(*part).(*datasets.Set[T]) // a copy, as instances share their sets
			rows := min(set.Rows(), v.int(name))
			instance.Rows -= set.Rows() - rows
			set.X, set.Y = set.X[:rows*set.Features], set.Y[:rows]
			*part = &set
		}
		return instance, nil
	}
	return p, nil
}
