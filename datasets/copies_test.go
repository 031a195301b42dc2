package datasets

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// leaks counts the validation and test rows that an earlier set has too.
func leaks(p *Parts[float64]) (n int) {
	first := map[string]*Set[float64]{}
	for _, set := range []*Set[float64]{p.Train, p.Validation, p.Test} {
		for i, y := range set.Y {
			key := fmt.Sprint(set.X[i*set.Features:][:set.Features], y)
			if first[key] == nil {
				first[key] = set
			} else if first[key] != set {
				n++
			}
		}
	}
	return n
}

func TestCopiesStayOnOneSide(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(n int, row func() string) (rows []string) {
		for range n {
			rows = append(rows, row())
		}
		return rows
	}
	word := func(of int) string { return "w" + string(rune('a'+rng.IntN(of))) }
	measured := func() string {
		return fmt.Sprintf("%.2f,%.2f,%.2f,%s", rng.Float64(), rng.Float64(), rng.Float64(), word(2))
	}
	some := draw(300, measured)
	for name, c := range map[string]struct {
		rows   []string
		copies bool
	}{
		"a few rows twice":         {slices.Concat(some, some[:20]), true},
		"one row many times":       {slices.Concat(some, slices.Repeat(some[:1], 60)), true},
		"beside rows without data": {slices.Concat(some, some, draw(200, func() string { return ",,," + word(2) })), true},
		"categories and a quantity, thrice": {slices.Repeat(draw(100, func() string {
			return fmt.Sprintf("%s,%s,%s,%.3f", word(3), word(3), word(3), rng.Float64()/2)
		}), 3), true},
		"many categories, thrice": {slices.Repeat(draw(100, func() string { return word(12) + "," + word(12) + "," + word(12) + "," + word(2) }), 3), true},
		"few categories":          {draw(300, func() string { return word(3) + "," + word(4) + "," + word(2) + "," + word(2) }), false},
		"more categories":         {draw(300, func() string { return word(12) + "," + word(12) + "," + word(12) + "," + word(2) }), false},
		"a price list": {draw(300, func() string {
			a, b, c := rng.IntN(3), rng.IntN(4), rng.IntN(3)
			return fmt.Sprintf("%d,%d,%d,%d.5", a, b, c, a+3*b+12*c)
		}), false},
		"rounded prices": {draw(60, func() string {
			a, b := rng.IntN(3), rng.IntN(2)
			return fmt.Sprintf("%d,%d,%d,%.1f", a, b, b, float64(a+3*b)+rng.NormFloat64()/5)
		}), false},
		"columns that follow from one": {draw(300, func() string {
			w := word(15)
			return w + "," + w + "," + w + "," + word(3)
		}), false},
	} {
		// Neither an identifier nor the spelling of a number makes another row.
		f := File{Path: write(t, "t.csv", lines("id,a,b,c,y", len(c.rows), func(i int) string {
			return fmt.Sprint(i, ",", strings.Replace(c.rows[i], "0.", cycle("0.", ".")(i), 1))
		}))}
		apart := f
		apart.SplitCopies = true
		for seed := range uint64(3) {
			p, plain := mustSplit(t, f, seed), mustSplit(t, apart, seed)
			share := float64(p.Test.Rows()) / float64(len(c.rows))
			if leaks(plain) == 0 || c.copies && leaks(p) > 0 || !c.copies && !reflect.DeepEqual(p, plain) || share < 0.15 || share > 0.25 {
				t.Errorf("%s: %d rows leak, of %d, and %.2f are for testing", name, leaks(p), leaks(plain), share)
			}
		}
	}
	if n := leaks(mustSplit(t, File{Path: "testdata/duplicates.csv"}, 1)); n > 0 {
		t.Errorf("duplicates.csv: %d rows leak", n)
	}
}

func TestTrainingRowsInATestFileAreNamed(t *testing.T) {
	f := File{Path: "testdata/sentinels.csv", Test: write(t, "t.csv", "wind,temperature,evaporation\n4.6,26.7,6.46\n1,2,3\n")}
	if table, err := f.Read(); err != nil || !strings.Contains(table.String(), "the training file also has 1 row of these") {
		t.Errorf("got %v, %v", table, err)
	}
}
