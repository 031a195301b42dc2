package train

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/device/devicetest"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/solvers"
)

func auto(*gorgonia.Node, int) gorgonia.Solver { return new(solvers.Auto) }

func TestARunEqualsTheCPUsOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for name, solver := range map[string]makeSolver{
		"adamw": adamW, "auto": auto, "powerhp": allSolvers["powerhp"], "sam": allSolvers["sam"], "zovh": allSolvers["zovh"],
		"schedule-free": func(*gorgonia.Node, int) gorgonia.Solver { return new(solvers.ScheduleFree) },
		"soap":          func(*gorgonia.Node, int) gorgonia.Solver { return new(solvers.SOAP) },
		"gorgonia":      func(*gorgonia.Node, int) gorgonia.Solver { return gorgonia.NewMomentum() },
	} {
		run := func(d *graph.Device) []float64 {
			r := &rankRun{task: classifier[float64]()}
			r.task.Model.Device, r.task.KeepLast = d, true
			r.result, r.err = Run(t.Context(), r.task, solver(r.task.Model.Loss, 6), Options{Steps: 6, ValidateEvery: 3})
			return r.figures(t)
		}
		if got, want := run(d), run(nil); !floats.EqualApprox(got, want, 1e-7) {
			t.Errorf("%s:\n got %v\nwant %v", name, got, want)
		}
	}
}

func TestRanksAndPiecesOnGPU(t *testing.T) {
	cards := []*graph.Device{devicetest.Open(t), devicetest.Open(t)}
	for model, task := range map[string]func() *Task{
		"in pieces": func() *Task {
			task := &Task{Model: must((&counter{masked: true, resizable: true}).build(7, 3)), Train: votes(17, 2, 1), Seed: 3}
			task.Model.MostRows = func(int, bool) int { return 2 }
			return task
		},
		"tables": func() *Task {
			ids := datasets.Values[int]{3, 1, 4, 1, 5, 9, 2, 6, 5, 3}
			return &Task{Model: must(models.NewFactorization[float64](models.Recommender{Users: 40, Items: 23, Width: 2}, true, 4, 1)),
				Train: datasets.Fields{"user": ids, "item": ids, "rating": ids}}
		},
	} {
		for name, solver := range map[string]makeSolver{"auto": auto, "zovh": allSolvers["zovh"]} {
			want := onRanks(1, task, solver, func(r *rankRun) { r.task.KeepLast = true })[0].figures(t)
			for _, r := range onRanks(2, task, solver, func(r *rankRun) { r.task.Model.Device, r.task.KeepLast = cards[r.rank], true }) {
				if got := r.figures(t); !floats.EqualApprox(got, want, 1e-7) {
					t.Errorf("%s with %s on rank %d:\n got %v\nwant %v", model, name, r.rank, got, want)
				}
			}
		}
	}
}

// An interruption comes between validations, while the weights are on the card.
func TestACheckpointMovesOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	for name, solver := range map[string]makeSolver{"adamw": adamW, "zovh": allSolvers["zovh"]} {
		run := func(legs ...*graph.Device) (weights []float64) {
			options := Options{Steps: 12, ValidateEvery: 6, Checkpoint: Checkpoint{Dir: t.TempDir()}}
			for leg, d := range legs {
				ctx, cancel := context.WithCancel(t.Context())
				options.OnStep = func(step int, _ float64) error {
					if step == 4*(leg+1) && leg < len(legs)-1 {
						cancel()
					}
					return nil
				}
				task := classifier[float64]()
				task.Model.Device, task.KeepLast = d, true
				result, err := Run(ctx, task, solver(task.Model.Loss, 12), options)
				if cancel(); err != nil && !errors.Is(err, context.Canceled) || result.Resumed != 4*leg {
					t.Fatal(err, result)
				}
				weights = weightsOf(task)
			}
			return weights
		}
		whole := run(d)
		if !floats.Equal(run(d, d, d), whole) || !floats.EqualApprox(run(nil, d, nil), whole, 1e-7) {
			t.Errorf("%s ends elsewhere after interruptions", name)
		}
	}
}

func TestAWarmStepCopiesNoWeightsOnGPU(t *testing.T) {
	devicetest.NeedEmulated(t)
	d := devicetest.Open(t)
	for name, solver := range map[string]makeSolver{"adamw": adamW, "zovh": allSolvers["zovh"]} {
		task := plainNetwork()
		task.Model = must(models.NewNetwork[float64](models.Network{Shape: []int{4}, Hidden: []int{40}, Classes: 3}, 2, 1))
		task.Model.Device, task.Train = d, blobs[float64]()
		step, stop := iter.Pull(func(yield func(int) bool) {
			must(Run(t.Context(), task, solver(task.Model.Loss, 100), Options{Steps: 100, ValidateEvery: 100, OnStep: func(n int, _ float64) error {
				if !yield(n) {
					return ErrStop
				}
				return nil
			}}))
		})
		for i := range 10 {
			if counts := devicetest.Count(t, func() { step() }); i >= 7 && (counts.Calls > 4 || counts.Uploaded > 512 || counts.Downloaded > 64) {
				t.Errorf("step %d of %s, on 2,584 bytes of weights: %+v", i, name, counts)
			}
		}
		stop()
	}
}

func TestASolverAloneIsRefusedOnGPU(t *testing.T) {
	solver := new(solvers.Adam)
	err := solver.On(devicetest.Open(t))
	if err == nil {
		_, err = Run(t.Context(), plainNetwork(), solver, Options{Steps: 1})
	}
	if err == nil || !strings.Contains(err.Error(), "set the model's Device") {
		t.Errorf("got %v", err)
	}
}
