// The race detector's build makes copies that the compiler otherwise leaves out.
//go:build !race

package datasets

import "testing"

func TestLoadAllocatesLittleBeyondTheMatrix(t *testing.T) {
	const rows = 20_000
	if ratio := load(t, writeNumbers(t, rows, 6)) / (8 * rows * loadColumns); ratio > 3 {
		t.Errorf("allocated %.1f times the matrix", ratio)
	}
}

func TestEncodingARowAllocatesNothing(t *testing.T) {
	e, x := mustEncoder(t, birds(true)), make([]float64, 3)
	for _, cell := range []string{"12.5", "1.250", "12,5", "50%", "", "NA"} {
		row := Row{Cells: map[string]string{"body mass": cell, "isle": "North", "kind": "x"}}
		if n := testing.AllocsPerRun(10, func() {
			if _, err := e.Encode(x, row); err != nil {
				t.Fatal(err)
			}
		}); n > 0 {
			t.Errorf("%q: %v allocations", cell, n)
		}
	}
}
