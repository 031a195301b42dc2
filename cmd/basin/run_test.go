package main

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/finetune"
)

// The rate of fine-tuning falls with the root of the number of steps, which a budget in time does not tell.
func TestABudgetInTimeMovesAsFarAsItsStepsWould(t *testing.T) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	data := filepath.Join(t.TempDir(), "rows.csv")
	check(os.WriteFile(data, []byte("prompt\n"+strings.Repeat("one\ntwo\nthree\n", 3)), 0o600))
	job, err := catalog.NewLanguageJob(finetune.Job{Model: "../../models/language/testdata/gpt2", Data: datasets.File{Path: data}, Prompt: "{prompt}", Threads: 1,
		Reward: &finetune.Reward{Limit: 1, Score: func(a finetune.Answer) (float64, error) {
			time.Sleep(time.Millisecond)
			return float64(a.Text[0]), nil
		}}}, "batch=2,iterate=last")
	check(err)
	opened, err := finetune.Open(t.Context(), job.Job)
	check(err)
	problem, err := job.Problem(opened)
	check(err)
	solver, err := catalog.ParseSolver("zoar")
	check(err)
	tune := func(options train.Options) (steps int, distance float64) {
		instance, err := solver.For(problem).Instance(problem, 1)
		check(err)
		options.Threads = 1
		result, err := (&runFlags{options: options}).train(t.Context(), io.Discard, problem, instance, solver.For(problem))
		check(err)
		return result.Last.Step, math.Sqrt(kernel.SumSquares(instance.Model.Weights[1].Value().Data().([]float32))) // an adapter's B
	}
	synctest.Test(t, func(t *testing.T) {
		steps, timed := tune(train.Options{Time: 300 * time.Millisecond})
		if _, counted := tune(train.Options{Steps: steps}); steps < 20 || steps > 200 || math.Abs(math.Log(timed/counted)) > 0.4 {
			t.Errorf("%d steps moved the weights by %v under a budget in time, and by %v under one in steps", steps, timed, counted)
		}
	})
}
