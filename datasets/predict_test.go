package datasets

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func birds(header bool) *Schema {
	return &Schema{Header: header, Columns: 4, Target: Column{Name: "kind", Position: 2, Categories: []string{"-1", "=2+2"}}, Features: []Column{
		{Name: "body mass", Position: 1, Mean: 10, Scale: 2},
		{Name: "isle", Position: 4, Categories: []string{"07", "North"}, Shares: []float64{0.25, 0.75}},
	}}
}

func TestEncode(t *testing.T) {
	both := []float64{1, 0, 1, -1, 1, 0}
	for _, c := range []struct {
		text     string
		unnamed  bool
		want     []float64
		mentions string // in the error if want is nil, else in the notices
	}{
		{text: "body mass,kind,note,isle\n12,a,x,North\n8,b,y,07\n", want: both},
		{text: "Isle ;more;Body_Mass\nnorth;oops;12,0\n7;1;8\n", want: both},
		{text: "body mass,kind,isle\n12,,North\n8,NA,07\n", want: both},
		{text: "body mass,isle\n12,North\n,\n8,07\n", want: both, mentions: "empty rows get no prediction; the first is line 3"},
		{text: "body mass,isle\nNA,NA\n12,South\n", want: []float64{0, 0.25, 0.75, 1, 0.25, 0.75}, mentions: `in 1 row: "South"`},
		{text: "isle,body mass\nNorth,NA\n", want: []float64{0, 0, 1}, mentions: "1 missing cell"},
		{text: "isle,body mass,note\n07,8,\nSouth Isle,,\n", want: []float64{-1, 1, 0, 0, 0.25, 0.75}},
		{text: "isle,body mass\nNorth,12\n07,8\nTotal,20\n", want: both, mentions: "skipped line 4"},
		{text: "isle,body mass\nNorth,12\nTotal,12\n", want: []float64{1, 0, 1, 1, 0.25, 0.75}},
		{text: "isle,body mass\nNorth,4010\n", want: []float64{2000, 0, 1}, mentions: `over 1000 deviations from the training rows' mean, in "body mass"`},
		{text: "12,a,x,North\n8,b,y,07\n", want: both, mentions: "by position"},
		{text: "12,x,North\n8,y,07\n", unnamed: true, want: both},
		{text: "12,a,x,North\n8,b,y,07\n", unnamed: true, want: both},
		{text: "12,a,North,\n", unnamed: true, want: []float64{1, 0.25, 0.75}},
		{text: "12,North\n", unnamed: true, mentions: "training had 4"},
		{text: "mass,isle\n12,North\n", mentions: `needs: "body mass"`},
		{text: "body mass,isle,isle\n12,North,07\n", mentions: "both named"},
		{text: "body mass,isle\nheavy,North\n", mentions: `line 2, column "body mass": "heavy" is not a number`},
		{text: "1 1:12\n", mentions: "LIBSVM"},
	} {
		set, notices, err := Encode[float64](birds(!c.unnamed), File{Path: write(t, "new.csv", c.text)})
		var got []float64
		if err != nil {
			notices = []string{err.Error()}
		} else {
			got = set.X
		}
		if !slices.Equal(got, c.want) || !strings.Contains(strings.Join(notices, "\n"), c.mentions) {
			t.Errorf("%q: got %v and %q; want %v and %q", c.text, got, notices, c.want, c.mentions)
		}
	}
}

func TestEncodeLIBSVMOfAnotherWidth(t *testing.T) {
	schema := &Schema{Columns: 3, Target: Column{Position: 3, Scale: 1}, Features: []Column{
		{Name: "1", Position: 1, Scale: 1}, {Name: "2", Position: 2, Mean: 1, Scale: 1}}}
	for text, want := range map[string][]float64{"0 1:5\n": {5, -1}, "0 2:3 9:1\n": {0, 2}} {
		set, notices, err := Encode[float64](schema, File{Path: write(t, "new", text)})
		if err != nil || !slices.Equal(set.X, want) || strings.Contains(text, "9") != strings.HasSuffix(strings.Join(notices, ""), "such as 9") {
			t.Errorf("%q: got %v, %q, %v", text, set, notices, err)
		}
	}
}

func TestWritePredictions(t *testing.T) {
	var out strings.Builder
	schema := birds(true)
	if err := schema.WritePredictions(&out, []float64{math.Log(3), 0, -1000, 1000}); err != nil || out.String() != "kind,p(-1),p(=2+2)\n-1,0.75,0.25\n'=2+2,0,1\n" {
		t.Errorf("got %q, %v", &out, err)
	}
	out.Reset()
	schema.Target = Column{Name: "@price", Position: 2, Mean: 1e9, Scale: 4}
	if err := schema.WritePredictions(&out, []float64{0.3125, -5e8}); err != nil || out.String() != "'@price\n1000000001.25\n-1000000000\n" {
		t.Errorf("got %q, %v", &out, err)
	}
	out.Reset()
	if err := schema.WritePredictions(&out, []float64{0, math.NaN()}); err == nil || !strings.Contains(err.Error(), "row 2") || out.Len() > 0 {
		t.Errorf("a NaN gave %q, %v", &out, err)
	}
	schema.Features[1].Shares = nil
	if err := schema.WritePredictions(&out, nil); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a damaged schema gave %v", err)
	}
}

func TestPredictHoldsFewRowsAtATime(t *testing.T) {
	const rows = 1000
	schema := &Schema{Header: true, Columns: 2, Features: []Column{{Name: "x", Position: 1, Scale: 1}}, Target: Column{Name: "y", Position: 2}}
	for class := range maxClasses {
		schema.Target.Categories = append(schema.Target.Categories, strconv.Itoa(class))
	}
	most := 0
	model := func(data Source) ([]float64, error) {
		set := data.(*Set[float64])
		most = max(most, set.Rows())
		logits := slices.Repeat([]float64{-1000}, set.Rows()*maxClasses)
		for i, x := range set.X {
			logits[i*maxClasses+int(x)] = 0
		}
		return logits, nil
	}
	var out strings.Builder
	if err := Predict[float64](&out, schema, File{Path: write(t, "new.csv", lines("x", rows, strconv.Itoa))}, model, nil); err != nil || most > 256 {
		t.Fatalf("%d rows at once, %v", most, err)
	}
	written := strings.Split(out.String(), "\n")
	for i, line := range written[1 : rows+1] {
		if !strings.HasPrefix(line, strconv.Itoa(i)+",") || len(written) != rows+2 {
			t.Fatalf("row %d of %d is %.20q", i, len(written)-2, line)
		}
	}
}
