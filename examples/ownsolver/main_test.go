package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestSignDescentLearns(t *testing.T) {
	var out strings.Builder
	if err := run(&out, "", 50); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`(?m)^sign \(accuracy 0\.[89]`).MatchString(out.String()) || strings.Contains(out.String(), "failed") {
		t.Error(out.String())
	}
}
