package main

import "testing"

func TestLearnsFromTheErrorRate(t *testing.T) {
	if accuracy, err := run(3000); err != nil || accuracy < 0.6 {
		t.Errorf("accuracy %v, error %v", accuracy, err)
	}
}
