package predict_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models/predict"
	"github.com/basinopt/basin/solvers"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/catalog"
)

const (
	rents           = "../../examples/ownmodel/rents.csv"
	descriptionFile = "model.json"
	weightsFile     = "model.safetensors"
)

func predictions(dir, path string) (string, error) {
	m, err := predict.Open(dir)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = m.PredictFile(&out, datasets.CSV, datasets.File{Path: path}, nil)
	return out.String(), err
}

// compare requires equal CSV, but for rounding in the numbers.
func compare(t *testing.T, got, want string) {
	t.Helper()
	a, _ := csv.NewReader(strings.NewReader(got)).ReadAll()
	b, _ := csv.NewReader(strings.NewReader(want)).ReadAll()
	if len(a) != len(b) || len(a) < 2 || len(a[0]) != len(b[0]) {
		t.Fatalf("got\n%.200s\nwant\n%.200s", got, want)
	}
	for i := range a {
		for j := range a[i] {
			x, errX := strconv.ParseFloat(a[i][j], 64)
			y, errY := strconv.ParseFloat(b[i][j], 64)
			if a[i][j] != b[i][j] && (errX != nil || errY != nil || !(math.Abs(x-y) <= 1e-5*max(1, math.Abs(y)))) {
				t.Fatalf("line %d: got %q, want %q", i+1, a[i], b[i])
			}
		}
	}
}

// The expected predictions are NumPy's, from testdata/predict.py.
func TestVersion1StillPredicts(t *testing.T) {
	got, err := predictions("testdata/v1", "testdata/v1/rows.csv")
	if err != nil {
		t.Fatal(err)
	}
	want, _ := os.ReadFile("testdata/v1/predictions.csv")
	compare(t, got, string(want))
}

// The model was trained with --missing=-999, which holds for its predictions too.
func TestVersion2StillPredicts(t *testing.T) {
	got, err := predictions("testdata/v2", "testdata/v2/rows.csv")
	if rows := strings.Fields(got); err != nil || len(rows) != 4 || rows[1] != rows[2] || rows[1] == rows[3] {
		t.Errorf("-999 must predict as an empty cell does, and 9 not: got %q, %v", got, err)
	}
}

// Training had mileages such as 17.755, and percentages. The expected prediction is NumPy's, for 50000 and 0.5.
func TestVersion3StillPredicts(t *testing.T) {
	got, err := predictions("testdata/v3", "testdata/v3/rows.csv")
	if err != nil {
		t.Fatal(err)
	}
	want, _ := os.ReadFile("testdata/v3/predictions.csv")
	compare(t, got, string(want))
}

func TestDamagedModels(t *testing.T) {
	for _, c := range []struct{ file, old, new, want string }{
		{descriptionFile, `"version": 1`, `"version": 4, "network": 0`, "upgrade basin"},
		{descriptionFile, `"basin.model"`, `"other"`, "does not describe"},
		{descriptionFile, `{`, ``, "damaged"},
		{descriptionFile, `"classes": 4`, `"classes": 3`, "damaged"},
		{descriptionFile, `"scale"`, `"skale"`, "damaged"},
		{descriptionFile, `"schema"`, `"other"`, "no columns to predict from"},
		{descriptionFile, `"hidden": [`, `"hidden": [2000000000, `, "dense1"},
		{weightsFile, `F32`, `I32`, "damaged"},
	} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(filepath.Join(dir, c.file))
		if err := os.WriteFile(filepath.Join(dir, c.file), []byte(strings.Replace(string(text), c.old, c.new, 1)), 0o644); err != nil {
			t.Fatal(err)
		}
		if out, err := predictions(dir, "testdata/v1/rows.csv"); err == nil || !strings.Contains(err.Error(), c.want) || out != "" {
			t.Errorf("%s for %s: got %v, want %q", c.new, c.old, err, c.want)
		}
	}
}

func TestNumPyGetsTheSamePredictions(t *testing.T) {
	python := os.Getenv("BASIN_PYTHON")
	if python == "" {
		if python = "python3"; exec.Command(python, "-c", "import numpy, safetensors").Run() != nil {
			t.Skip("needs Python with numpy and safetensors; BASIN_PYTHON may name the interpreter")
		}
	}
	for _, c := range []struct{ target, settings, model string }{
		{"district", "", "mlp"},
		{"rent", "precision=float64", "linear"},
		{"rent", "", "mlp:widths=8x5,batch-norm=true,dropout=0.1"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			dir := t.TempDir()
			trainAndSave(t, dir, datasets.File{Path: rents, Target: c.target}, c.settings, c.model)
			got, err := predictions(dir, rents)
			if err != nil {
				t.Fatal(err)
			}
			want, err := exec.Command(python, "testdata/predict.py", dir, rents).CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, want)
			}
			compare(t, got, string(want))
		})
	}
}

func trainAndSave(t *testing.T, dir string, file datasets.File, settings, model string) {
	table, err := file.Read()
	if err != nil {
		t.Fatal(err)
	}
	problem, err := catalog.FileProblem(table, file.Path, settings, model)
	if err != nil {
		t.Fatal(err)
	}
	instance, err := problem.New(1)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := train.Run(t.Context(), instance.Task, &solvers.Adam{}, train.Options{Steps: 300}); err != nil {
		t.Fatal(err)
	}
	if err := predict.Save(dir, "", instance.Network, instance.Schema, instance.Model.Weights); err != nil {
		t.Fatal(err)
	}
}
