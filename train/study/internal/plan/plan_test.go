package plan

import (
	"reflect"
	"strconv"
	"testing"
)

func TestSampleCoversItsRangeAndExtends(t *testing.T) {
	space := []Range{{Name: "rate", Low: 1e-8, High: 1, Log: true}, {Name: "narrow", Low: 0.9991, High: 0.9999}}
	points := Sample(space, 8, 1)
	if !reflect.DeepEqual(points, Sample(space, 20, 1)[:8]) {
		t.Error("more candidates changed the first ones")
	}
	decades, narrow := map[string]bool{}, map[float64]bool{}
	for _, point := range points {
		rate, _ := strconv.ParseFloat(point[0], 64)
		decades[strconv.FormatFloat(rate, 'e', 2, 64)[4:]] = true
		if v, _ := strconv.ParseFloat(point[1], 64); v >= 0.9991 && v <= 0.9999 {
			narrow[v] = true
		}
	}
	if len(decades) != 8 || len(narrow) != 8 {
		t.Errorf("want a rate in each decade, and distinct narrow values: %v", points)
	}
}

func TestAtEdge(t *testing.T) {
	logarithmic, fromZero := Range{Low: 1e-4, High: 1, Log: true}, Range{High: 1}
	for value, want := range map[string][2]bool{"0.0002": {true, false}, "0.01": {false, false}, "0.95": {true, true}, "": {false, false}} {
		if got := [2]bool{logarithmic.AtEdge(value), fromZero.AtEdge(value)}; got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}

// If this changes, every user's saved results are run again.
func TestIdentityIsStable(t *testing.T) {
	p := Plan{Seed: 1, Problems: []Problem{{Key: "digits", Steps: 10, Cells: []Cell{{Stream: "sgd", Candidates: []Candidate{{Key: "sgd:rate=1"}}}}}}}
	if got := p.ID(Trial{Index: 2}).String(); got != "65d404cb1c014cc299970bc09bd82abe" {
		t.Errorf("got %s", got)
	}
}
