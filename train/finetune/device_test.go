package finetune

import (
	"iter"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/device/devicetest"
	"github.com/basinopt/basin/models/language"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
)

func weightsOf(task *Task) (all []float64) {
	for _, w := range task.Model.Weights {
		all = append(all, dense.Convert[float64](dense.Memory[float32](w.Value()))...)
	}
	return all
}

// letters is a task on rows of one token, in batches of two.
func letters(t *testing.T, job Job) *Task {
	job.Model, job.Prompt, job.Data = tinyModels+"llama", "{a}", write(t, "rows.csv", "a,b\na,b\nb,c\nc,d\nd,e\ne,f\nf,g\n")
	problem, err := Open(t.Context(), job)
	check(t, err)
	task, err := problem.NewTask(2, 1)
	check(t, err)
	task.KeepLast = true
	return task
}

func TestAWarmZoVHStepCopiesOnlyTheBatchAndTheLossesOnGPU(t *testing.T) {
	devicetest.NeedEmulated(t)
	task := letters(t, Job{Device: devicetest.Open(t)})
	step, stop := iter.Pull(func(yield func(int) bool) {
		_, err := train.Run(t.Context(), task.Task, farProbes(task), train.Options{Steps: 100, ValidateEvery: 100, OnStep: func(n int, _ float64) error {
			if !yield(n) {
				return train.ErrStop
			}
			return nil
		}})
		check(t, err)
	})
	defer stop()
	for i := range 10 {
		counts := devicetest.Count(t, func() { step() })
		const losses, status, norms = 3 * 2 * 4, 8, 2 * 8 // the status tells of a token that is out of range
		if i >= 7 && (counts.Calls > 4 || counts.Uploaded > 512 || counts.Downloaded != losses+status+norms) {
			t.Errorf("step %d, on %d bytes of weights: %+v", i, 4*len(weightsOf(task)), counts)
		}
	}
}

func TestAFewStepsEqualTheCPUsOnGPU(t *testing.T) {
	d := devicetest.Open(t)
	adamW := func(*Task) gorgonia.Solver { return &solvers.AdamW{Rate: solvers.Constant(0.01), Epsilon: 1e-4} }
	zovh := func(task *Task) gorgonia.Solver {
		rate, radius := task.Schedules()
		return &solvers.ZoVH{Loss: task.Model.Loss, Steps: 3, Rate: rate, Radius: radius}
	}
	length := &Reward{Name: "length", Limit: 2, Score: func(a Answer) (float64, error) { return float64(len(a.Text)), nil }}
	for name, c := range map[string]struct {
		tuning language.Tuning
		reward *Reward
		solver func(*Task) gorgonia.Solver
		within float64 // of the length of the move
	}{
		"adamw":       {solver: adamW, within: 0.01},
		"all weights": {tuning: language.Tuning{AllWeights: true}, solver: adamW, within: 0.01},
		"int8":        {tuning: language.Tuning{Int8: true}, solver: adamW, within: 0.02},
		"bfloat16":    {tuning: language.Tuning{BFloat16: true}, solver: adamW, within: 0.2},
		"zovh":        {solver: zovh, within: 0.01},
		"reward":      {reward: length, solver: func(task *Task) gorgonia.Solver { return farProbes(task) }, within: 0.01},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(d *graph.Device) (move []float64, loss float64, dir string) {
				task := letters(t, Job{Tuning: c.tuning, Reward: c.reward, Device: d})
				start := weightsOf(task)
				dir, result := fit(t, task, c.solver(task), 3)
				if task.Model.Device != d {
					t.Fatalf("the task is on %v", task.Model.Device)
				}
				return floats.SubTo(start, weightsOf(task), start), result.Last.ValidationLoss, dir
			}
			got, loss, dir := run(d)
			want, wantLoss, _ := run(nil)
			if gap, size := floats.Distance(got, want, 2), floats.Norm(want, 2); !(gap < c.within*size) || !(math.Abs(loss-wantLoss) <= c.within*math.Abs(wantLoss)) {
				t.Errorf("the weights are %.3g apart after a move of %.3g; the loss is %v, want %v", gap, size, loss, wantLoss)
			}
			if name == "adamw" {
				sameAnswer(t, dir, d)
			}
		})
	}
	if names := d.Fallbacks(); names != nil {
		t.Errorf("the fallbacks are %q", names)
	}
}

// farProbes changes the answers of a model that has learnt nothing.
func farProbes(task *Task) *solvers.ZoVH {
	return &solvers.ZoVH{Loss: task.Model.Loss, Rate: solvers.Constant(0.01), Radius: solvers.Constant(1)}
}

func sameAnswer(t *testing.T, dir string, d *graph.Device) {
	answer := func(d *graph.Device) string {
		p, err := Load(dir)
		check(t, err)
		var out strings.Builder
		p.Device, p.Limit = d, 4
		if check(t, p.Generate(t.Context(), &out, "a")); p.model.Device() != d {
			t.Fatalf("the model is on %v", p.model.Device())
		}
		return out.String()
	}
	if got, want := answer(d), answer(nil); got != want {
		t.Errorf("the answer is %q, want %q", got, want)
	}
}
