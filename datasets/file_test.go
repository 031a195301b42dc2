package datasets

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func write(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// lines returns a header and n rows.
func lines(header string, n int, row func(i int) string) string {
	all := []string{header}
	for i := range n {
		all = append(all, row(i))
	}
	return strings.Join(all, "\n") + "\n"
}

func cycle(values ...string) func(int) string {
	return func(i int) string { return values[i%len(values)] }
}

func printed(format string, of func(int) int) func(int) string {
	return func(i int) string { return fmt.Sprintf(format, of(i)) }
}

func but(row int, value string, otherwise func(int) string) func(int) string {
	return func(i int) string {
		if i == row {
			return value
		}
		return otherwise(i)
	}
}

func scattered(i int) int { return i * 37 % 101 }

// summarise returns what a user would see after reading 60 rows: the summary or the error.
func summarise(t *testing.T, f File, header string, row func(int) string) string {
	f.Path = write(t, "t.csv", lines(header, 60, row))
	table, err := f.Read()
	if err != nil {
		return "error: " + err.Error()
	}
	return fmt.Sprintf("%v\nfirst feature %q", table, table.schema.Features[0].Categories)
}

func TestFeatureColumns(t *testing.T) {
	measured := printed("%d.5", scattered)
	for _, c := range []struct {
		name string
		cell func(int) string
		File
		want string
	}{
		{name: "v", cell: measured, want: "2 features"},
		{name: "v", cell: but(7, "NA", but(8, "", but(9, "-", measured))), want: `3 missing cells filled from the training rows, in "v"`},
		{name: "v", cell: but(7, "oops", measured), want: `line 9, column "v": "oops" is not a number`},
		{name: "v", cell: but(0, "oops", measured), want: `line 2, column "v": "oops" is not a number`},
		{name: "v", cell: but(7, "oops", cycle("0", "1")), want: `line 9, column "v": "oops" is not a number`},
		{name: "v", cell: but(7, "inf", measured), want: `"inf" is not a number`},
		{name: "v", cell: but(7, "1e300", measured), want: "too large"},
		{name: "v", cell: but(7, "oops", measured), File: File{Ignore: []string{" V "}}, want: `left out as asked: "v"`},
		{name: "v", cell: but(7, "3+", cycle("1", "2")), File: File{Keep: []string{"1"}}, want: `first feature ["1" "2" "3+"]`},
		{name: "v", cell: cycle("1", "2", "3+"), want: "mixes numbers with words"},
		{name: "v", cell: cycle("None", "Some", "NA"), want: `first feature ["None" "Some"]`},
		{name: "v", cell: but(1, "Red.", but(2, "ＲＥＤ", cycle("red", "blue"))), want: `first feature ["blue" "red"]`},
		{name: "v", cell: cycle("caf\u00e9", "cafe\u0301", "a\u00a0b", "a b"), want: `first feature ["a b" "café"]`},
		{name: "v", cell: cycle("AA", "Aa", "aa"), want: `first feature ["AA" "Aa" "aa"]`},
		{name: "v", cell: cycle("caf\xe9", "tea and more tea"), want: "File.Encoding"},
		{name: "v", cell: cycle("same"), want: `left out as constant: "v"`},
		{name: "v", cell: cycle("x", ""), want: `first feature ["" "x"]`},
		{name: "v", cell: cycle(""), want: `left out as empty: "v"`},
		{name: "v", cell: printed("N%d", scattered), want: "left out as identifiers"},
		{name: "v", cell: printed("%d", func(i int) int { return i + 1 }), want: "left out as identifiers"},
		{name: "customerId", cell: printed("%d", scattered), want: "left out as identifiers"},
		{name: "customerId", cell: printed("%d", scattered), File: File{Keep: []string{"customer_id"}}, want: "2 features"},
		{name: "x1", cell: printed("%d", func(i int) int { return i }), want: "2 features"},
		{name: "v", cell: printed("%d kg", func(i int) int { return i % 20 }), want: "numbers with a unit"},
		{name: "customerId", cell: printed("%d", func(i int) int { return i % 59 }), want: "is used as a number, since it repeats"},
		{name: "date", cell: printed("%d", scattered), want: "2 features"},
		{name: "sales_to_date", cell: cycle("39397", "39398"), want: "2 features"},
		{name: "v", cell: cycle("NA", "ZA", "N/A"), want: `first feature ["NA" "ZA"]`},
		{name: "v", cell: cycle("NA", "ZA", "Chad"), want: `first feature ["Chad" "ZA"]`},
		{name: "v", cell: cycle("NA", "ZA", "BW"), File: File{Missing: []string{"NA"}}, want: `first feature ["BW" "ZA"]`},
		{name: "v", cell: cycle("null", "some", ""), File: File{Missing: []string{""}}, want: `first feature ["null" "some"]`},
		{name: "v", cell: but(1, "-999.0", but(2, "lost", measured)), File: File{Missing: []string{"-999, lost"}}, want: "2 missing cells"},
		{name: "v", cell: cycle("1.10", "1.1", "3+"), want: `first feature ["1.1" "1.10" "3+"]`},
		{name: "v", cell: cycle("7", "007", "12"), File: File{Categories: []string{"v"}}, want: `first feature ["007" "7" "12"]`},
		{name: "v", cell: cycle("Red", "red"), File: File{Categories: []string{"1"}}, want: `first feature ["Red" "red"]`},
		{name: "acid", cell: printed("%d", scattered), want: "2 features"},
		{name: "household", cell: printed("%d", scattered), want: "2 features"},
		{name: "ORDERID", cell: printed("%d", scattered), want: "left out as identifiers"},
		{name: "Plant.ID", cell: printed("%d", scattered), want: "left out as identifiers"},
		{name: "schid", cell: printed("%d", scattered), want: "is used as a number, though no value repeats"},
		{name: "student", cell: cycle("0", "1"), want: "2 features"},
		{name: "rownames", cell: printed("%d", func(i int) int { return 1950 + i }), want: "2 features"},
		{name: "v", cell: but(7, "50", cycle("28%", "0")), want: `"28%" on line 2 is a percentage but "50" on line 9 is not`},
		{name: "v", cell: but(7, "9999", measured), want: `9999 lies far from the other numbers in "v"`},
		{name: "v", cell: cycle("NA", "Europe", "Latam"), want: `first feature ["Europe" "Latam" "NA"]`},
		{name: "paid", cell: printed("%d", scattered), want: "2 features"},
		{name: "", cell: printed("%d", scattered), want: `left out as identifiers: 1 (unnamed)`},
		{name: "v", cell: cycle("2024-01-31", "2024-02-01T10:00:00Z"), want: "left out as dates"},
		{name: "v", cell: cycle("31.01.2024", "1 Feb 2024", "1/31/24 9:00 PM"), want: "left out as dates"},
		{name: "Date Egg", cell: cycle("39397", "39398"), want: "left out as dates"},
		{name: "v", cell: but(1, "it fell off the scale", but(2, "not seen on this day", cycle("no blood could be taken"))), want: "left out as free text"},
		{name: "x", cell: measured, want: `columns 1 and 2 are both named "x"`},
		{name: "x", cell: measured, File: File{Ignore: []string{"1"}}, want: `both named "x"`},
		{name: "X", cell: measured, want: "2 features"},
		{name: "v", cell: measured, File: File{Ignore: []string{"v,x"}}, want: "no feature remains"},
		{name: "v", cell: measured, File: File{Ignore: []string{"w"}}, want: `File.Ignore: there is no column "w"; the columns are "v", "x", "y"`},
	} {
		got := summarise(t, c.File, c.name+",x,y", func(i int) string { return fmt.Sprintf("%s,%d.25,%c", c.cell(i), i%7, 'a'+i%2) })
		if !strings.Contains(got, c.want) {
			t.Errorf("column %q: want %q in\n%s", c.name, c.want, got)
		}
	}
}

func TestTargets(t *testing.T) {
	for _, c := range []struct {
		cell func(int) string
		File
		want string
	}{
		{cell: cycle("b", "a"), want: `2 classes: "a", "b"`},
		{cell: cycle("+1", "-1"), want: `2 classes: "-1", "+1"`},
		{cell: cycle("10", "2.0", "01"), want: `3 classes: "01", "2", "10"`},
		{cell: cycle("10", "2", "2.0"), want: `as numbers some are equal: "2", "2.0"`},
		{cell: cycle("2.10", "2.20"), want: `2 classes: "2.10", "2.20"`},
		{cell: cycle("0.5", "1.5", "2.50"), File: File{Categories: []string{"y"}}, want: `3 classes: "0.5", "1.5", "2.50"`},
		{cell: cycle("NA", "EU"), want: `2 classes: "EU", "NA"`},
		{cell: cycle("NA", "AMER", "ASIA"), want: `has "NA" among other codes`},
		{cell: cycle("NA", "AMER", "ASIA"), File: File{Missing: []string{"N/A"}}, want: "3 classes"},
		{cell: cycle("NA", "AMER", "ASIA"), File: File{Missing: []string{"NA"}}, want: "left out 20 rows"},
		{cell: cycle("NA", "YES", "NO"), want: `left out 20 rows without a target, taking "NA" as no value`},
		{cell: cycle("0", "1", "-1"), File: File{Missing: []string{"-1"}}, want: "left out 20 rows without a target"},
		{cell: cycle("1.2", "1.2000000000000002"), want: "differs only by rounding"},
		{cell: cycle("10", "2", "1"), File: File{Task: "regression"}, want: "regression on"},
		{cell: printed("%d", scattered), want: "regression on"},
		{cell: printed("%d", scattered), File: File{Task: "classification"}, want: "60 classes"},
		{cell: printed("%d", func(i int) int { return 4 + i%15 }), want: "regression on"},
		{cell: printed("%d", func(i int) int { return i % 15 }), want: "15 classes"},
		{cell: but(5, "bb", cycle("a", "b")), want: `classes with only one row: "bb"`},
		{cell: cycle("0.5", "1.5", "2.5"), want: "regression on"},
		{cell: cycle("a", "b", "NA", ""), want: "left out 30 rows without a target"},
		{cell: cycle("0", "1", "-", "NaN"), want: "left out 30 rows without a target"},
		{cell: but(5, "one", cycle("0", "1")), want: `line 7, column "y": "one" is not a number`},
		{cell: cycle("a", "b"), File: File{Task: "regression"}, want: "not a number"},
		{cell: cycle("a", "b"), File: File{Task: "ranking"}, want: "classification or regression"},
		{cell: cycle("a", "b"), File: File{Target: "1"}, want: `regression on column "x"`},
		{cell: cycle("a", "b"), File: File{Target: "-1"}, want: `classification of column "y"`},
		{cell: cycle("a", "b"), File: File{Target: "3"}, want: "no column"},
		{cell: cycle("a"), want: "nothing to learn"},
		{cell: cycle(""), want: "is empty"},
		{cell: printed("N%d", scattered), want: "identifiers"},
	} {
		got := summarise(t, c.File, "x,y", func(i int) string { return fmt.Sprintf("%d.25,%s", i%7, c.cell(i)) })
		if !strings.Contains(got, c.want) {
			t.Errorf("want %q in\n%s", c.want, got)
		}
	}
}

func mustSplit(t *testing.T, f File, seed uint64) *Parts[float64] {
	t.Helper()
	table, err := f.Read()
	if err != nil {
		t.Fatal(err)
	}
	parts, err := Split[float64](table, seed)
	if err != nil {
		t.Fatal(err)
	}
	return parts
}

func TestOnlyTrainingRowsAreFitted(t *testing.T) {
	// Every row has a category of its own, and a target that its number gives away.
	f := File{Keep: []string{"c"}, Path: write(t, "t.csv", lines("x,c,y", 50, func(i int) string {
		return fmt.Sprintf("%d,c%d,%d.5", 1e9+int64(i*i), i, i*i)
	}))}
	p := mustSplit(t, f, 1)
	if got := [3]int{p.Train.Rows(), p.Validation.Rows(), p.Test.Rows()}; got != [3]int{30, 10, 10} || p.Train.Features != 31 {
		t.Fatalf("rows %v, inputs %d", got, p.Train.Features)
	}
	var sum, squares float64
	for i, y := range p.Train.Y {
		x := p.Train.X[31*i]
		if sum, squares = sum+x, squares+x*x; math.Abs(x-y) > 1e-8 {
			t.Errorf("row %d: feature %v and target %v should scale alike", i, x, y)
		}
	}
	if math.Abs(sum) > 1e-6 || math.Abs(squares-30) > 1e-6 {
		t.Errorf("the training rows sum to %v, and their squares to %v", sum, squares)
	}
	if !slices.Equal(p.Test.X[1:31], slices.Repeat([]float64{1.0 / 30}, 30)) {
		t.Errorf("an unseen category is encoded as %v", p.Test.X[1:31])
	}
	if !reflect.DeepEqual(p, mustSplit(t, f, 1)) || reflect.DeepEqual(p, mustSplit(t, f, 2)) {
		t.Error("the seed does not decide the split")
	}
}

func TestSeparateTestFile(t *testing.T) {
	f := File{Path: write(t, "train.csv", lines("x,c,y", 40, cycle("1,u,a", "3,v,b")))}
	f.Test = write(t, "test.csv", "Y;extra;C;X\nb;9;u;5\n;9;u;1\na;9;v;\n")
	if p := mustSplit(t, f, 1); !slices.Equal(p.Test.X, []float64{3, 1, 0, 0, 0, 1}) || !slices.Equal(p.Test.Y, []float64{1, 0}) || p.Train.Rows() != 34 {
		t.Errorf("test set %+v, and %d training rows", p.Test, p.Train.Rows())
	}
	f.Test = write(t, "test.csv", "x,c,y\n1,u,z\n")
	if _, err := f.Read(); err == nil || !strings.Contains(err.Error(), `line 2: class "z" is not in the training file`) {
		t.Errorf("an unknown class gave %v", err)
	}
}

func TestHash(t *testing.T) {
	text, seen := lines("x,z,y", 20, cycle("1,5,0", "3,6,1")), map[string]int{}
	for i, f := range []File{
		{Path: write(t, "a.csv", text)},
		{Path: write(t, "a.csv", text+"1,5,1\n")},
		{Path: write(t, "a.csv", text), Target: "z"},
		{Path: write(t, "a.csv", text), Task: "regression"},
		{Path: write(t, "a.csv", text), Ignore: []string{"z"}},
		{Path: write(t, "a.csv", text), Test: write(t, "b.csv", text)},
		{Path: write(t, "moved.csv", text), Target: "3"},
	} {
		table, err := f.Read()
		if err != nil {
			t.Fatal(err)
		}
		if first, repeated := seen[table.Hash()]; repeated != (i == 6) || first != 0 {
			t.Errorf("file %d: hash repeated %v, from %d", i, repeated, first)
		}
		seen[table.Hash()] = i
	}
}

func idx(data []byte, shape ...uint32) string {
	file, _ := binary.Append([]byte{0, 0, 8, byte(len(shape))}, binary.BigEndian, shape)
	return string(file) + string(data)
}

func npy(data []byte, shape string) string {
	header := "{'descr': '|u1', 'fortran_order': False, 'shape': (" + shape + "), }\n"
	return "\x93NUMPY\x01\x00" + string(rune(len(header))) + "\x00" + header + string(data)
}

func npz(arrays map[string]string) string {
	var file bytes.Buffer
	z := zip.NewWriter(&file)
	for name, content := range arrays {
		w, _ := z.Create(name + ".npy")
		_, _ = w.Write([]byte(content))
	}
	z.Close()
	return file.String()
}

func TestArraysAndTheirLabels(t *testing.T) {
	// Twenty images of 5×1 pixels with two channels, stored last: 0 in the first channel and 2 in the second.
	pixels, labels := bytes.Repeat([]byte{0, 2}, 100), bytes.Repeat([]byte{3, 7}, 10)
	x, y := npy(pixels, "20, 5, 1, 2"), npy(labels, "20,")
	dir := t.TempDir()
	for _, part := range []string{"train", "t10k"} {
		if err := os.WriteFile(filepath.Join(dir, part+"-images-idx3-ubyte"), []byte(idx(pixels, 20, 5, 1, 2)), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, part+"-labels-idx1-ubyte"), []byte(idx(labels, 20)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for i, c := range []struct {
		File
		testRows int
	}{
		{File{Path: dir}, 20},
		{File{Path: filepath.Join(dir, "train-images-idx3-ubyte")}, 4},
		{File{Path: filepath.Join(dir, "train-images-idx3-ubyte"), Test: filepath.Join(dir, "t10k-images-idx3-ubyte")}, 20},
		{File{Path: write(t, "x.npy", x), Target: write(t, "y.npy", y)}, 4},
		{File{Path: write(t, "a.npz", npz(map[string]string{"X": x, "y": y}))}, 4},
		{File{Path: write(t, "a.npz", npz(map[string]string{"pictures": x, "kinds": y})), Target: "kinds"}, 4},
		{File{Path: write(t, "a.npz", npz(map[string]string{"x_train": x, "y_train": y, "x_test": x, "y_test": y}))}, 20},
	} {
		p := mustSplit(t, c.File, 1)
		if p.Test.Rows() != c.testRows || !slices.Equal(p.Test.Shape, []int{2, 5, 1}) || !slices.Equal(p.Schema.Target.Categories, []string{"3", "7"}) {
			t.Errorf("case %d: %d test rows, schema %+v", i, p.Test.Rows(), p.Schema)
		}
		set, _, err := Encode[float64](p.Schema, File{Path: write(t, "new.npy", x)})
		want := []float64{-1, -1, -1, -1, -1, 1, 1, 1, 1, 1}
		near := func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }
		if err != nil || !slices.EqualFunc(set.X[:10], want, near) || !slices.EqualFunc(p.Test.X[:10], want, near) {
			t.Errorf("case %d: the first image is %v; when predicting, %v, %v", i, p.Test.X[:10], set, err)
		}
	}
	for want, f := range map[string]File{
		"no targets":      {Path: write(t, "x.npy", x)},
		"one target for":  {Path: write(t, "x.npy", x), Target: write(t, "y.npy", npy(labels, "10, 2"))},
		"cannot tell":     {Path: write(t, "a.npz", npz(map[string]string{"a": x, "b": y}))},
		"labels are not":  {Path: write(t, "images.idx", idx(pixels, 20, 5, 2))},
		"is a folder":     {Path: t.TempDir()},
		"only one column": {Path: write(t, "y.npy", y)},
	} {
		if _, err := f.Read(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzSchema checks that a damaged model.json is refused, or encodes rows to the width that it states.
func FuzzSchema(f *testing.F) {
	for _, path := range []string{"testdata/na-is-a-value.csv", "testdata/comments.svm", "testdata/pandas-index.csv"} {
		table, err := File{Path: path}.Read()
		if err != nil {
			f.Fatal(err)
		}
		parts, _ := Split[float64](table, 1)
		text, _ := json.Marshal(parts.Schema)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var schema Schema
		if json.Unmarshal(text, &schema) != nil {
			return
		}
		for _, path := range []string{"testdata/na-is-a-value.csv", "testdata/comments.svm", "testdata/pandas-index.csv"} {
			if set, _, err := Encode[float64](&schema, File{Path: path}); err == nil && len(set.X) != set.Rows()*schema.inputs() {
				t.Fatalf("%d values in %d rows of %d", len(set.X), set.Rows(), schema.inputs())
			}
		}
	})
}

// FuzzFile checks that whatever is accepted gives finite sets, and can be read again for predictions.
func FuzzFile(f *testing.F) {
	f.Add(lines("x,c,y", 12, cycle("1,u,a", "3,,b", "NA,V,b")))
	f.Add(lines("1;2;3", 12, cycle("1,5;2024-01-01;7", "2.000;x;8,25")))
	f.Add(lines("1 1:2", 12, cycle("-1 3:1", "+1 2:.5")))
	f.Add(npy(bytes.Repeat([]byte{0, 1, 2}, 8), "12, 2"))
	f.Add(npz(map[string]string{"x": npy(make([]byte, 12), "6, 1, 2"), "y": npy([]byte{0, 1, 0, 1, 0, 1}, "6,")}))
	path := filepath.Join(f.TempDir(), "data")
	f.Fuzz(func(t *testing.T, content string) {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		table, err := File{Path: path}.Read()
		if err != nil {
			return
		}
		p, err := Split[float64](table, 1)
		if err != nil {
			return
		}
		for _, set := range []*Set[float64]{p.Train, p.Validation, p.Test} {
			if err := set.Check(); err != nil || slices.ContainsFunc(slices.Concat(set.X, set.Y), math.IsNaN) {
				t.Fatalf("%v: %+v", err, set)
			}
		}
		if set, _, err := Encode[float64](p.Schema, File{Path: path}); err == nil && set.Features != p.Train.Features {
			t.Fatalf("%d inputs in training and %d after", p.Train.Features, set.Features)
		}
	})
}
