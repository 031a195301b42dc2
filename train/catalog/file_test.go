package catalog

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/outside"
	"github.com/basinopt/basin/train"
)

func fileInstance(t *testing.T, file datasets.File) (*Problem, *Instance) {
	t.Helper()
	table, err := file.Read()
	if err != nil {
		t.Fatal(err)
	}
	problem, err := FileProblem(table, file.Path, "", "")
	if err != nil {
		t.Fatal(err)
	}
	instance, err := problem.New(1)
	if err != nil {
		t.Fatal(err)
	}
	return problem, instance
}

func TestTheOrderOfColumnsDoesNotMatter(t *testing.T) {
	const rents = "../../examples/ownmodel/rents.csv"
	text, _ := os.ReadFile(rents)
	var reversed strings.Builder
	for line := range strings.FieldsSeq(string(text)) {
		cells := strings.Split(line, ",")
		slices.Reverse(cells)
		reversed.WriteString(strings.Join(cells, ",") + "\n")
	}
	path := filepath.Join(t.TempDir(), "reversed.csv")
	if err := os.WriteFile(path, []byte(reversed.String()), 0o644); err != nil {
		t.Fatal(err)
	}
	_, a := fileInstance(t, datasets.File{Path: rents})
	_, b := fileInstance(t, datasets.File{Path: path, Target: "rent"})
	if !reflect.DeepEqual(a.Train, b.Train) || !reflect.DeepEqual(a.Test, b.Test) {
		t.Error("the sets differ")
	}
}

func TestPublicDataTrains(t *testing.T) {
	for _, c := range []struct {
		datasets.File
		solver         string
		rows, features int
		goal           float64
	}{
		{datasets.File{Path: "penguins.csv", Target: "species"}, "adamw", 344, 7, 0.95},
		{datasets.File{Path: "penguins_raw.csv", Target: "species"}, "adamw", 344, 11, 0.95},
		{datasets.File{Path: "heart_scale"}, "adamw", 270, 13, 0.75},
		{datasets.File{Path: "digits.csv.gz"}, "adamw", 1797, 64, 0.95},
		{datasets.File{Path: "abalone.csv"}, "adamw", 4177, 8, 2.4}, // the mean alone is 3.2 off
		{datasets.File{Path: "abalone.csv"}, "sgd", 4177, 8, 2.4},
	} {
		t.Run(c.Path, func(t *testing.T) {
			c.Path = outside.Path(t, c.Path)
			problem, instance := fileInstance(t, c.File)
			const steps = 3000
			choice, _ := ParseSolver(c.solver)
			solver, err := choice.For(problem).New(Run{Model: instance.Model, Steps: steps})
			if err != nil {
				t.Fatal(err)
			}
			result, err := train.Run(t.Context(), instance.Task, solver, train.Options{Steps: steps})
			if err != nil {
				t.Fatal(err)
			}
			result.Metric.Goal = &c.goal
			if !result.Metric.Reached(result.Test) || instance.Rows != c.rows || instance.Features != c.features {
				t.Errorf("%s %v, with %d rows of %d features", result.Metric.Name, result.Test, instance.Rows, instance.Features)
			}
		})
	}
}

func TestTheTrialsOfASeedShareOneSplit(t *testing.T) {
	var computed []uint64
	double := keepLatest(func(seed uint64) (uint64, error) {
		computed = append(computed, seed)
		return 2 * seed, nil
	})
	for _, seed := range []uint64{0, 0, 3, 3, 3, 0} {
		if got, err := double(seed); got != 2*seed || err != nil {
			t.Errorf("seed %d: got %d, %v", seed, got, err)
		}
	}
	if !slices.Equal(computed, []uint64{0, 3, 0}) {
		t.Errorf("computed %v", computed)
	}
}
