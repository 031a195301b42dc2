package datasets

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestSamplesThatInviteAWrongGuess(t *testing.T) {
	for _, c := range []struct {
		File
		want   []string
		absent string
	}{
		{File{Path: "nearly-constant.csv"}, []string{`"gap_mm" differs only by rounding`}, "left out"},
		{File{Path: "versions.csv", Task: classification}, []string{`3 classes: "2.1", "2.10", "2.2"`, "some are equal"}, "left out"},
		{File{Path: "long-codes.csv"}, []string{`3 classes: "81000000000000001", "81000000000000002", "81000000000000003"`}, "left out"},
		{File{Path: "na-is-a-value.csv"}, []string{`["BW" "NA" "ZA"]`, "File.Missing"}, "missing cell"},
		{File{Path: "last-row-total.csv"}, []string{"31 rows", `"Total"]`}, "skipped"},
		{File{Path: "telling-names.csv"}, []string{"2 features"}, "left out"},
		{File{Path: "pandas-index.csv"}, []string{"40 rows", "0[] 1[]", `of column "2"`, "identifiers: 1 (unnamed)"}, "no header"},
		{File{Path: "pandas-missing.csv"}, []string{`5 missing cells filled from the training rows, in "visits"`}, "left out"},
		{File{Path: "stray-quotes.tsv"}, []string{"60 rows", "on line 22 is taken as text"}, "skipped"},
		{File{Path: "stray-quotes-refused.tsv"}, []string{"60 rows", "on line 43 is taken as text"}, "skipped"},
		{File{Path: "one-decimal-comma-header.csv"}, []string{"60 rows, 2 features", `regression on column "price"`}, "repeated"},
		{File{Path: "one-decimal-comma.csv"}, []string{"60 rows, 2 features", `regression on column "3"`}, "skipped"},
		{File{Path: "identifiers.csv"}, []string{"1 feature", `identifiers: "rownames", "userid", "patient"`}, "used as a number"},
		{File{Path: "duplicates.csv"}, []string{"300 rows", "200 repeated rows"}, "left out"},
		{File{Path: "na-region.csv"}, []string{"90 rows", `3 classes: "APAC", "EMEA", "NA"`}, "left out"},
		{File{Path: "second-header.csv"}, []string{"line 2 looks like a second header"}, "left out"},
		{File{Path: "sentinels.csv"}, []string{`-999 lies far from the other numbers in "temperature"`, "File.Missing"}, "left out"},
		{File{Path: "sentinels.csv", Missing: []string{"-999"}}, []string{"5 missing cells"}, "lies far"},
		{File{Path: "comments.svm"}, []string{"40 rows, 2 features"}, "left out"},
	} {
		c.Path = "testdata/" + c.Path
		table, err := c.Read()
		if err != nil {
			t.Fatal(err)
		}
		got := table.String()
		for _, feature := range table.schema.Features {
			got += fmt.Sprintf(" %s%q", feature.Name, feature.Categories)
		}
		if slices.ContainsFunc(c.want, func(want string) bool { return !strings.Contains(got, want) }) || strings.Contains(got, c.absent) {
			t.Errorf("want %q and no %q in\n%s", c.want, c.absent, got)
		}
		if set, _, err := Encode[float64](mustSplit(t, c.File, 1).Schema, c.File); err != nil || set.Rows() != len(table.data.rows) {
			t.Errorf("%s: %d rows to predict, %v", c.Path, set.Rows(), err)
		}
	}
}

func TestTheSamplesAsOthersSaveThem(t *testing.T) {
	for _, c := range []struct {
		sample, old, new string
		times            int
		want             string
	}{
		{"na-is-a-value.csv", "ZA", "za", 1, `"NA" is taken as a code`},
		{"na-is-a-value.csv", "ZA", "no", 1, "15 missing cells"},
		{"pandas-index.csv", "\n", ",\n", -1, "40 rows, 2 features"},
		{"last-row-total.csv", "23.5,71.2\n", "23.5,71.2\nTotal,120.6,-3.9,1421.1\n", 1, "skipped line 33"},
		{"nearly-constant.csv", "2,0.", "2 mm,0.", -1, "mm\" and the like are taken as categories"},
	} {
		content, _ := os.ReadFile("testdata/" + c.sample)
		table, err := File{Path: write(t, c.sample, strings.Replace(string(content), c.old, c.new, c.times))}.Read()
		if err != nil || !strings.Contains(table.String(), c.want) {
			t.Errorf("%s with %q: got %v, %v; want %q", c.sample, c.new, table, err, c.want)
		}
	}
}

