package table

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/basinopt/basin/internal/outside"
)

func split(r io.Reader, separator byte, buffer int) (all [][]string, lines []int, err error) {
	rs := newRecords(r, separator)
	rs.Buffer(make([]byte, buffer), MaxRowBytes)
	for rs.Scan() {
		var record []string
		for _, field := range rs.fields {
			record = append(record, string(field))
		}
		all, lines = append(all, record), append(lines, rs.line)
	}
	return all, lines, rs.err()
}

func TestSpectrum(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(outside.Path(t, "csv-spectrum"), "*.csv"))
	if len(paths) == 0 {
		t.Fatal("the folder has no CSV files")
	}
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		expected, _ := os.ReadFile(strings.TrimSuffix(path, "csv") + "json")
		var want, got []map[string]string
		if err := json.Unmarshal(expected, &want); err != nil {
			t.Fatal(err)
		}
		table, err := readString(string(text), Options{})
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		for i := range table.Rows {
			record := map[string]string{}
			for j, c := range table.Row(nil, i) {
				record[table.Columns[j].Name] = table.Columns[j].Text(c)
			}
			got = append(got, record)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestRecords(t *testing.T) {
	got, lines, err := split(strings.NewReader("a, \"b,\r\n\"\"c\" ,5'10\"\r\"Big\" Joe,,\r\n\nx"), ',', 4096)
	want := [][]string{{"a", "b,\r\n\"c", "5'10\""}, {`"Big" Joe`, "", ""}, {""}, {"x"}}
	if err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(lines, []int{1, 3, 4, 5}) {
		t.Errorf("got %q on lines %v, %v", got, lines, err)
	}
}

// FuzzRecords holds the splitter to encoding/csv wherever that accepts the text, and to itself however the text arrives.
func FuzzRecords(f *testing.F) {
	for _, seed := range []string{"a,b\n1,2\n", "\"a\"\"\",\"b\nc\"\n,\n", "a\r\nb\rc", `"a" b,"c`, " \"a\" , b", "# a,\"b\n\"c\",d", "# a,\"b,c\"\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, _, err := split(strings.NewReader(text), ',', 4096)
		slowly, _, slowErr := split(iotest.OneByteReader(strings.NewReader(text)), ',', 1)
		if !reflect.DeepEqual(got, slowly) || (err == nil) != (slowErr == nil) {
			t.Fatalf("at once %q, %v; byte by byte %q, %v", got, err, slowly, slowErr)
		}
		r := csv.NewReader(strings.NewReader(text))
		r.FieldsPerRecord = -1
		want, wantErr := r.ReadAll()
		if wantErr != nil || strings.ContainsAny(text, " \t\r") || strings.Contains("\n"+text, "\n\n") {
			return
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
