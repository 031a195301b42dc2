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
