package train

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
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
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		found["byte order"] = "big-endian"
	}
	if r.data.generator != nil {
		found["generator"] = r.data.generator()
	}
	describeSolver(found, "solver", r.solver, cmp.Or(r.Steps, r.Evaluations), nil)
	return settings{Given: r.Checkpoint.Settings, Found: found}
}

// ownFields returns the fields of a solver of package solvers, and for any other the zero Value.
// The exported fields of another's solver may be state, which changes from step to step.
func ownFields(solver gorgonia.Solver) reflect.Value {
	fields := reflect.Indirect(reflect.ValueOf(solver))
	if fields.Kind() != reflect.Struct || fields.Type().PkgPath() != reflect.TypeFor[solvers.SGD]().PkgPath() {
		return reflect.Value{}
	}
	return fields
}

func isSolverField(key string) bool { return strings.HasPrefix(key, "solver.") }
func isHorizon(key string) bool     { return strings.HasSuffix(key, ".Steps") }

// describeSolver records a solver's type and, if it is one of ours, the fields that were set.
// Where an earlier description has a field Steps, the solver is described as if it had that too.
func describeSolver(into map[string]string, name string, solver gorgonia.Solver, horizon int, earlier map[string]string) {
	into[name] = fmt.Sprintf("%T", solver)
	fields := ownFields(solver)
	if !fields.IsValid() {
		return
	}
	if steps := fields.FieldByName("Steps"); steps.CanInt() && steps.Int() > 0 {
		was, _ := strconv.Atoi(earlier[name+".Steps"])
		horizon = cmp.Or(was, int(steps.Int()))
		into[name+".Steps"] = strconv.Itoa(horizon)
	}
	for field, value := range fields.Fields() {
		if !field.IsExported() || value.IsZero() || field.Name == "Threads" || field.Name == "Steps" {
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
			describeSolver(into, key, setting, horizon, earlier)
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

type otherRunError string

func (e otherRunError) Error() string { return "train: " + string(e) }

// changesSince returns the error for a folder that holds another run, or nil.
func (c Checkpoint) changesSince(old, now settings) error {
	ignored := func(key string) bool {
		// Sums of generated data, and rates that follow from the starting weights, round differently on another processor.
		derived := key == "generator" || strings.HasSuffix(key, " data") || isSolverField(key)
		return derived && c.SettingsSuffice || key == "generator" && old.Found[key] == "" // version 1 lacks it
	}
	// The caller's own words make the rest needless: another seed on a command line also means other data.
	changes := cmp.Or(difference(old.Given, now.Given, func(string) bool { return false }), difference(old.Found, now.Found, ignored))
	if changes == "" {
		return nil
	}
	return otherRunError(c.Dir + " holds a run with other settings; repeat those to carry on, or choose another folder:" + changes)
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
