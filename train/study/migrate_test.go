package study

import (
	"os"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
)

// lineStudy fits a line, from zero, to the data.
func lineStudy(data datasets.Source) Study {
	return Study{Steps: 3, Trials: 2, Solvers: builtIns("sgd"), Problems: []Problem{{Name: "line", New: func(uint64) (*train.Task, error) {
		g := gorgonia.NewGraph()
		x := gorgonia.NewMatrix(g, gorgonia.Float64, gorgonia.WithShape(2, 2), gorgonia.WithName("x"))
		y := gorgonia.NewVector(g, gorgonia.Float64, gorgonia.WithShape(2), gorgonia.WithName("y"))
		w := gorgonia.NewVector(g, gorgonia.Float64, gorgonia.WithShape(2), gorgonia.WithName("w"), gorgonia.WithInit(gorgonia.Zeroes()))
		loss, err := gorgonia.Square(gorgonia.Must(gorgonia.Sub(gorgonia.Must(gorgonia.Mul(x, w)), y)))
		return &train.Task{Model: &models.Model{Input: x, Target: y, Loss: loss, Weights: gorgonia.Nodes{w}}, Train: data}, err
	}}}}
}

func lineSet() datasets.Source {
	return &datasets.Set[float64]{X: []float64{1, 2, 3, 4}, Y: []float64{5, 6}, Features: 2}
}

func TestAReleasedProblemOfOnesOwnKeepsItsTrials(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v2-own")); err != nil {
		t.Fatal(err)
	}
	if results, ran := run(t, lineStudy(lineSet()), Options{Dir: dir}); ran != 0 || results.Done != 2 {
		t.Errorf("%d trials ran again, and %d are done", ran, results.Done)
	}
}

func TestOtherFieldsAreAnotherProblem(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct{ target, want int }{{5, 2}, {5, 0}, {7, 2}} {
		s := lineStudy(datasets.Fields{"x": datasets.Vectors[float64]{{1, 2}, {3, 4}}, "y": datasets.Values[int]{c.target, 6}})
		if _, ran := run(t, s, Options{Dir: dir}); ran != c.want {
			t.Errorf("with the target %d, %d trials ran, want %d", c.target, ran, c.want)
		}
	}
}
