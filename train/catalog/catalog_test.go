package catalog

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/train"
)

func parsed(t *testing.T, problem, solver string) (*Problem, *Solver) {
	t.Helper()
	p, err := ParseProblem(problem, "")
	if errors.Is(err, ErrNotInstalled) {
		t.Skip(err)
	}
	s, solverErr := ParseSolver(solver)
	if err := errors.Join(err, solverErr); err != nil {
		t.Fatal(err)
	}
	return p, s.For(p)
}

func instanceOf(t *testing.T, p *Problem, seed uint64) *Instance {
	t.Helper()
	instance, err := p.New(seed)
	if err != nil {
		t.Fatal(err)
	}
	return instance
}

func trial(t *testing.T, p *Problem, s *Solver, seed uint64, steps int) (*train.Result, error) {
	t.Helper()
	instance, err := s.Instance(p, seed)
	if err != nil {
		t.Fatal(err)
	}
	solver, err := s.New(Run{Model: instance.Trained(), Steps: steps, Seed: seed, Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	return train.Run(t.Context(), instance.Task, solver, train.Options{Steps: steps, ValidateEvery: steps, Threads: 1})
}

func TestEveryProblemLearnsAndFollowsItsSeed(t *testing.T) {
	for _, e := range problemEntries() {
		if e.Name == "fashion-mnist" {
			continue
		}
		t.Run(e.Name, func(t *testing.T) {
			p, s := parsed(t, e.Name, "adam")
			var losses []float64
			for _, seed := range []uint64{1, 1, 2} {
				r, err := trial(t, p, s, seed, max(60, map[string]int{"factorization": 1000}[e.Name])) // it starts at a saddle
				if err != nil || r.Best.Step == 0 || r.Metric.Name != p.Metric.Name || math.IsNaN(r.Test) {
					t.Fatalf("result %+v, error %v", r, err)
				}
				losses = append(losses, r.Last.ValidationLoss)
			}
			if losses[0] != losses[1] || losses[0] == losses[2] {
				t.Errorf("seeds 1, 1 and 2 ended at %v", losses)
			}
			for _, solver := range solverEntries() {
				if _, err := solver.parse(p.presets[solver.Name]); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestEveryCornerOfASearchSpaceRunsAndCanBePasted(t *testing.T) {
	for _, e := range Solvers() {
		p, s := parsed(t, "linear-regression:d=3,rows=20,precision=float64", e.Name)
		for corner := range 3 {
			settings := map[string]string{}
			for _, r := range s.Search() {
				settings[r.Name] = fmt.Sprint([]float64{r.Low, r.High, r.Low}[corner])
				if r.Choices != nil {
					settings[r.Name] = r.Choices[corner%len(r.Choices)]
				}
			}
			candidate, err := s.With(settings)
			if err != nil {
				t.Fatal(err)
			}
			if _, pasted := parsed(t, p.Name, candidate.Canonical()); pasted.Canonical() != candidate.Canonical() {
				t.Errorf("%s came back as %s", candidate.Canonical(), pasted.Canonical())
			}
			r, err := trial(t, p, candidate, 1, 4)
			if extra := r.Last.Forward - 4*candidate.Cost(); err != nil || extra < 0 || extra > candidate.StartCost() {
				t.Errorf("%s: %d evaluations a step stated; result %+v, error %v", candidate.Canonical(), candidate.Cost(), r, err)
			}
		}
	}
}

func TestEverySettingOfABaselineHasAnEffect(t *testing.T) {
	ends := map[float64]string{}
	for _, solver := range []string{
		"sgd", "sgd:rate=0.01", "sgd:decay=linear", "sgd:decay=tail", "sgd:warm-up=0.5", "sgd:clip=0.1", "sgd:weight-decay=0.1",
		"sgd:normalize=true", "sgd:normalize=true,relative-rate=0.01", "momentum", "momentum:nesterov=true", "momentum:momentum=0.5",
		"adam", "adam:beta1=0", "adam:beta2=0.5", "adam:epsilon=0.1", "adam:weight-decay=0.01", "adamw", "sam", "sam:radius=0.2",
		"lion", "lion:beta1=0.1", "lion:relative-weight-decay=0.1",
		"schedule-free", "schedule-free:beta2=0.5", "schedule-free:weight-decay=1", "fzoo", "fzoo:queries=2",
		"slgh", "slgh:form=d,radius-rate=1", "slgh:radius=1", "slgh:relative-radius=0.5", "slgh:radius-decay=0.9", "slgh:probes=2",
		"powerhp", "powerhp:power=0.5", "powerhp:radius=0.1", "powerhp:probes=2", "powerhp:rate=0.01",
		"powerhp:rate=0.01,power=0", "powerhp:rate=0.01,radius=0", "powerhp:rate=0.01,power=0,radius=0",
		"powerhp:raw=true,rate=0.01", "powerhp:raw=true,rate=0.01,final-rate=0.001", "powerhp:power=0,final-power=1",
		"powerhp:radius=0.1,final-radius=0.01", "powerhp:relative-rate=0.01", "powerhp:relative-radius=0.3",
		"sgd:relative-clip=0.1", "sgd:relative-weight-decay=0.1", "sgd:weight-decay=0.1,weight-decay-until=0.5", "adam:relative-clip=0.1",
		"adam:relative-weight-decay=0.1", "adamw:weight-decay-until=0.5", "slgh:relative-clip=0.1", "slgh:relative-weight-decay=0.1",
		"sam:relative-clip=0.1", "sgd:loss=huber", "sgd:loss=huber,loss-scale=0.1", "sgd:loss=cauchy", "powerhp:loss=cauchy", "sgd:batch=3",
		"powerhp-paper", "powerhp-paper:b=0.1", "powerhp-paper:power=off",
	} {
		p, s := parsed(t, "linear-regression:d=3,rows=20,precision=float64", solver)
		r, err := trial(t, p, s, 1, 10)
		if err != nil {
			t.Fatal(solver, err)
		}
		if other, same := ends[r.Last.ValidationLoss]; same {
			t.Errorf("%s ran just as %s did", solver, other)
		}
		ends[r.Last.ValidationLoss] = solver
	}
}

func TestTheUsersSettingsAreKept(t *testing.T) {
	for solver, want := range map[string][]string{
		"sgd":                                  {"rate", "normalize", "relative-rate", "decay", "warm-up", "relative-clip", "relative-weight-decay", "weight-decay-until"},
		"sgd:rate=0.5,clip=1,weight-decay=0.1": {"decay", "warm-up"},
		"sgd:normalize=true,relative-weight-decay=0": {"relative-rate", "decay", "warm-up", "relative-clip"},
	} {
		_, s := parsed(t, "digits", solver)
		var searched []string
		for _, r := range s.Search() {
			searched = append(searched, r.Name)
		}
		if !slices.Equal(searched, want) {
			t.Errorf("%s searches %v, want %v", solver, searched, want)
		}
	}
	if _, s := parsed(t, "digits", "sgd:rate=0.5"); s.values()["rate"] != "0.5" || s.values()["decay"] != "constant" {
		t.Errorf("sgd:rate=0.5 became %s", s.Canonical())
	}
}

func TestSpellingsOfOneThingAreEqual(t *testing.T) {
	p1, s1 := parsed(t, "phase-retrieval:m=1000,d=150,noise=-0", "SGD: rate = 1e-2,")
	p2, s2 := parsed(t, " phase-retrieval:m=1e3", "sgd:rate=0.010")
	if p1.Canonical != p2.Canonical || !maps.Equal(s1.values(), s2.values()) {
		t.Errorf("%s and %s; %s and %s", p1.Canonical, p2.Canonical, s1.Canonical(), s2.Canonical())
	}
}

func TestMistakesNameTheValidChoices(t *testing.T) {
	problem := func(text, model string) error { _, err := ParseProblem(text, model); return err }
	solver := func(text string) error { _, err := ParseSolver(text); return err }
	for want, err := range map[string]error{
		"choose from linear, logistic":  problem("digits", "mpl"),
		"its settings are d, m":         problem("phase-retrieval:n=3", ""),
		`whole number from 1 to 100000`: problem("phase-retrieval:d=1.5", ""),
		`from 0 to 1, not "40%"`:        problem("digits:label-noise=40%", ""),
		"as in 128x64":                  problem("digits", "mlp:widths=64-32"),
		"the model would hold":          problem("digits", "mlp:widths=60000x60000"),
		"the known entries would hold":  problem("matrix-completion:n=2000", ""),
		"a batch's way":                 problem("digits:batch=60000", "mlp:widths=2000x2000"),
		"takes no model":                problem("teacher-student", "mlp"),
		"needs images":                  problem("linear-regression", "cnn"),
		"needs classes":                 problem("linear-regression", "logistic"),
		"batch of at least 2":           problem("digits:batch=1", "mlp:batch-norm=true"),
		"commas separate settings":      solver("sgd:rate=0,1"),
		`not "nan"`:                     solver("sgd:rate=nan"),
		"given twice":                   solver("sgd:rate=1,rate=2"),
		"set by relative-rate":          solver("sgd:rate=1,normalize=true"),
		"needs a rate":                  solver("powerhp:raw=true"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestPhaseRetrievalIsThePapers(t *testing.T) {
	p, _ := parsed(t, "phase-retrieval:d=2000,m=500,units=10,precision=float64", "sgd")
	instance := instanceOf(t, p, 1)
	var meanSquare float64
	for _, y := range instance.Train.(*datasets.Set[float64]).Y {
		meanSquare += y / 500
	}
	// E y² = ‖truth‖² = 0.1·d·units², and the start has variance units²/√d.
	if scale := (Run{Model: instance.Model}).scale(); math.Abs(meanSquare/20_000-1) > 0.2 || math.Abs(scale*scale*math.Sqrt(2000)/100-1) > 0.1 {
		t.Errorf("mean y² %v, start of scale %v", meanSquare, scale)
	}
	if err := gorgonia.Let(instance.Model.Weights[0], tensor.New(tensor.WithBacking(make([]float64, 2000)))); err != nil {
		t.Fatal(err)
	}
	e, _ := train.NewEvaluator(instance.Model, 1)
	if got, _ := instance.Metric.Measure(e, nil); math.Abs(got-1) > 1e-12 {
		t.Errorf("the zero vector has a relative error of %v", got)
	}
}

// With orthonormal units, y is a sum of k independent rectified normals.
func TestTheTeachersUnitsAreOrthonormal(t *testing.T) {
	const k, rows = 20, 20_000
	var mean, square float64
	for _, y := range teacher[float64](k, 1).Sample(rows, 2).Y {
		mean, square = mean+y/rows, square+y*y/rows
	}
	if math.Abs(mean/(k/math.Sqrt(2*math.Pi))-1) > 0.01 || math.Abs((square-mean*mean)/(k*(0.5-0.5/math.Pi))-1) > 0.04 {
		t.Errorf("mean %v, variance %v", mean, square-mean*mean)
	}
}

func TestWrongTargetsSpareTheTestSet(t *testing.T) {
	for clean, spoilt := range map[string]string{"digits": "digits:label-noise=0.4", "linear-regression": "outlier-regression:outliers=0.4"} {
		var targets [2][3][]float32
		for i, name := range []string{clean, spoilt} {
			p, _ := parsed(t, name, "sgd")
			instance := instanceOf(t, p, 1)
			for j, part := range []datasets.Source{instance.Train, instance.Validation, instance.Test} {
				targets[i][j] = part.(*datasets.Set[float32]).Y
			}
		}
		for j, want := range []float64{0.4, 0.4, 0} {
			changed := 0.0
			for row, y := range targets[0][j] {
				if y != targets[1][j][row] {
					changed++
				}
			}
			if math.Abs(changed-want*float64(len(targets[0][j]))) > 0.5 {
				t.Errorf("%s: %v targets of part %d changed", spoilt, changed, j)
			}
		}
	}
}

func TestEverySolverResumesBitForBit(t *testing.T) {
	for _, e := range Solvers() {
		for _, precision := range []string{"float32", "float64"} {
			p, s := parsed(t, "logistic-regression:d=3,rows=40,batch=5,precision="+precision, e.Name)
			run := func(dir string, stop int) train.Point {
				instance := instanceOf(t, p, 1)
				solver, err := s.New(Run{Model: instance.Model, Steps: 10, Seed: 1})
				if err != nil {
					t.Fatal(err)
				}
				options := train.Options{Steps: 10, ValidateEvery: 5, Checkpoint: train.Checkpoint{Dir: dir}, OnStep: func(steps int, _ float64) error {
					if steps == stop {
						return train.ErrStop
					}
					return nil
				}}
				r, err := train.Run(t.Context(), instance.Task, solver, options)
				if err != nil {
					t.Fatal(e.Name, err)
				}
				return train.Point{Step: r.Resumed, Forward: r.Last.Forward, TrainLoss: r.Last.TrainLoss, ValidationLoss: r.Last.ValidationLoss}
			}
			dir, want := t.TempDir(), run("", -1)
			run(dir, 5)
			if want.Step = 5; run(dir, -1) != want {
				t.Errorf("%s in %s: 5 steps and 5 more differ from 10", e.Name, precision)
			}
		}
	}
}
