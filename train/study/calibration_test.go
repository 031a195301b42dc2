package study

import (
	"encoding/csv"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
)

var studies = flag.Int("studies", 20, "seeded studies in each test of the verdicts' calibration")

// differing returns the share of seeded studies that call their two solvers different.
func differing(t *testing.T, study func(seed uint64) Study) float64 {
	t.Helper()
	if testing.Short() {
		t.Skip("many studies")
	}
	count := 0
	for seed := range uint64(*studies) {
		s := study(seed)
		s.Seed = seed
		if results, _ := run(t, s, Options{}); results.Failed > 0 || results.Rows[0].Mean == results.Rows[1].Mean && len(s.Solvers[0].Search) > 0 {
			t.Fatalf("the study shows nothing:\n%s", results)
		} else if len(results.Rows[0].Beats)+len(results.Rows[1].Beats) > 0 {
			count++
		}
	}
	t.Logf("called different in %d of %d", count, *studies)
	return float64(count) / float64(*studies)
}

// tolerated is 8% for 200 studies or more. A true rate of 5% seldom exceeds it, however many there are.
func tolerated() float64 { return max(0.08, 0.05+0.42/math.Sqrt(float64(*studies))) }

// dial is a problem whose loss is its one weight, so that a solver can set its own result.
func dial(builds *atomic.Int64) Problem {
	return Problem{Name: "dial", Steps: 1, New: func(uint64) (*train.Task, error) {
		builds.Add(1)
		w := gorgonia.NewScalar(gorgonia.NewGraph(), tensor.Float64, gorgonia.WithName("w"), gorgonia.WithValue(100.0))
		return &train.Task{Model: &models.Model{Loss: gorgonia.Must(gorgonia.Abs(w)), Weights: gorgonia.Nodes{w}}}, nil
	}}
}

// scoring ends at base, plus noise of the given deviation, plus the squares of its settings.
func scoring(name string, base, noise float64, settings ...string) Solver {
	s := Solver{Name: name, New: func(setup Setup) gorgonia.Solver {
		result := base + noise*rand.New(rand.NewPCG(setup.Seed, 1)).NormFloat64()
		for _, name := range settings {
			result += setup.Values[name] * setup.Values[name]
		}
		return stepFunc(func(w []gorgonia.ValueGrad) error {
			*w[0].Value().(*gorgonia.F64) = gorgonia.F64(result)
			return nil
		})
	}}
	for _, name := range settings {
		s.Search = append(s.Search, Range{Name: name, Low: -1, High: 1})
	}
	return s
}

// The twins' ranges have other names, so they draw other candidates, and that luck is nearly all that sets them apart.
func TestCalibrationUnderTheLuckOfTuning(t *testing.T) {
	for name, s := range map[string]Study{
		"a tuning a trial": {Tune: Tuning{Candidates: 16}},
		"shared tunings":   {Tune: Tuning{Candidates: 16}, Trials: 40},
		"few tunings":      {Tune: Tuning{Candidates: 16}, Trials: 20, TuneRepeats: 4},
	} {
		t.Run(name, func(t *testing.T) {
			s.Problems, s.Solvers = []Problem{dial(new(atomic.Int64))}, []Solver{scoring("one", 10, 0.01, "a", "b"), scoring("twin", 10, 0.01, "d", "c")}
			if share := differing(t, func(uint64) Study { return s }); share > tolerated() {
				t.Error("too often")
			}
		})
	}
}

func TestCalibrationWithSwappedRanges(t *testing.T) {
	rate, decay := Range{Name: "rate", Low: 1e-3, High: 0.5, Log: true}, Range{Name: "radius-decay", Low: 0.1, High: 1}
	const plain = "slgh:normalize=false,decay=constant,warm-up=0,relative-clip=0,relative-weight-decay=0,relative-radius=0.1"
	s := Study{Problems: []Problem{{Spec: "linear-regression:d=3,rows=40,batch=8"}}, Steps: 10, Tune: Tuning{Candidates: 16}, Solvers: []Solver{
		{Name: "one", Spec: plain, Search: []Range{rate, decay}}, {Name: "twin", Spec: plain, Search: []Range{decay, rate}},
	}}
	if share := differing(t, func(uint64) Study { return s }); share > tolerated() {
		t.Error("too often")
	}
}

