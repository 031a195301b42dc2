package main

import "testing"

func TestPowerHPDoesNotCollapse(t *testing.T) {
	found, near, err := run("PowerHP", 3000, 1)
	if err != nil || found < 5 || near < 0.4 {
		t.Errorf("%d clusters, a share of %v near one, error %v", found, near, err)
	}
}
