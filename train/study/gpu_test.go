package study

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/device/devicetest"
)

func TestAStudyOnGPU(t *testing.T) {
	d, dir := devicetest.Open(t), t.TempDir()
	s := Study{Problems: []Problem{{Spec: tiny}}, Solvers: builtIns("sgd", "zovh"), Steps: 5, Trials: 2}
	want, _ := run(t, s, Options{})
	got, _ := run(t, s, Options{Device: d, Dir: dir, Workers: 2})
	for i, row := range got.Rows {
		if row.Done != 2 || !(math.Abs(row.Mean-want.Rows[i].Mean) <= 1e-3*want.Rows[i].Mean) {
			t.Errorf("%s: %d trials with a mean of %v, want %v", row.Solver, row.Done, row.Mean, want.Rows[i].Mean)
		}
	}
	if _, ran := run(t, s, Options{Dir: dir}); ran != 0 {
		t.Errorf("the CPU ran %d trials again", ran)
	}
	s.Steps, s.Seconds, s.Solvers = 0, 0.01, s.Solvers[:1]
	run(t, s, Options{Dir: dir})
	if _, ran := run(t, s, Options{Dir: dir, Device: d}); ran != 2 {
		t.Errorf("under a budget in time, the GPU ran %d trials of 2", ran)
	}
}

func TestAFullCardIsNoSolversFailureOnGPU(t *testing.T) {
	devicetest.NeedEmulated(t)
	d, dir := devicetest.Open(t), t.TempDir()
	s := Study{Problems: []Problem{{Spec: tiny}}, Solvers: builtIns("sgd"), Steps: 5, Trials: 2}
	t.Setenv("STANDIN_MEMORY", "1")
	if _, err := s.Run(t.Context(), Options{Device: d, Dir: dir}); !errors.Is(err, device.ErrFull) {
		t.Errorf("got %v", err)
	}
	if results, ran := run(t, s, Options{Dir: dir}); ran != 2 || results.Failed != 0 {
		t.Errorf("%d trials were left, and %d have failed", ran, results.Failed)
	}
}

func TestSlurmIsAskedForOneGPUATask(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	file := write(t, t.TempDir(), "steps: 7\nproblems: [phase-retrieval]\nsolvers: sgd")
	for options, want := range map[string]string{
		"": "--gres=gpu:1", "--gres tmp:5": "--gres=gpu:1,tmp:5", "--gres=gpu:a100:1": "", "--gpus-per-node=1": "", "-HG1": "",
	} {
		var script strings.Builder
		if err := Submit(t.Context(), file, Slurm{Dir: t.TempDir(), Program: "basin", GPU: true, Options: strings.Fields(options), DryRun: &script}); err != nil {
			t.Fatal(err)
		}
		// The report needs no card.
		text := script.String()
		if strings.Count(text, "--gres=gpu:1") != min(len(want), 1) || !strings.Contains(text, want) || strings.Count(text, "--device cuda") != 1 {
			t.Errorf("with %q:\n%s", options, text)
		}
	}
}
