package searchspace

import (
	"reflect"
	"strconv"
	"testing"
)

var (
	rate   = Range{Name: "rate", Low: 1e-8, High: 1, Log: true}
	narrow = Range{Name: "narrow", Low: 0.9991, High: 0.9999}
)

func TestSampleCoversEachRangeAndExtends(t *testing.T) {
	space := []Range{narrow, rate}
	points := Sample(space, 8, 1)
	if !reflect.DeepEqual(points, Sample(space, 20, 1)[:8]) {
		t.Error("more candidates changed the first ones")
	}
	decades, distinct := map[string]bool{}, map[float64]bool{}
	for _, point := range points {
		rate, _ := strconv.ParseFloat(point[1], 64)
		decades[strconv.FormatFloat(rate, 'e', 2, 64)[4:]] = true
		if v, _ := strconv.ParseFloat(point[0], 64); v >= 0.9991 && v <= 0.9999 {
			distinct[v] = true
		}
	}
	if len(decades) != 8 || len(distinct) != 8 {
		t.Errorf("want a rate in each decade, and distinct narrow values: %v", points)
	}
}

func TestNoRangeIsFavouredByItsPlace(t *testing.T) {
	swapped := Sample([]Range{narrow, rate}, 16, 3)
	for i, point := range Sample([]Range{rate, narrow}, 16, 3) {
		if point[0] != swapped[i][1] || point[1] != swapped[i][0] {
			t.Errorf("%v against %v", point, swapped[i])
		}
	}
}

func TestSettingsThatAreLeftOut(t *testing.T) {
	space := []Range{{Name: "until", Choices: []string{"0.7"}, When: "decay"}, {Name: "decay", Low: 1, High: 2, Optional: true}}
	without := 0
	for _, point := range Sample(space, 16, 1) {
		if point[1] == "" {
			without++
		}
		if (point[0] == "") != (point[1] == "") {
			t.Errorf("got %q", point)
		}
	}
	if without != 8 {
		t.Errorf("%d of 16 lack the optional setting", without)
	}
}

func TestEdge(t *testing.T) {
	logarithmic, fromZero := Range{Low: 1e-4, High: 1, Log: true}, Range{High: 1}
	for value, want := range map[string][2]int{"0.0002": {-1, 0}, "0.01": {0, 0}, "0.95": {1, 1}, "": {0, 0}} {
		if got := [2]int{Edge(logarithmic, value), Edge(fromZero, value)}; got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}
