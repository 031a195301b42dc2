package train

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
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
		"batch":               fmt.Sprint(r.scorer.base.batch),
		"precision":           r.task.Model.Loss.Dtype().String(),
		"weights":             strings.Join(shapes, " "),
		"training data":       fingerprint(r.data.train),
		"validation data":     fingerprint(r.data.validation),
		"generator":           "none",
		"keep last":           fmt.Sprint(r.task.KeepLast),
		"other training loss": fmt.Sprint(r.task.TrainingLoss != nil),
		"big-endian":          fmt.Sprint(binary.NativeEndian.Uint16([]byte{1, 0}) != 1),
	}
	if limit := r.budget().time; limit > 0 {
		found["time"] = limit.String()
	}
	if r.data.generator != nil {
		found["generator"] = r.data.generator()
	}
	describeSolver(found, "solver", r.solver, r.budget().horizon(), nil)
	return settings{given: r.Checkpoint.Settings, found: found, notes: r.Checkpoint.Notes}
}

func isSolverSetting(key string) bool { return strings.HasPrefix(key, "solver.") }
func isHorizon(key string) bool       { return strings.HasSuffix(key, ".steps") }

// outsideSolver stands for any solver that is not basin's. Its fields may be state, which changes from step to step.
const outsideSolver = "one from outside basin"

// describeSolver records a solver's identity under the given key.
// Where an earlier description has a horizon, the solver is described as if it had that too.
func describeSolver(into map[string]string, key string, solver gorgonia.Solver, horizon int, earlier map[string]string) {
	id := solvers.Identify(solver)
	if id == nil {
		into[key] = outsideSolver
		return
	}
	into[key] = id.Name
	key += "."
	if id.Steps != nil && *id.Steps > 0 {
		was, _ := strconv.Atoi(earlier[key+"steps"])
		horizon = cmp.Or(was, *id.Steps)
		into[key+"steps"] = strconv.Itoa(horizon)
	}
	for name, value := range id.Values {
		into[key+name] = value
	}
	for name, schedule := range id.Schedules {
		into[key+name] = describeSchedule(*schedule, horizon)
	}
	for i, group := range id.Groups {
		into[fmt.Sprint(key, "groups", i)] = fmt.Sprintf("%s at rate %s and decay %s", weightNames(group.Weights),
			cmp.Or(describeSchedule(group.Rate, horizon), notSet), cmp.Or(describeSchedule(group.WeightDecay, horizon), notSet))
		if group.RateScale != 0 {
			into[fmt.Sprint(key, "groups", i, ".rate-scale")] = fmt.Sprint(group.RateScale)
		}
	}
	if id.Base != nil {
		describeSolver(into, key+"base", id.Base, horizon, earlier)
	}
}

// describeSchedule knows a function by its values.
func describeSchedule(schedule solvers.Schedule, horizon int) string {
	if schedule == nil {
		return ""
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

// settings are those the caller gave, and those found in the task and the options. A key that is absent
// equals one that is empty, so a setting that is empty by default can be added without orphaning a checkpoint.
type settings struct {
	given, found, notes map[string]string
	unrecorded          []string // keys of found on which the checkpoint is silent
}

const notSet = "not set"

type otherRunError string

func (e otherRunError) Error() string { return "train: " + string(e) }

// changesSince returns the error for a folder that holds another run, or nil.
func (c Checkpoint) changesSince(old, now settings) error {
	ignored := func(key string) bool {
		// Sums of generated data, and rates that follow from the starting weights, round differently on another processor.
		derived := key == "generator" || strings.HasSuffix(key, " data") || isSolverSetting(key)
		return derived && c.SettingsSuffice || slices.Contains(old.unrecorded, key)
	}
	// The caller's own words make the rest needless: another seed on a command line also means other data.
	changes := cmp.Or(difference(old.given, now.given, func(string) bool { return false }), difference(old.found, now.found, ignored))
	if changes == "" {
		return nil
	}
	return otherRunError(c.Dir + " holds a run with other settings; repeat those to carry on, or choose another folder:" + changes)
}

// difference has a line for each key whose value has changed.
func difference(was, is map[string]string, ignored func(key string) bool) string {
	return differenceAs("was %s, now %s", was, is, ignored)
}

func differenceAs(format string, was, is map[string]string, ignored func(key string) bool) string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(keys)
	var lines strings.Builder
	for _, key := range slices.Compact(keys) {
		if was[key] != is[key] && !ignored(key) {
			fmt.Fprintf(&lines, "\n  %s: "+format, key, cmp.Or(was[key], notSet), cmp.Or(is[key], notSet))
		}
	}
	return lines.String()
}
