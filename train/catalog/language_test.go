package catalog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/finetune"
)

func TestEverySolverFinetunes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows.csv")
	if err := os.WriteFile(path, []byte("text,label\n"+strings.Repeat("good,a\n", 10)), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, settings := range []string{"batch=2", "batch=2,rank=0"} {
		job, err := NewLanguageJob(finetune.Job{
			Model: "../../models/language/testdata/llama", Data: datasets.File{Path: path},
			Prompt: "{text}", Words: []finetune.Word{{Class: "a", Text: "terrible"}, {Class: "b", Text: "great"}},
		}, settings)
		if err != nil {
			t.Fatal(err)
		}
		opened, err := finetune.Open(t.Context(), job.Job)
		if err != nil {
			t.Fatal(err)
		}
		problem, err := job.Problem(opened)
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range solverEntries() {
			if _, err := entry.parse(problem.presets[entry.Name]); err != nil {
				t.Error(err)
			}
			if start, end, err := finetuneLosses(t, problem, entry.Name); err != nil || !(end < start) {
				t.Errorf("%s with %s: from %v to %v, %v", entry.Name, settings, start, end, err)
			}
		}
	}
}

func finetuneLosses(t *testing.T, problem *Problem, name string) (start, end float64, err error) {
	const steps = 10
	solver, err := ParseSolver(name)
	if err != nil {
		return 0, 0, err
	}
	instance, err := problem.New(1)
	if err != nil {
		return 0, 0, err
	}
	method, err := solver.For(problem).New(instance.Run(steps, 1, 1))
	if err != nil {
		return 0, 0, err
	}
	result, err := train.Run(t.Context(), instance.Task, method, train.Options{Steps: steps, ValidateEvery: steps, Threads: 1})
	if err != nil {
		return 0, 0, err
	}
	return result.History[0].ValidationLoss, result.Last.ValidationLoss, nil
}
