package datasets

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func mustEncoder(t *testing.T, schema *Schema) *Encoder[float64] {
	t.Helper()
	e, err := NewEncoder[float64](schema)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestEncoder(t *testing.T) {
	type cells = map[string]string
	type numbers = map[string]float64
	schema := birds(true)
	schema.Unused = []string{"note"}
	e := mustEncoder(t, schema)
	for _, c := range []struct {
		Row
		want     []float64
		mentions string // in the error if want is nil, else in the notices
	}{
		{Row{Cells: cells{"body mass": "12", "isle": "North"}}, []float64{1, 0, 1}, ""},
		{Row{Cells: cells{"BodyMass": " 12,0 ", "Isle ": "north.", "Note": "x", "kind": "?"}}, []float64{1, 0, 1}, ""},
		{Row{Numbers: numbers{"body_mass": 8, "isle": 7}}, []float64{-1, 1, 0}, ""},
		{Row{cells{"isle": ""}, numbers{"body mass": math.NaN()}}, []float64{0, 0.25, 0.75}, ""},
		{Row{Cells: cells{"body mass": " - ", "isle": "South"}}, []float64{0, 0.25, 0.75}, `column "isle": "South" was not seen`},
		{Row{Cells: cells{"body mass": "12"}}, nil, `column "isle": the row lacks it`},
		{Row{Cells: cells{"body mass": "12", "isle": "07", "beak": "1"}}, nil, `no column "beak"; the model needs "body mass", "isle"`},
		{Row{Cells: cells{"body mass": "heavy", "isle": "07"}}, nil, `column "body mass": "heavy" is not a number`},
		{Row{Cells: cells{"body mass": "1,234", "isle": "07"}}, nil, "three decimals"},
		{Row{Cells: cells{"body mass": "1", "Body Mass": "2", "isle": "07"}}, nil, "twice"},
		{Row{cells{"body mass": "1", "isle": "07"}, numbers{"isle": 7}}, nil, "twice"},
		{Row{cells{"isle": "07"}, numbers{"body mass": math.Inf(1)}}, nil, "too large"},
	} {
		x := []float64{9, 9, 9}
		notices, err := e.Encode(x, c.Row)
		if err != nil {
			x, notices = nil, []string{err.Error()}
		}
		if said := strings.Join(notices, "\n"); !slices.Equal(x, c.want) || !strings.Contains(said, c.mentions) || (said == "") != (c.mentions == "") {
			t.Errorf("%v: got %v and %q; want %v and %q", c.Row, x, said, c.want, c.mentions)
		}
	}
	if _, err := e.Encode(nil, Row{}); err == nil {
		t.Error("no room for the inputs gave no error")
	}
}

func TestARowIsEncodedAsInItsFile(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.csv")
	for _, path := range append(paths, "../examples/ownmodel/rents.csv") {
		if strings.HasSuffix(path, "-new.csv") {
			continue
		}
		schema := mustSplit(t, File{Path: path}, 1).Schema
		f := File{Path: path, Header: map[bool]string{true: "yes", false: "no"}[schema.Header]}
		set, _, err := Encode[float64](schema, f)
		text, textErr := f.ReadText()
		if err != nil || textErr != nil {
			t.Fatal(err, textErr)
		}
		e := mustEncoder(t, schema)
		var group sync.WaitGroup
		for i, cells := range text.Rows {
			group.Go(func() {
				row, x := Row{Cells: map[string]string{}}, make([]float64, e.Inputs())
				for j, name := range text.Columns {
					row.Cells[name] = cells[j]
				}
				if _, err := e.Encode(x, row); err != nil || !slices.Equal(x, set.X[i*len(x):][:len(x)]) {
					t.Errorf("%s, %s: got %v, %v", path, text.Place(i), x, err)
				}
			})
		}
		group.Wait()
	}
}

func TestNewNumbersAreReadAsInTraining(t *testing.T) {
	const refused = -1
	for _, c := range []struct {
		training []string // cells of v
		other    string   // every cell of the other feature
		cell     string
		want     float64
	}{
		{[]string{"17.755", "9.100"}, "1,5", "50.000", 50_000},
		{[]string{"1.017.755", "9"}, "1", "50.000", 50_000},
		{[]string{"17.755", "9.100"}, "1,5", "50000", 50_000},
		{[]string{"17.755", "9.100"}, "1,5", "50.5", 50.5},
		{[]string{"17.755", "9.100"}, "1,5", "50,000", refused},
		{[]string{"17,755", "9,100"}, "1.5", "50,000", 50_000},
		{[]string{"17,755", "9,100"}, "1.5", "50.125", 50.125},
		{[]string{"1,5", "2"}, "1", "1,250", 1.25},
		{[]string{"1,5", "2"}, "1", "1.250", refused},
		{[]string{"1.5", "2"}, "1", "1.250", 1.25},
		{[]string{"1.5", "2"}, "1", "1,250", refused},
		{[]string{"17755", "9100"}, "1,5", "50.000", refused},
		{[]string{"17755", "9100"}, "1.5", "50.125", 50.125},
		{[]string{"28%", "0", "-999"}, "1", "50%", 0.5},
		{[]string{"28%", "0", "-999"}, "1", "0", 0},
		{[]string{"28%", "0", "-999"}, "1", "50", refused},
		{[]string{"28%", "0", "-999"}, "1", "0.5", refused},
		{[]string{"28%", "0.3"}, "1", "0.5", 0.5},
		{[]string{"28%", "0.3"}, "1", "50", refused},
		{[]string{"28", "30"}, "1", "50%", refused},
		{[]string{"$28", "$30"}, "1", "50", 50},
		{[]string{"$28", "$30"}, "1", "€50", refused},
	} {
		schema := mustSplit(t, File{Missing: []string{"-999"}, Path: write(t, "t.csv", lines("v;w;y", 30, func(i int) string {
			return cycle(c.training...)(i) + ";" + c.other + ";" + cycle("a", "b")(i)
		}))}, 1).Schema
		v := &schema.Features[0]
		v.Mean, v.Scale = 0, 1
		check := func(how string, x []float64, err error) {
			if c.want == refused && (err == nil || !strings.Contains(err.Error(), `column "v"`)) || c.want != refused && (err != nil || x[0] != c.want) {
				t.Errorf("%s after %q, in %s: got %v, %v; want %v", c.cell, c.training, how, x, err, c.want)
			}
		}
		x := make([]float64, 2)
		_, err := mustEncoder(t, schema).Encode(x, Row{Cells: map[string]string{"v": c.cell, "w": "-999"}})
		check("a row", x, err)
		for how, text := range map[string]string{"CSV": "v,w\n\"" + c.cell + "\",1\n", "JSON Lines": `{"v": "` + c.cell + `", "w": 1}`} {
			set, _, err := Encode[float64](schema, File{Path: write(t, "new", text)})
			if x = nil; err == nil {
				x = set.X
			}
			check(how, x, err)
		}
	}
}

func TestAFileMayHaveAFormatOfItsOwn(t *testing.T) {
	schema := mustSplit(t, File{Path: "testdata/thousands.csv"}, 1).Schema
	schema.Features[0].Mean, schema.Features[0].Scale = 0, 1
	for _, c := range []struct {
		File
		want float64 // or 0 for a refusal
	}{
		{File{Path: "testdata/thousands-new.csv"}, 50_000},
		{File{Path: "testdata/thousands-new.csv", Decimal: "point"}, 50},
		{File{Path: write(t, "new", "mileage,engine\n50.000,2\n0.5,2\n")}, 50},
		{File{Path: write(t, "new", "mileage,engine\n\"50,000\",1.6\n")}, 50_000},
		{File{Path: write(t, "new", `{"mileage": 50.125, "engine": 2}`)}, 50.125},
		{File{Path: write(t, "new", "mileage,engine\n50.000,1.6\n")}, 0},
	} {
		set, _, err := Encode[float64](schema, c.File)
		if c.want == 0 && (err == nil || !strings.Contains(err.Error(), "File.Decimal")) || c.want != 0 && (err != nil || set.X[0] != c.want) {
			t.Errorf("got %v, %v; want %v", set, err, c.want)
		}
	}
	_, _, err := Encode[float64](mustSplit(t, File{Path: "testdata/percent.csv"}, 1).Schema, File{Path: "testdata/percent-new.csv"})
	if err == nil || !strings.Contains(err.Error(), `training had percentages, and "50" on line 2 has no %`) {
		t.Errorf("50 among percentages gave %v", err)
	}
}