func TestCalibrationOnSplitsOfRandomLabels(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows.csv")
	if share := differing(t, func(seed uint64) Study {
		rng, text := rand.New(rand.NewPCG(seed, 2)), "a,b,c,d,label\n"
		for range 150 {
			text += fmt.Sprintf("%.3f,%.3f,%.3f,%.3f,%c\n", rng.Float64(), rng.Float64(), rng.Float64(), rng.Float64(), 'x'+rng.IntN(2))
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		return Study{Problems: []Problem{{Data: datasets.File{Path: path, Target: "label"}, Model: "mlp:widths=16"}},
			Solvers: builtIns("adam:rate=0.1", "sgd:rate=0.03"), Steps: 40, Trials: 100}
	}); share > tolerated() {
		t.Error("too often")
	}
}

// Each solver's noise has variance 1/2, so the paired differences have a deviation of about 1.
func TestCalibrationFindsADifferenceOfOneDeviation(t *testing.T) {
	for name, settings := range map[string][]string{"untuned": nil, "tuned": {"a", "b"}} {
		t.Run(name, func(t *testing.T) {
			s := Study{Problems: []Problem{dial(new(atomic.Int64))}, Tune: Tuning{Candidates: 16},
				Solvers: []Solver{scoring("good", 10, math.Sqrt(0.5), settings...), scoring("bad", 11, math.Sqrt(0.5), settings...)}}
			if share := differing(t, func(uint64) Study { return s }); share < 0.65 {
				t.Error("too seldom")
			}
		})
	}
}

func TestRepeatedTuningCostsAtMostFourTimesOne(t *testing.T) {
	for _, candidates := range []int{1, 4, 16, 100} {
		for each := 1; each < 12; each++ {
			for _, trials := range []int{1, 5, 12, 20, 100} {
				repeats, tuneTrials := (&Study{Trials: trials, Tune: Tuning{candidates, each}}).tuningSize()
				if repeats*tuneTrials*candidates+trials > 4*(each*candidates+trials) || repeats < min(trials, 4) {
					t.Errorf("%d candidates of %d trials, and %d reported: %d tunings of %d", candidates, each, trials, repeats, tuneTrials)
				}
			}
		}
	}
	// Learning what one's own solver does must not cost more than that either.
	var builds atomic.Int64
	problem := dial(&builds)
	problem.Steps, problem.Evaluations = 0, 1
	run(t, Study{Problems: []Problem{problem}, Solvers: []Solver{scoring("s", 10, 1, "a", "b")}, Tune: Tuning{Candidates: 16}}, Options{})
	if builds.Load() > 4*(16*3+12) {
		t.Errorf("%d tasks were built", builds.Load())
	}
}

func TestTheDifferenceIsThatOfTheTrials(t *testing.T) {
	dir := t.TempDir()
	results, _ := run(t, Study{Problems: []Problem{dial(new(atomic.Int64))}, Solvers: []Solver{scoring("a", 10, 1, "x"), scoring("b", 13, 1, "y")},
		Trials: 6, Tune: Tuning{Candidates: 2}, TuneRepeats: 2}, Options{Dir: dir})
	table, err := csv.NewReader(strings.NewReader(read(t, dir, "trials.csv"))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var byTuning [2]float64
	for i, row := range table[1:] {
		value, _ := strconv.ParseFloat(row[5], 64)
		byTuning[i%2] += value / 3 * []float64{1, -1}[i/6]
		if row[14] != table[1+i/6*6+i%2][14] || i%6 == 0 && row[14] != results.Rows[i/6].Settings {
			t.Errorf("trial %d used %s", i, row[14])
		}
	}
	// Two tunings leave one degree of freedom, whose quantile is 12.7.
	got, half := results.Rows[0].Differences[0], 12.706204736*math.Abs(byTuning[0]-byTuning[1])/2
	if math.Abs(got.Mean-(byTuning[0]+byTuning[1])/2) > 1e-9 || math.Abs(got.High-got.Mean-half) > 1e-6 || results.Rows[1].Differences[0].Low != -got.High {
		t.Errorf("got %+v from %v", got, byTuning)
	}
}
