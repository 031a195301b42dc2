package study

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/catalog"
)

func (p Problem) name() string {
	if p.Name == "" && p.Model != "" {
		return cmp.Or(p.Data.Path, p.Spec) + " " + p.Model
	}
	return cmp.Or(p.Name, p.Data.Path, p.Spec)
}

// open turns each kind of problem into the catalog's form.
func (s *Study) open(p Problem, dir string, log io.Writer) (source *catalog.Problem, err error) {
	switch {
	case p.New == nil && p.isLanguage():
		return s.openLanguage(p, dir, log)
	case p.New != nil && p.Spec+p.Data.Path+p.Model != "":
		err = fmt.Errorf("%s has New, and so takes no Spec, Data or Model", p.name())
	case p.New != nil:
		if source, err = p.own(); err != nil {
			err = fmt.Errorf("%s: %w", p.name(), err)
		}
	case p.Data.Path != "" && catalog.TakesText(p.Spec):
		text, readErr := catalog.ReadText(p.Data)
		if readErr != nil {
			return nil, s.locate(p.line, readErr)
		}
		source, err = catalog.TextProblem(text, p.Data.Path, p.Spec, p.Model)
	case p.Data.Path != "":
		table, readErr := p.Data.Read()
		if readErr != nil {
			return nil, s.locate(p.line, readErr)
		}
		for line := range strings.Lines(table.String()) {
			fmt.Fprintln(log, printable(strings.TrimSuffix(line, "\n")))
		}
		source, err = catalog.FileProblem(table, p.Data.Path, p.Spec, p.Model)
	default:
		source, err = catalog.ParseProblem(p.Spec, p.Model)
	}
	if errors.Is(err, catalog.ErrNotInstalled) {
		return nil, err
	} else if err != nil {
		return nil, s.invalid(p.line, withHint(err, p.Spec, p.line))
	}
	return source, nil
}

// guard has a user's New run alone, since Gorgonia's graphs share state while they
// are built. The built-in problems take care of that among themselves.
func (p Problem) guard(problem *catalog.Problem, building *sync.RWMutex, d *graph.Device) *source {
	if p.New != nil {
		return &source{problem, building, d}
	}
	return &source{problem, building.RLocker(), d}
}

// own describes a user's problem by building it twice, which also shows whether its trials can be paired.
func (p Problem) own() (source *catalog.Problem, err error) {
	defer recoverInto(&err)
	var tasks [2]*train.Task
	for i := range tasks {
		if tasks[i], err = p.New(0); err != nil {
			return nil, err
		}
		if tasks[i] == nil || tasks[i].Model == nil || tasks[i].Model.Loss == nil {
			return nil, errors.New("the task from New needs a Model with a Loss")
		}
	}
	if tasks[0].Model.Loss.Graph() == tasks[1].Model.Loss.Graph() {
		return nil, errors.New("trials run side by side, so each call of New must build a graph of its own")
	}
	// A run that stops before its first step checks the task and settles its default metric.
	stop := train.Options{Steps: 1, Threads: 1, OnValidation: func(train.Point) error { return train.ErrStop }}
	start, err := train.Run(context.Background(), tasks[0], gorgonia.NewVanillaSolver(), stop)
	if start == nil {
		return nil, err
	}
	digest := fingerprint(tasks[0], training(tasks[0]))
	if digest != fingerprint(tasks[1], training(tasks[1])) {
		return nil, errors.New("two calls of New with one seed gave different weights or data, so the solvers would not start alike: " +
			"draw them from the seed (Gorgonia's initialisers, such as GlorotN, use the clock)")
	}
	label := fmt.Sprintf("own %q %q ", p.Version, start.Metric.Name)
	source = &catalog.Problem{
		Canonical: label + digest,
		Formerly:  formerKeys(label, tasks[0]),
		Metric:    start.Metric,
		New: func(seed uint64) (*catalog.Instance, error) {
			task, err := p.New(seed)
			return &catalog.Instance{Task: task}, err
		},
		Loss: lossKind(tasks[0]),
	}
	if !p.Resampled {
		return source, nil
	}
	test, rest := rows(tasks[0].Test), rows(tasks[0].Train)+rows(tasks[0].Validation)
	if test == 0 {
		test, rest = rows(tasks[0].Validation), rows(tasks[0].Train)
	}
	if test == 0 || rest == 0 {
		return nil, errors.New("a Resampled problem needs a set to train on, and another to test or validate on")
	}
	source.Overlap = float64(test) / float64(rest)
	return source, nil
}

// rows is 0 for a generator, or for no data.
func rows(data datasets.Source) int {
	if set, ok := data.(interface{ Rows() int }); ok {
		return set.Rows()
	}
	return 0
}

// lossKind takes a loss to be the usual one for the model's Output. It matters only to a user who asks for another.
func lossKind(task *train.Task) catalog.LossKind {
	output := task.Model.Output
	switch {
	case output == nil || task.Model.Target == nil:
		return catalog.OtherLoss
	case output.Dims() == 2 && output.Shape()[1] > 1:
		return catalog.CrossEntropy
	}
	return catalog.SquaredError
}

// training spells how a task is trained and scored.
func training(task *train.Task) string {
	return fmt.Sprintln(task.Seed, task.Replace, task.ChooseByMetric, task.Metric.HigherIsBetter) +
		fmt.Sprintln(task.KeepLast, slices.Index(task.Model.Loss.Graph().AllNodes(), task.TrainingLoss))
}

// fingerprint hashes a text, and a task's graph, starting weights and data.
func fingerprint(task *train.Task, text string) string {
	h := sha256.New()
	h.Write([]byte(text))
	g := task.Model.Loss.Graph()
	for _, n := range g.AllNodes() {
		fmt.Fprintln(h, n.Op(), n.Dtype(), n.Shape(), n == task.Model.Loss, task.Model.Weights.Contains(n))
		if (n.IsVar() || n.Op() != nil && n.Op().Arity() == 0) && n.Value() != nil && n != task.Model.Input && n != task.Model.Target {
			_ = binary.Write(h, binary.LittleEndian, n.Value().Data()) // values of no fixed size are not trained
		}
	}
	for _, source := range []datasets.Source{task.Train, task.Validation, task.Test} {
		hashSource[float32](h, source)
		hashSource[float64](h, source)
		fields, _ := source.(datasets.Fields)
		hashFields(h, fields)
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}

func hashSource[T models.Float](h hash.Hash, source datasets.Source) {
	set, _ := source.(*datasets.Set[T])
	if generator, ok := source.(*datasets.Generator[T]); ok {
		set = generator.Sample(16, 0)
	}
	if fmt.Fprintln(h, set != nil); set != nil {
		fmt.Fprintln(h, set.Features, set.Classes, set.Shape, len(set.X))
		_ = binary.Write(h, binary.LittleEndian, set.X) // a hash takes any slice of floats
		_ = binary.Write(h, binary.LittleEndian, set.Y)
	}
}

func hashFields(h hash.Hash, fields datasets.Fields) {
	var row []float64
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		fmt.Fprintf(h, "%q %d\n", name, fields[name].Rows())
		for i := range fields[name].Rows() {
			row = fields[name].AppendRow(row[:0], i)
			fmt.Fprintln(h, len(row))
			_ = binary.Write(h, binary.LittleEndian, row)
		}
	}
}

// recoverInto turns a panic in a user's code into an error. It must be deferred.
func recoverInto(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("panic: %v", r)
	}
}
