package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/catalog"
)

// An earlierRun is the one in --out, from which the flags that are left out take their values.
// It is zero if there is none. Its settings have every default of its day; its notes have the flags that were given.
type earlierRun struct{ train.SavedRun }

// readEarlier reads the run in --out, unless that is to be overwritten.
func (f *runFlags) readEarlier() error {
	if f.options.Checkpoint.Dir == "" || f.options.Checkpoint.Overwrite {
		return nil
	}
	saved, err := train.ReadCheckpoint(f.options.Checkpoint.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		f.earlier = earlierRun{*saved}
	}
	return err
}

func (e earlierRun) exists() bool { return e.Settings["problem"] != "" }

// kind is the name of its problem: a built-in one, "data" or "finetune".
func (e earlierRun) kind() string { return nameIn(e.Settings["problem"]) }

// problem is the Canonical of its problem.
func (e earlierRun) problem() string {
	return strings.TrimSpace(e.Settings["problem"] + " " + e.Settings["model"])
}

// fileHash is that of the table or text that it was trained on, if any.
func (e earlierRun) fileHash() string { return setting(e.Settings["problem"], "sha256") }

func nameIn(text string) string {
	name, _, _ := strings.Cut(text, ":")
	return strings.ToLower(strings.TrimSpace(name))
}

// setting returns a value from a text such as "digits:batch=32".
func setting(canonical, key string) string {
	_, pairs, _ := strings.Cut(canonical, ":")
	_, rest, _ := strings.Cut(","+pairs, ","+key+"=")
	value, _, _ := strings.Cut(rest, ",")
	return value
}

var hashSetting = regexp.MustCompile(`,?\bsha256=[^,]*`)

// typeable returns a stored problem as it could be typed, without the hash of its file.
func typeable(canonical string) string { return hashSetting.ReplaceAllString(canonical, "") }

// inherit gives the flags that were left out the values of the earlier run. stored has, by flag, those that its
// settings tell, for a flag that the run was not given either.
func (f *runFlags) inherit(command *cobra.Command, stored map[string]string) error {
	e, given := f.earlier, command.Flags().Changed
	if repeats(command, e.Notes, "solver") {
		f.storedSolver = e.Settings["solver"]
	}
	stored["seed"] = e.Settings["seed"]
	if !given("steps") && !given("evaluations") && !given("time") && !given("epochs") {
		f.options.Steps, f.options.Evaluations, f.options.Time = e.Steps, e.Evaluations, e.Time
	}
	if f.options.Steps == e.Steps && f.options.Evaluations == e.Evaluations && !given("validate-every") {
		f.options.ValidateEvery = e.ValidateEvery
	}
	if err := fillFlags(command, e.Notes, "steps", "evaluations", "time", "epochs", rewardCommand); err != nil {
		return err
	}
	for name, value := range stored {
		if value != "" && !given(name) {
			if err := command.Flags().Set(name, value); err != nil {
				return fmt.Errorf("the run in --out has %w", err)
			}
		}
	}
	return nil
}

// chosenSolver returns the earlier run's solver, or else that of --solver, or else the given default.
func (f *runFlags) chosenSolver(preferred string) (*catalog.Solver, error) {
	if f.storedSolver != "" {
		return catalog.StoredSolver(f.storedSolver)
	}
	return catalog.ParseSolver(cmp.Or(f.solver, preferred))
}

// inherit fills in the flags of "basin train". A run on another problem gives none: it will be refused.
func (f *trainFlags) inherit(command *cobra.Command) error {
	e, given := f.earlier, command.Flags().Changed
	switch kind := e.kind(); {
	case !e.exists(), kind == "finetune", given("problem") && nameIn(f.problem) != kind, given("data") && e.fileHash() == "":
		return nil
	case e.fileHash() != "" && !given("data") && notedValues(e.Notes, "data") == nil:
		return errors.New("the run in --out did not keep the path of its file; repeat --data and the flags that say how to read it")
	}
	f.stored = map[string]string{"model": e.Settings["model"], "problem": typeable(e.Settings["problem"])}
	if settings, isTable := strings.CutPrefix(f.stored["problem"], "data:"); isTable {
		f.stored["problem"], f.stored["data-settings"] = "", settings
	}
	maps.DeleteFunc(f.stored, func(flag, _ string) bool { return !repeats(command, e.Notes, flag) })
	return f.runFlags.inherit(command, map[string]string{})
}

// inherit fills in the flags and the MODEL of "basin finetune".
func (f *finetuneFlags) inherit(command *cobra.Command) error {
	e := f.earlier
	if e.kind() != "finetune" {
		return nil
	}
	f.job.Model, f.job.Earlier = cmp.Or(f.job.Model, e.Notes[modelNote]), []string{e.problem()}
	stored := map[string]string{"batch": setting(e.Settings["problem"], "batch")}
	var tuning language.Tuning
	_, text, _ := strings.Cut(e.Settings["problem"], ",tuning=")
	if err := json.NewDecoder(strings.NewReader(text)).Decode(&tuning); err != nil {
		return fmt.Errorf("the run in --out has no tuning: %w", err)
	}
	stored["rank"] = fmt.Sprint(tuning.Rank)
	if rank, _ := command.Flags().GetString("rank"); !tuning.AllWeights && rank != "0" {
		stored["alpha"], stored["adapt"], stored["precision"] = fmt.Sprint(tuning.Alpha), strings.Join(tuning.Projections, ","), "float32"
		if tuning.Blocks > 0 {
			stored["adapt-blocks"] = fmt.Sprint(tuning.Blocks)
		}
		if tuning.BFloat16 {
			stored["precision"] = "bfloat16"
		} else if tuning.Int8 {
			stored["precision"] = "int8"
		}
	}
	return f.runFlags.inherit(command, stored)
}

// modelNote keeps the MODEL of "basin finetune".
const modelNote = "model"

// settings returns what a checkpoint is compared by. Where the earlier run's mean the same, they keep its spelling.
// The solver's revision is left out: a run carries on under the present rule.
func (f *runFlags) settings(problem *catalog.Problem, solver *catalog.Solver, options train.Options) map[string]string {
	canonical, method := problem.Canonical, solver.Canonical()
	if problem.Is(f.earlier.problem()) {
		canonical = f.earlier.problem()
	}
	if was := f.earlier.Settings["solver"]; catalog.Brief(was) == catalog.Brief(method) {
		method = was
	}
	data, model, _ := strings.Cut(canonical, " ")
	return map[string]string{
		"problem": data, "model": model, "solver": method, "seed": fmt.Sprint(f.seed),
		"steps": fmt.Sprint(options.Steps), "evaluations": fmt.Sprint(options.Evaluations),
	}
}
