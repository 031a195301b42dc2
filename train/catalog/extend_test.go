package catalog

import (
	"testing"

	"github.com/basinopt/basin/train"
)

// Package train judges which solvers plan by their horizon, and a new solver must not slip past it.
func TestAnExtensionIsExactOrRestarts(t *testing.T) {
	exact := 0
	for _, e := range Solvers() {
		for _, settings := range []string{"", ":rate=0.01", ":rate=0.01,warm-up=0.2", ":rate=0.01,weight-decay=1,weight-decay-until=0.95", ":rate=0.01,power=1,radius=0.1"} {
			if _, err := ParseSolver(e.Name + settings); err != nil {
				continue
			}
			p, s := parsed(t, "logistic-regression:d=3,rows=40,batch=5", e.Name+settings)
			run := func(dir string, steps int) *train.Result {
				instance := instanceOf(t, p, 1)
				solver, err := s.New(Run{Model: instance.Model, Steps: steps, Seed: 1})
				if err != nil {
					t.Fatal(err)
				}
				r, err := train.Run(t.Context(), instance.Task, solver, train.Options{Steps: steps, Checkpoint: train.Checkpoint{Dir: dir, SettingsSuffice: true}})
				if err != nil {
					t.Fatal(s.Name, err)
				}
				return r
			}
			dir := t.TempDir()
			run(dir, 20)
			got := run(dir, 30)
			if got.Resumed != 20 || got.Last.Step != 30 {
				t.Errorf("%s went from step %d to %d", s.Name, got.Resumed, got.Last.Step)
			}
			if got.Restarted == 0 {
				if exact++; got.Last.ValidationLoss != run("", 30).Last.ValidationLoss {
					t.Errorf("%s: 20 steps and 10 more differ from 30", s.Name)
				}
			}
		}
	}
	if exact < 10 {
		t.Errorf("only %d extensions were exact", exact)
	}
}
