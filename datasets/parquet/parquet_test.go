package parquet

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/basinopt/basin/datasets"
)

func TestParquetEqualsItsCSV(t *testing.T) {
	var parts [2]*datasets.Parts[float64]
	for i, path := range []string{"testdata/rents.csv", "testdata/rents.parquet"} {
		table, err := datasets.File{Path: path}.Read()
		if err == nil {
			parts[i], err = datasets.Split[float64](table, 1)
		}
		if err != nil {
			t.Fatal(err)
		}
		schema := parts[i].Schema
		for k := range schema.Features { // stored floats show no decimal mark
			schema.Features[k].Format.Decimal, schema.Target.Format.Decimal = "", ""
		}
	}
	if !reflect.DeepEqual(parts[0], parts[1]) {
		t.Errorf("from CSV %+v\nfrom Parquet %+v", parts[0].Schema, parts[1].Schema)
	}
}

func TestTypes(t *testing.T) {
	want := [][]string{
		{"true", "-3", "4294967295", "18446744073709551615", "1.5", "0.25", "-1.234", "2024-01-31", "2024-01-31 09:30:00", "é", "[1,2]", "1", "2"},
		{"", "4", "0", "1", "-2", "", "20", "", "", " b", "[]", "", ""},
	}
	for _, path := range []string{"testdata/types.parquet", "testdata/spark.parquet"} {
		text, err := datasets.File{Path: path}.ReadText()
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(text.Rows, want) || text.Columns[12] != "size.height" || text.WithoutLists().Rows[0][10] != "1" {
			t.Errorf("%s: columns %q, rows %q, notices %q", path, text.Columns, text.Rows, text.Notices)
		}
	}
}

func TestTargets(t *testing.T) {
	for want, f := range map[string]datasets.File{
		`3 classes: "0.1", "0.2", "0.3"`:                                            {Path: "testdata/float32-labels.parquet", Task: "classification", Test: "testdata/float32-labels.parquet"},
		`"tags", holds lists and cannot be the target; choose one with File.Target`: {Path: "testdata/list-last.parquet"},
		`column "height"`: {Path: "testdata/list-last.parquet", Target: "height"},
	} {
		if table, err := f.Read(); !strings.Contains(fmt.Sprint(table, err), want) {
			t.Errorf("got %v, %v; want %q", table, err, want)
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	whole, _ := os.ReadFile("testdata/rents.parquet")
	path := filepath.Join(t.TempDir(), "file")
	for _, content := range []string{string(whole[:len(whole)/2]), string(whole[:20]) + strings.Repeat("\xff", 200) + string(whole[220:])} {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := (datasets.File{Path: path}).Read(); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOtherProgramsDoNotLinkParquet(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", "..", "../../train", "../../models").Output()
	if err != nil {
		t.Skip("cannot run go list:", err)
	}
	if strings.Contains(string(imports), "parquet") {
		t.Error("datasets, models or train imports it")
	}
}

func TestListsAreJSON(t *testing.T) {
	text, err := datasets.File{Path: "testdata/chats.parquet"}.ReadText()
	if err != nil {
		t.Fatal(err)
	}
	want := `{"id":3,"messages":[{"role":"user","content":"r","steps":null},{"role":"assistant","content":"b","steps":[[1.5],[],null,[2,null]]}]}`
	if got := string(text.JSON(2)); got != want || strings.Count(text.Rows[1][1], "role") != 4 {
		t.Errorf("got %s, after %s", got, text.Rows[1])
	}
}
