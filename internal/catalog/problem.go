package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
)

// A Problem makes a task for each seed.
type Problem struct {
	// Name is as the user typed it.
	Name string
	// Canonical is equal for problems that are equal: it has every setting, the model, and a fingerprint of any file.
	Canonical string
	// Steps is the default budget.
	Steps int
	// Metric gives the name, direction and goal. Its Measure may be nil: each task has its own.
	Metric train.Metric
	// Extras are reported beside the metric, and steer nothing.
	Extras []Extra
	// New returns a fresh instance, the same for the same seed. It may be called concurrently.
	New func(seed uint64) (*Instance, error)

	// presets has, by solver name, the settings that suit this problem, such as "rate=0.01".
	presets map[string]string
}

// An Instance is a task with what the command line says and saves about it.
type Instance struct {
	*train.Task
	// Rows counts the rows of all parts, and is 0 where there is no data. Fresh batches are not counted.
	Rows int
	// Features is the width of a row or, where there is no data, the number of weights.
	Features int
	// Network describes the model, if it is one that can be rebuilt to predict.
	Network *models.Network
	// Schema turns the rows of a file into the Network's inputs.
	Schema *datasets.Schema
}

// An Extra is a figure that a paper reports but that cannot choose an iterate, as it looks at the truth or the test set.
type Extra struct {
	Name string
	// Of needs a run made with train.Options.Watch. A success is 1 or 0.
	Of func(*train.Result) float64
}

// ErrNotInstalled is matched by the error for a problem whose data is not on this machine.
var ErrNotInstalled = errors.New("the data is not installed")

type problemEntry struct {
	Entry
	// model is the default model, or empty if the problem has a graph of its own.
	model string
	// make returns a problem that lacks only its Name and Canonical. model is nil unless the entry has a default one.
	make func(v values, model *Model) (*Problem, error)
}

func problemEntries() []problemEntry {
	return slices.Concat(recoveryProblems(), networkProblems(), functionProblems())
}

// Problems describes the built-in problems.
func Problems() []Entry { return describe(problemEntries()) }

// ParseProblem returns the problem that text names. model is empty for the problem's own.
func ParseProblem(text, model string) (*Problem, error) {
	e, given, err := lookup("problem", problemEntries(), text)
	if err != nil {
		return nil, err
	}
	v := e.complete(given)
	canonical := v.format(e.Name)
	var m *Model
	if e.model != "" {
		if m, err = ParseModel(cmp.Or(model, e.model)); err != nil {
			return nil, err
		}
		canonical += " " + m.Canonical
	} else if model != "" {
		return nil, fmt.Errorf("%s has a graph of its own and takes no model", e.Name)
	}
	p, err := e.make(v, m)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.Name, err)
	}
	p.Name, p.Canonical = text, canonical
	return p, nil
}

// maxValues bounds the numbers in a generated data set, a batch or a model.
const maxValues = 200_000_000

// checkSize refuses something whose sizes multiply to more than maxValues.
func checkSize(what string, sizes ...int) error {
	product := 1.0
	for _, n := range sizes {
		product *= float64(n)
	}
	if product > maxValues {
		return fmt.Errorf("%s would hold %.3g numbers, and the limit is %.3g", what, product, float64(maxValues))
	}
	return nil
}

func batchSetting(preset int) Setting { return integer("batch", preset, 1, 65536, "rows in a batch") }

func precisionSetting() Setting {
	return choice("precision", "of the weights and the data", "float32", "float64")
}

// inPrecision picks the instantiation of a generic function that the precision setting names.
func inPrecision[F any](v values, single, double F) F {
	if v["precision"] == "float64" {
		return double
	}
	return single
}
