package main

import "testing"

func TestOneLineResistsOutliers(t *testing.T) {
	before, err := fit(stock)
	if err != nil {
		t.Fatal(err)
	}
	after, err := fit(basin)
	if err != nil || after > 0.1 || after > before {
		t.Errorf("error %v with the stock solver and %v with basin's (%v)", before, after, err)
	}
}
