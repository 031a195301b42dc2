package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/train/catalog"
)

// The files in which a run leaves its model. The first of each list describes the others.
var (
	networkFiles = []string{"model.json", "model.safetensors"}
	adapterFiles = append([]string{"finetune.json", "adapter_config.json", "adapter_model.safetensors"}, language.TextFiles()...)
	tunedFiles   = append([]string{"finetune.json", "model.safetensors", "config.json"}, language.TextFiles()...)
	historyFiles = []string{"history.csv", "curve.png"}
)

// A description has what model.json and finetune.json say of whose they are.
type description struct {
	Format  string `json:"format"`
	Problem string `json:"problem"`
	Weights string `json:"weights"`
}

// describedIn is zero for a file that is absent or is no description.
func describedIn(dir, name string) (d description) {
	if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
		_ = json.Unmarshal(text, &d)
	}
	return d
}

// inTheWay returns the files of dir that a run would write over, and those of a model that it would hide or be hidden by.
func inTheWay(dir string, modelFiles []string) []string {
	names := slices.Concat(modelFiles, historyFiles)
	if describedIn(dir, networkFiles[0]).Format == "basin.model" {
		names = append(names, networkFiles...)
	}
	if d := describedIn(dir, adapterFiles[0]); d.Format == "basin.finetune" && slices.Contains(tunedFiles, d.Weights) {
		names = append(names, tunedFiles...)
	} else if d.Format == "basin.finetune" {
		names = append(names, adapterFiles...)
	}
	if slices.Contains(modelFiles, "config.json") { // a folder that has an adapter too opens as that
		names = append(names, "adapter_config.json", "adapter_model.safetensors")
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		info, err := os.Lstat(filepath.Join(dir, name))
		return err != nil || info.IsDir()
	})
}

// protectResults refuses an --out that has results other than those of the run that carries on there.
func (f *runFlags) protectResults(problem *catalog.Problem) error {
	dir := f.options.Checkpoint.Dir
	if dir == "" || f.options.Checkpoint.Overwrite {
		return nil
	}
	foreign := inTheWay(dir, f.modelFiles)
	if f.earlier.exists() {
		if !problem.Is(f.earlier.problem()) {
			return nil // the checkpoint will refuse it, with the difference
		}
		if saved := describedIn(dir, networkFiles[0]).Problem; saved == "" || saved == f.earlier.problem() || problem.Is(saved) {
			own := slices.Concat(f.modelFiles, historyFiles)
			foreign = slices.DeleteFunc(foreign, func(name string) bool { return slices.Contains(own, name) })
		}
	}
	if len(foreign) == 0 {
		return nil
	}
	return fmt.Errorf("%s holds results that this run would replace (%s); choose another folder, or give --overwrite", dir, strings.Join(foreign, ", "))
}

func (f *runFlags) removeResults() error {
	dir := f.options.Checkpoint.Dir
	for _, name := range inTheWay(dir, f.modelFiles) {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
