package main

import "testing"

func TestLearnsAlikeOnAnyThreads(t *testing.T) {
	before, alone, err := run(300, 1)
	if err != nil || before < 0.9 || alone > 0.7 {
		t.Errorf("from %v to %v, error %v", before, alone, err)
	}
	if _, shared, err := run(300, 3); err != nil || shared != alone {
		t.Errorf("%v on three threads and %v on one, error %v", shared, alone, err)
	}
}
