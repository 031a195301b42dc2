package train

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers"
)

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
	if r.data.generator != nil {
		found["generator"] = r.data.generator()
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

// generatorFingerprint knows a generator by some of its batches.
func generatorFingerprint[T graph.Float](generator *datasets.Generator[T], batch int) string {
	const rows = 256
	var sum uint32
	x, y := make([]T, batch*generator.Features), make([]T, batch)
	for row := 0; row < rows; row += batch {
		generator.Draw(x, y, random.Derive(0, uint64(row)))
		sum = checksum(checksum(sum, x), y)
	}
	return fmt.Sprintf("one with checksum %08x", sum)
}

// settings are those the caller gave, and those found in the task and the options.
type settings struct{ Given, Found map[string]string }

// changesSince returns the error for a folder that holds another run, or nil.
func (c Checkpoint) changesSince(old, now settings) error {
	ignored := func(key string) bool {
		// Sums of generated data, and rates that follow from the starting weights, round differently on another processor.
		derived := key == "generator" || strings.HasSuffix(key, " data") || strings.HasPrefix(key, "solver.")
		return derived && c.SettingsSuffice || key == "generator" && old.Found[key] == "" // version 1 lacks it
	}
	// The caller's own words make the rest needless: another seed on a command line also means other data.
	changes := cmp.Or(difference(old.Given, now.Given, func(string) bool { return false }), difference(old.Found, now.Found, ignored))
	if changes == "" {
		return nil
	}
	return fmt.Errorf("train: %s holds a run with other settings; repeat those to carry on, or choose another folder:%s", c.Dir, changes)
}

// difference has a line for each key whose value has changed.
func difference(was, is map[string]string, ignored func(key string) bool) string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(keys)
	var lines strings.Builder
	for _, key := range slices.Compact(keys) {
		if was[key] != is[key] && !ignored(key) {
			fmt.Fprintf(&lines, "\n  %s: was %s, now %s", key, cmp.Or(was[key], "not set"), cmp.Or(is[key], "not set"))
		}
	}
	return lines.String()
}