func TestRoundingIsNoSpread(t *testing.T) {
	set, _, err := Encode[float64](mustSplit(t, File{Path: "testdata/nearly-constant.csv"}, 1).Schema, File{Path: "testdata/nearly-constant-new.csv"})
	if err != nil || math.Abs(set.X[0]) > 1e-3 {
		t.Errorf("got %v, %v", set, err)
	}
	for values, varies := range map[[2]string]bool{
		{"1.2", "1.2000000000000455"}: false, {"-3e-30", "-3.0000000000000005e-30"}: false, {"1e20", "1.0000000000000002e20"}: false,
		{"1.2000000476837158", "1.2000001668930054"}: false, // neighbours in float32
		{"1e-30", "2e-30"}:                           true, {"1000000000000000", "1000000000000001"}: true, {"1000000000.001", "1000000000.002"}: true,
		{"1000000.125", "1000000.25"}: true, {"47.6000001", "47.6000002"}: true,
	} {
		p := mustSplit(t, File{Path: write(t, "t.csv", lines("x,y", 40, cycle(values[0]+",a", values[1]+",b")))}, 1)
		if spread := slices.Max(p.Train.X) - slices.Min(p.Train.X); spread > 1 != varies {
			t.Errorf("%s become inputs %g apart", values, spread)
		}
	}
}

func TestLabelsMatchByTextAndThenByNumber(t *testing.T) {
	for _, c := range []struct {
		train []string
		test  string
		class float64 // or -1 for an error
	}{
		{[]string{"2.1", "2.10"}, "2.10", 1},
		{[]string{"2.1", "2.10"}, "2.100", -1},
		{[]string{"0", "1"}, "1.0", 1},
		{[]string{"0.50", "1.50"}, "1.5", 1},
		{[]string{"81000000000000001", "81000000000000002"}, "81000000000000002", 1},
		{[]string{"5", "81000000000000001"}, "81000000000000002", -1},
	} {
		f := File{Path: write(t, "a.csv", lines("x,y", 20, cycle("1,"+c.train[0], "2,"+c.train[1]))), Test: write(t, "b.csv", "x,y\n1,"+c.test)}
		if table, err := f.Read(); (err != nil) != (c.class < 0) || err == nil && table.test.targets[0] != c.class {
			t.Errorf("%q among %q: %v", c.test, c.train, err)
		}
	}
}

func TestLongCodesInAnArrayAndAWideTable(t *testing.T) {
	codes, _ := binary.Append(nil, binary.LittleEndian, slices.Repeat([]int64{1 << 60, 1<<60 + 1}, 10))
	wide := lines("y"+strings.Repeat(",", 9000), 60, func(i int) string { return fmt.Sprint(int64(1<<60+i%30), strings.Repeat(",0.5", 9000)) })
	for classes, f := range map[int]File{
		2:  {Path: write(t, "x.npy", npy(make([]byte, 40), "20, 2")), Target: write(t, "y.npy", strings.Replace(npy(codes, "20,"), "|u1", "<i8", 1))},
		30: {Path: write(t, "wide.csv", wide), Target: "y", Task: classification},
	} {
		if got := mustSplit(t, f, 1).Schema.Target.Categories; len(got) != classes || got[1] != "1152921504606846977" {
			t.Errorf("got %q", got)
		}
	}
}

func TestLabelsInFewerBitsKeepTheirNames(t *testing.T) {
	for kind, labels := range map[string]any{"<f4": []float32{0.1, 0.2}, "<f2": []uint16{0x2e66, 0x3266}} {
		pair, _ := binary.Append(nil, binary.LittleEndian, labels)
		y := strings.Replace(npy(slices.Repeat(pair, 10), "20,"), "|u1", kind, 1)
		p := mustSplit(t, File{Path: write(t, "x.npy", npy(make([]byte, 40), "20, 2")), Target: write(t, "y.npy", y)}, 1)
		if got := p.Schema.Target.Categories; !slices.Equal(got, []string{"0.1", "0.2"}) || !slices.Contains(p.Test.Y, 1) {
			t.Errorf("%s: got %q and %v", kind, got, p.Test.Y)
		}
	}
}

func TestReadText(t *testing.T) {
	want := [][]string{{" 1,5 said \"no\" ", "007"}, {"Total", "NA"}, {"a\nb", ""}}
	for _, content := range []string{
		"text,Label\n\" 1,5 said \"\"no\"\" \",007\nTotal,NA\n\n\"a\nb\",\n",
		"\ufefftext\tLabel\r\n 1,5 said \"no\" \t007\r\nTotal\tNA\r\n\"a\nb\"\t\r\n",
		`{"text": " 1,5 said \"no\" ", "Label": "007"}` + "\n" + `{"Label": "NA", "text": "Total"}` + "\n" + `{"text": "a\nb"}`,
	} {
		text, err := File{Path: write(t, "rows", content)}.ReadText()
		if err != nil {
			t.Fatal(err)
		}
		if j, err := text.Column("label"); j != 1 || err != nil || !reflect.DeepEqual(text.Rows, want) {
			t.Errorf("%q: column %d, %v, rows %q", content, j, err, text.Rows)
		}
	}
	text, err := File{Path: write(t, "rows", "text\nyes; or no\nwell, no\n12\nfine\n")}.ReadText()
	if err != nil || len(text.Rows) != 4 || text.Rows[1][0] != "well, no" || text.Place(1) != "line 3" {
		t.Errorf("one column: %+v, %v", text, err)
	}
}
