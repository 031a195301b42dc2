package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/finetune"
)

// A Problem makes a task for each seed.
type Problem struct {
	// Name is as the user typed it.
	Name string
	// Canonical is equal for problems that are equal: it has every setting, the model, and a fingerprint of any file.
	Canonical string
	// Formerly has other texts under which this very problem may have been stored, such as with another hash of its file.
	Formerly []string
	// Steps is the default budget.
	Steps int
	// Metric gives the name, direction and goal. Its Measure may be nil: each task has its own.
	Metric train.Metric
	// Extras are reported beside the metric, and steer nothing.
	Extras []Extra
	// New returns a fresh instance, the same for the same seed. It may be called concurrently.
	New func(seed uint64) (*Instance, error)

	// Batch is the number of rows in a batch, or 0 where there is no data.
	Batch int
	// Overlap is the test rows over the other rows if every seed splits the same data anew, and otherwise 0.
	Overlap float64
	// FixedTest tells that every seed has the same test rows.
	FixedTest bool
	// ValidateEvery is the interval in evaluations, where train's default would cost too much; otherwise it is 0.
	ValidateEvery int
	// Loss is the kind of the problem's own loss.
	Loss LossKind
	// Fitted is a validation loss below which tuning prefers no candidate to another, or 0.
	Fitted float64

	// presets has, by solver name, the settings that suit this problem, such as "rate=0.01".
	presets map[string]string
	// recipes has, likewise, settings that work together but that a search of a few candidates would seldom draw.
	recipes map[string]string
	// fits, if it is set, refuses a solver for which there is too little memory.
	fits func(*Solver) error
	// withBatch returns the problem with another batch size. It is nil where that cannot be changed.
	withBatch func(rows int) (*Problem, error)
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
	// Save is set where the result has a format of its own.
	Save func(dir string) error

	// measure is set where a zeroth-order solver's moves are measured on the model, which must be at its starting weights.
	measure func() (finetune.Scale, error)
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
	make problemMaker
}

type problemMaker func(v values, model *Model) (*Problem, error)

func problemEntries() []problemEntry {
	entries := slices.Concat(recoveryProblems(), networkProblems(), skewedProblems(), recommenderProblems(), []problemEntry{characters(datasets.Opticks)}, functionProblems())
	for i := range entries {
		entries[i] = withSharedSettings(entries[i])
	}
	return entries
}

func withSharedSettings(e problemEntry) problemEntry {
	e.Settings = slices.Concat(e.Settings, []Setting{iterateSetting()})
	return e
}

// Problems describes the built-in problems.
func Problems() []Entry { return describe(problemEntries()) }

// ParseProblem returns the problem that text names. model is empty for the problem's own.
func ParseProblem(text, model string) (*Problem, error) {
	e, given, err := lookup("problem", problemEntries(), text)
	if err != nil {
		return nil, err
	}
	var m *Model
	if e.model != "" {
		if m, err = ParseModel(cmp.Or(model, e.model)); err != nil {
			return nil, err
		}
	} else if model != "" {
		return nil, fmt.Errorf("%s has a graph of its own and takes no model", e.Name)
	}
	p, err := e.build(e.complete(given), m)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.Name, err)
	}
	p.Name = text
	return p, nil
}

// build makes the problem, and applies the settings that many problems share.
func (e problemEntry) build(v values, m *Model) (*Problem, error) {
	p, err := e.make(v, m)
	if err != nil {
		return nil, err
	}
	if v["metric"] == p.Metric.Name {
		delete(v, "metric")
	} else if v.has("metric") {
		if err := p.scoreBy(v["metric"]); err != nil {
			return nil, err
		}
	}
	if v["iterate"] == "last" {
		p.amend(func(instance *Instance) { instance.KeepLast = true })
	}
	if p.Batch = v.int("batch"); p.Batch > 0 {
		var made sync.Map
		p.withBatch = func(rows int) (*Problem, error) {
			once, _ := made.LoadOrStore(rows, sync.OnceValues(func() (*Problem, error) {
				return e.build(e.complete(v, values{"batch": strconv.Itoa(rows)}), m)
			}))
			return once.(func() (*Problem, error))()
		}
	}
	if p.Canonical = v.format(e.Name); m != nil {
		p.Canonical += " " + m.Canonical
	}
	return p, nil
}

// amend changes each instance that the problem makes.
func (p *Problem) amend(change func(*Instance)) {
	plain := p.New
	p.New = func(seed uint64) (*Instance, error) {
		instance, err := plain(seed)
		if err == nil {
			change(instance)
		}
		return instance, err
	}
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

func byPrecision(single, double problemMaker) problemMaker {
	return func(v values, m *Model) (*Problem, error) { return inPrecision(v, single, double)(v, m) }
}
