package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// enterRelease is the script command "release N". It enters a copy of the folders that this release wrote.
func enterRelease(ts *testscript.TestScript, _ bool, args []string) {
	samples, dir := ts.Getenv("RELEASED"), filepath.Join(ts.Getenv("WORK"), args[0])
	ts.Check(os.CopyFS(dir, os.DirFS(filepath.Join(samples, args[0]))))
	for _, name := range []string{"rows.csv", "reviews.csv"} {
		ts.Check(os.WriteFile(filepath.Join(dir, name), []byte(ts.ReadFile(filepath.Join(samples, name))), 0o666))
	}
	ts.Check(ts.Chdir(dir))
}

// wantTrials is the script command "trials DIR N": the number of trials that were ever run there.
func wantTrials(ts *testscript.TestScript, _ bool, args []string) {
	files, err := filepath.Glob(filepath.Join(ts.MkAbs(args[0]), "results", "*.jsonl"))
	ts.Check(err)
	count := 0
	for _, file := range files {
		count += strings.Count(ts.ReadFile(file), `"id":`)
	}
	if strconv.Itoa(count) != args[1] {
		ts.Fatalf("%d trials were run, want %s", count, args[1])
	}
}

// wantKept is the script command "kept DIR NAME FILE": the one report that was set aside has FILE under that NAME.
func wantKept(ts *testscript.TestScript, _ bool, args []string) {
	files, err := filepath.Glob(filepath.Join(ts.MkAbs(args[0]), "earlier", "*", args[1]))
	if ts.Check(err); len(files) != 1 || ts.ReadFile(files[0]) != ts.ReadFile(args[2]) {
		ts.Fatalf("%v is not one copy of %s", files, args[2])
	}
}
