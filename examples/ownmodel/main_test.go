package main

import (
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/basinopt/basin/datasets"
)

func TestTheSavedModelPredictsRents(t *testing.T) {
	const good = 80 // the rents have a deviation of about 430, and noise of 30
	file, dir := datasets.File{Path: "rents.csv"}, t.TempDir()
	if rmse, err := fit(t.Context(), file, dir); err != nil || rmse > good || rmse < 20 {
		t.Fatalf("test error %v, %v", rmse, err)
	}
	var out strings.Builder
	if err := predict(&out, file, dir); err != nil {
		t.Fatal(err)
	}
	table, _ := os.ReadFile(file.Path)
	rows, predictions := strings.Fields(string(table))[1:], strings.Fields(out.String())[1:]
	squares := 0.0
	for i, row := range rows {
		want, _ := strconv.ParseFloat(row[strings.LastIndex(row, ",")+1:], 64)
		got, _ := strconv.ParseFloat(predictions[i], 64)
		squares += (got - want) * (got - want)
	}
	if rmse := math.Sqrt(squares / float64(len(rows))); rmse > good || len(predictions) != len(rows) {
		t.Errorf("%d predictions with an error of %v", len(predictions), rmse)
	}
}
