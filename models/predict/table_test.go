package predict_test

import (
	"encoding/csv"
	"encoding/json"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/models/predict"
)

const samples = "testdata/"

func records(path string) [][]string {
	return must(csv.NewReader(strings.NewReader(string(must(os.ReadFile(path))))).ReadAll())
}

func rowsOf(path string) (rows []datasets.Row) {
	all := records(path)
	for _, record := range all[1:] {
		cells := map[string]string{}
		for i, name := range all[0] {
			cells[name] = record[i]
		}
		delete(cells, "listing") // version 1 did not record the columns that training left out
		rows = append(rows, datasets.Row{Cells: cells})
	}
	return rows
}

func matches(p predict.Prediction, record []string) bool {
	near := func(x float64, text string) bool {
		return math.Abs(x-must(strconv.ParseFloat(text, 64))) < 1e-5*max(1, math.Abs(x))
	}
	if p.Probabilities == nil {
		return near(p.Value, record[0])
	}
	return p.Class == record[0] && slices.EqualFunc(p.Probabilities, record[1:], near)
}

// The expected predictions are NumPy's.
func TestSavedModelsPredictRowsByName(t *testing.T) {
	for _, version := range []string{"v1", "v3"} {
		table, rows := must(predict.Open(samples+version)), rowsOf(samples+version+"/rows.csv")
		want := records(samples + version + "/predictions.csv")[1:]
		if got := must(table.PredictRows(rows)); !slices.EqualFunc(got, want, matches) {
			t.Errorf("%s: got %v, want %v", version, got, want)
		}
		for i, row := range rows {
			if got := must(table.Predict(row)); !matches(got, want[i]) {
				t.Errorf("%s, row %d: got %v, want %v", version, i, got, want[i])
			}
		}
	}
	// This model was trained with --missing=-999, and its rows have -999, nothing and 9.
	got := must(must(predict.Open(samples + "v2")).PredictRows(rowsOf(samples + "v2/rows.csv")))
	if !reflect.DeepEqual(got[0], got[1]) || reflect.DeepEqual(got[0], got[2]) {
		t.Errorf("v2: %v", got)
	}
}

func TestSixteenGoroutinesShareATable(t *testing.T) {
	table, rows := must(predict.Open(samples+"v1")), rowsOf(samples+"v1/rows.csv")
	var group sync.WaitGroup
	for i := range 16 {
		row := rows[i%len(rows)]
		want := must(table.Predict(row))
		group.Go(func() {
			for range 100 {
				if got, err := table.Predict(row); err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("got %v and %v, want %v", got, err, want)
				}
			}
		})
	}
	group.Wait()
}

func TestABadRowIsNamed(t *testing.T) {
	table, good := must(predict.Open(samples+"v1")), rowsOf(samples + "v1/rows.csv")[0]
	with := func(name, cell string) datasets.Row {
		cells := maps.Clone(good.Cells)
		cells[name] = cell
		return datasets.Row{Cells: cells}
	}
	for want, row := range map[string]datasets.Row{
		`no column "aera"`: with("aera", "1"), `column "area": "big" is not a number`: with("area", "big"), `column "area": the row lacks it`: {},
	} {
		_, err := table.Predict(row)
		wantError(t, err, want)
	}
	_, err := table.PredictRows([]datasets.Row{good, with("area", "big")})
	wantError(t, err, `row 2: column "area"`)
	if got := must(table.Predict(with("lift", "broken"))); len(got.Notices) != 1 || !strings.Contains(got.Notices[0], `"broken"`) {
		t.Errorf("an unseen category gave the notices %q", got.Notices)
	}
	if got, err := table.PredictRows(nil); len(got) > 0 || err != nil {
		t.Errorf("no rows gave %v and %v", got, err)
	}
}

// With so many categories, the rows are encoded in several parts.
func TestRowsAndFilesAgreeAndJSONIsExact(t *testing.T) {
	const categories, count = 5000, 120
	classes := []string{"=1+1", "<a href=\"x\">\n\u2028é"}
	schema := &datasets.Schema{Header: true, Columns: 2, Target: datasets.Column{Name: "y", Position: 2, Categories: classes},
		Features: []datasets.Column{{Name: "word", Position: 1, Shares: make([]float64, categories)}}}
	for i := range categories {
		schema.Features[0].Categories = append(schema.Features[0].Categories, "w"+strconv.Itoa(i))
	}
	model := must(models.NewNetwork[float64](models.Network{Shape: []int{categories}, Classes: 2}, 4, 1))
	table, path := must(predict.NewTable[float64](model, schema)), filepath.Join(t.TempDir(), "rows.csv")
	if err := os.WriteFile(path, []byte("word\n"+strings.Join(schema.Features[0].Categories[:count], "\n")), 0o644); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := table.PredictFile(&out, datasets.JSONLines, datasets.File{Path: path}, nil); err != nil {
		t.Fatal(err)
	}
	lines, predictions := slices.Collect(strings.Lines(out.String())), must(table.PredictRows(rowsOf(path)))
	if len(lines) != count || len(predictions) != count {
		t.Fatalf("%d lines and %d predictions", len(lines), len(predictions))
	}
	logits := model.Weights[0].Value().Data().([]float64)
	for i, p := range predictions {
		var got struct {
			Prediction    string
			Probabilities map[string]float64
		}
		first := 1 / (1 + math.Exp(logits[2*i+1]-logits[2*i]))
		if err := json.Unmarshal([]byte(lines[i]), &got); err != nil || got.Prediction != p.Class ||
			got.Probabilities[classes[1]] != p.Probabilities[1] || math.Abs(p.Probabilities[0]-first) > 1e-14 {
			t.Fatalf("row %d: %s and %v, want the probability %v; error %v", i, lines[i], p, first, err)
		}
	}
	schema.Target.Categories = append(classes, "third")
	_, err := predict.NewTable[float64](model, schema)
	wantError(t, err, "2 outputs")
}

func TestAServerLinksLittle(t *testing.T) {
	linked := must(exec.Command("go", "list", "-deps", ".").Output())
	if found := regexp.MustCompile(`gonum.org/v1/plot|yaml|spf13|parquet|models/language|basin/train|basin/solvers|net/http`).FindAll(linked, -1); found != nil {
		t.Errorf("the package links %q", found)
	}
}
