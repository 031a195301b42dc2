package train

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers"
)

// A snapshot is what a checkpoint holds. Its settings stand before it in the file.
type snapshot[T graph.Float] struct {
	Progress progress[T]
	Present  iterate[T]
	Solver   []byte
}

// A savable solver can be put in a checkpoint.
type savable interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// resume carries on from the folder's checkpoint, if it has one.
func (r *runner[T]) resume() error {
	solver, ok := r.solver.(savable)
	if !ok {
		return fmt.Errorf("train: a %T cannot be put in a checkpoint, as it lacks MarshalBinary or UnmarshalBinary", r.solver)
	}
	r.folder.settings = r.settings()
	var saved snapshot[T]
	if found, err := r.folder.load(&saved); !found {
		return err
	}
	if err := errors.Join(solver.UnmarshalBinary(saved.Solver), r.install(saved.Present)); err != nil {
		return fmt.Errorf("train: the checkpoint in %s does not fit this run: %w", r.folder.Dir, err)
	}
	r.progress = saved.Progress
	return nil
}

func (r *runner[T]) save() (err error) {
	saved := snapshot[T]{Progress: r.progress}
	r.capture(&saved.Present)
	if saved.Solver, err = r.solver.(savable).MarshalBinary(); err != nil {
		return fmt.Errorf("train: saving the solver: %w", err)
	}
	return r.folder.store(&saved)
}

// settings returns what must be equal for a run to carry on from another.
func (r *runner[T]) settings() settings {
	var shapes []string
	for _, w := range r.scorer.nodes {
		shapes = append(shapes, fmt.Sprint(w.Shape()))
	}
	found := map[string]string{
		"steps":               fmt.Sprint(r.Steps),
		"evaluations":         fmt.Sprint(r.Evaluations),
		"validation interval": fmt.Sprint(r.ValidateEvery),
		"seed":                fmt.Sprint(r.task.Seed),
		"replace":             fmt.Sprint(r.task.Replace),
		"choose by metric":    fmt.Sprint(r.task.ChooseByMetric),
		"batch":               fmt.Sprint(r.scorer.feed.batch),
		"precision":           r.task.Model.Loss.Dtype().String(),
		"weights":             strings.Join(shapes, " "),
		"training data":       fingerprint(r.data.train),
		"validation data":     fingerprint(r.data.validation),
	}
	// These add nothing unless they are set, so that checkpoints from before they existed carry on.
	if r.task.KeepLast {
		found["keep last"] = "true"
	}
	if r.task.TrainingLoss != nil {
		found["training loss"] = "another than the model's"
	}
	describeSolver(found, "solver", r.solver, cmp.Or(r.Steps, r.Evaluations))
	return settings{Given: r.Checkpoint.Settings, Found: found}
}

// describeSolver records a solver's type and, if it is one of ours, the fields that were set.
// The exported fields of another's solver may be state, which changes from step to step.
func describeSolver(into map[string]string, name string, solver gorgonia.Solver, horizon int) {
	into[name] = fmt.Sprintf("%T", solver)
	fields := reflect.Indirect(reflect.ValueOf(solver))
	if fields.Kind() != reflect.Struct || fields.Type().PkgPath() != reflect.TypeFor[solvers.SGD]().PkgPath() {
		return
	}
	if steps := fields.FieldByName("Steps"); steps.CanInt() && steps.Int() > 0 {
		horizon = int(steps.Int())
	}
	for field, value := range fields.Fields() {
		if !field.IsExported() || value.IsZero() || field.Name == "Threads" {
			continue
		}
		key := name + "." + field.Name
		switch setting := value.Interface().(type) {
		case *gorgonia.Node:
		case gorgonia.Nodes:
			into[key] = weightNames(setting)
		case []solvers.Group:
			for i, group := range setting {
				into[fmt.Sprint(key, i)] = fmt.Sprintf("%s at rate %s and decay %s", weightNames(group.Weights), describeSchedule(group.Rate, horizon), describeSchedule(group.WeightDecay, horizon))
			}
		case gorgonia.Solver:
			describeSolver(into, key, setting, horizon)
		case solvers.Schedule:
			into[key] = describeSchedule(setting, horizon)
		default:
			into[key] = fmt.Sprint(setting)
		}
	}
}

// describeSchedule knows a function by its values.
func describeSchedule(schedule solvers.Schedule, horizon int) string {
	if schedule == nil {
		return "not set"
	}
	var samples []float64
	for _, step := range []int{0, horizon / 100, horizon / 2, horizon * 9 / 10, horizon - 1} {
		samples = append(samples, schedule(step, horizon))
	}
	return fmt.Sprintf("%.6g", samples)
}

func weightNames(nodes gorgonia.Nodes) string {
	var names []string
	for _, n := range nodes {
		if n != nil { // the solver will refuse it
			names = append(names, n.Name())
		}
	}
	return fmt.Sprintf("%q", names)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func fingerprint[T graph.Float](data examples[T]) string {
	if data == nil {
		return "none"
	}
	return data.fingerprint()
}

// settings are those the caller gave, and those found in the task and the options.
type settings struct{ Given, Found map[string]string }

// difference lists what has changed since old. The caller's own words come first, and
// make the rest needless: another seed on a command line also means other data.
func (now settings) difference(old settings) string {
	for _, pair := range [][2]map[string]string{{old.Given, now.Given}, {old.Found, now.Found}} {
		was, is := pair[0], pair[1]
		keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
		slices.Sort(keys)
		var lines strings.Builder
		for _, key := range slices.Compact(keys) {
			if was[key] != is[key] {
				fmt.Fprintf(&lines, "\n  %s: was %s, now %s", key, cmp.Or(was[key], "not set"), cmp.Or(is[key], "not set"))
			}
		}
		if lines.Len() > 0 {
			return lines.String()
		}
	}
	return ""
}
