package study

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/basinopt/basin/internal/search"
	"github.com/basinopt/basin/train/study/internal/spec"
)

//go:embed builtin/*.yaml
var builtIn embed.FS

// landscapeName is the one built-in study that is a picture and not a file.
const landscapeName = "powerhp-picture"

// BuiltIn returns the names of the studies that Load knows.
func BuiltIn() []string {
	names := []string{landscapeName}
	files, _ := builtIn.ReadDir("builtin") // it is compiled in
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	slices.Sort(names)
	return names
}

// Load reads a study file or, if there is no such file, the built-in study of that name.
func Load(name string) (*Study, error) {
	s, _, err := load(name)
	return s, err
}

func load(name string) (*Study, *spec.File, error) {
	if name == landscapeName {
		return &Study{landscape: true}, nil, nil
	}
	content, err := readStudy(name)
	if err != nil {
		return nil, nil, invalidError{err}
	}
	s := &Study{file: name}
	f, err := spec.Parse(content)
	if err != nil {
		return nil, nil, s.invalid(0, err)
	}
	s.Title, s.Focus, s.focusLine, s.Trials, s.Seed = f.Title, f.Focus, f.FocusLine, f.Trials, f.Seed
	s.Steps, s.Evaluations, s.Seconds = f.Steps, f.Evaluations, f.Seconds
	s.Tune, s.TuneRepeats = Tuning{f.Candidates, f.TuneTrials}, f.TuneRepeats
	f.DataFolder = within(filepath.Dir(name), f.DataFolder)
	for _, p := range f.Problems {
		s.Problems = append(s.Problems, newProblem(p, f.DataFolder))
	}
	for _, given := range f.Solvers {
		s.Solvers = append(s.Solvers, Solver{Name: given.Name, Spec: given.Spec, Search: ranges(given.Search), Untuned: given.Untuned, line: given.Line, searchLines: given.SearchLines})
	}
	return s, f, nil
}

func newProblem(p spec.Problem, folder string) Problem {
	problem := Problem{
		Name: p.Name, Spec: cmp.Or(p.Spec, p.Settings), Data: p.Data, Model: p.Model, Optional: p.Optional, Prompt: p.Prompt, Words: p.Words,
		Steps: p.Steps, Evaluations: p.Evaluations, Seconds: p.Seconds, Reach: p.Reach, Search: map[string][]Range{},
		line: p.Line, reachLine: p.ReachLine, searchLines: p.SearchLines,
	}
	for solver, space := range p.Search {
		problem.Search[solver] = ranges(space)
	}
	if p.Data.Path == "" {
		return problem
	}
	problem.Name, problem.Data.Path = problem.name(), within(folder, p.Data.Path)
	if p.Data.Test != "" {
		problem.Data.Test = within(folder, p.Data.Test)
	}
	if p.Prompt != "" && p.Model != "" {
		// A model is a folder, or else a name on the hub.
		if _, err := os.Stat(within(folder, p.Model)); err == nil {
			problem.Model = within(folder, p.Model)
		}
	}
	// A target is a column, or else a second file.
	if info, err := os.Stat(within(folder, p.Data.Target)); err == nil && !info.IsDir() && strings.ContainsAny(p.Data.Target, ".-") {
		problem.Data.Target = within(folder, p.Data.Target)
	}
	return problem
}

func readStudy(name string) ([]byte, error) {
	// A folder does not hide a built-in study: its results may well have been put in one of its name.
	if info, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		content, err := builtIn.ReadFile("builtin/" + name + ".yaml")
		if err != nil {
			return nil, fmt.Errorf("%s is neither a study file nor a built-in study; those are %s", name, strings.Join(BuiltIn(), ", "))
		}
		return content, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, spec.MaxBytes+1))
}

func within(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

func ranges(space []search.Range) (exported []Range) {
	for _, r := range space {
		exported = append(exported, Range(r))
	}
	return exported
}
