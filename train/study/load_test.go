package study

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/searchspace"
	"github.com/basinopt/basin/train/study/internal/plan"
)

func write(t *testing.T, dir, content string) string {
	t.Helper()
	path := filepath.Join(dir, "s.yaml")
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func planOf(t *testing.T, content string) (*plan.Plan, error) {
	t.Helper()
	s, err := Load(write(t, t.TempDir(), content))
	if err != nil {
		return nil, err
	}
	p, err := s.prepare("", io.Discard)
	if err != nil {
		return nil, err
	}
	return p.Plan, nil
}

func TestMistakesNameTheirLineAndTheChoices(t *testing.T) {
	const both, tuned = "problems: [quadratic]\nsolvers: [sgd]\n", "problems: [quadratic]\ntune: true\nsolvers:\n- solver: sgd\n  search:\n"
	for content, want := range map[string][]string{
		"":                                    {"empty"},
		"solvers: [sgd]":                      {"line 1", "both problems and solvers"},
		both + "trails: 3":                    {"line 3", `"trails"`, "trials"},
		both + "steps: 5,000":                 {"line 3", "whole number"},
		both + "steps: 5.000":                 {"line 3", "whole number"},
		both + "steps:":                       {"line 3", "no value"},
		both + "<<: 3":                        {"line 3", "merges a mapping"},
		both + "tune: &t {<<: *t}":            {"aliases written out"},
		both + "trails: ~":                    {"line 3", `"trails"`},
		both + "seconds: 0":                   {"line 3", "above 0"},
		"problems: digits\nsolvers: [sgd, ~]": {"line 2", "no value"},
		"problems: digits\nsolvers: [\"sgd:loss=huber\"]":     {"line 2", "does not suit"},
		tuned + "    clip: {low: 1, high: 2, when: nesterov}": {"line 6", "no other range"},
		both + "trials: 0":                                                   {"line 3", "from 1"},
		both + "seed: -1":                                                    {"line 3", "0 or more"},
		both + "version: 2":                                                  {"line 3", "only version"},
		both + "solvers: [adam]":                                             {"line 3", "line 2"},
		both + "---\nsteps: 3":                                               {"line 3", "second"},
		both + "tune: 16":                                                    {"line 3", "candidates: 16"},
		both + "tune: {candidates:16}":                                       {"line 3", "space after the colon"},
		both + "tune:\n\ttrials: 3":                                          {"line 4", "tabs"},
		"```yaml\n" + both + "```":                                           {"remove the lines"},
		both + "focus: adam":                                                 {"line 3", "choose from sgd"},
		both + "reach: 0,1":                                                  {"line 3", "a number or a solver"},
		both + "trials: 2e6":                                                 {"2000000 trials", "limit is 1000000"},
		both + "steps: 1\nevaluations: 1":                                    {"line 4", "not both"},
		"solvers: sgd\nproblems:\n- quadratic\n- digit":                      {"line 4", `"digit"`, "digits"},
		"solvers: sgd\nproblems: [phase-retrieval:d=9,m=40]":                 {"line 2", "quotes"},
		"solvers: sgd\nproblems: [{problem: digits, target: .9}]":            {"line 2", "use reach"},
		"problems: digits\nsolvers:\n- sgd\n- adm":                           {"line 4", "adam"},
		"problems: digits\nsolvers:\n- sgd:lr=1":                             {"line 3", "rate"},
		"problems: digits\nsolvers:\n- sgd: rate=1":                          {"line 3", "without a space"},
		"problems: digits\nsolvers:\n- sgd\n- sgd":                           {"line 4", "twice"},
		"problems: digits\nsolvers: [{solver: sgd, name: \"a\\e\"}]":         {"line 2", "one line of text"},
		"problems: digits\nsolvers: [{solver: sgd, search: {rate: [1, 2]}}]": {"line 2", "not tuned"},
		tuned + "    lr: [0.1, 1]":                                           {"line 6", "rate"},
		tuned + "    rate: [0,001, 0,1]":                                     {"line 6", "decimal points"},
		tuned + "    rate: [1, 0.1]":                                         {"line 6", "lower first"},
		tuned + "    rate: {low: 0, high: 1, scale: log}":                    {"line 6", "above 0"},
		tuned + "    decay: {choices: [cosine, cosin]}":                      {"line 6", "linear"},
		tuned + "    relative-rate: [0.1, 1]":                                {"line 4", "normalize=true"},
	} {
		_, err := planOf(t, content)
		if !errors.Is(err, ErrInvalid) || slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestFilesAsPeopleTypeThem(t *testing.T) {
	const clean = "problems: [quadratic]\nsolvers: [sgd, adam]\nsteps: 5000\ntrials: 10\ntune: {candidates: 16, trials: 3}\n"
	want, err := planOf(t, clean)
	if err != nil {
		t.Fatal(err)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, content := range []string{
		wide, "\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n"), "---\n# a comment\nversion: 1\n" + clean + "---\n",
		"tune: true\ntrials: 010\nsteps: 5e3\nproblems: quadratic\nsolvers:\n  - sgd\n  - solver: adam",
		"%YAML 1.2\n---\n" + clean, "%YAML 1.1\n---\n" + clean + "...\n", clean + "focus: null\nevaluations: ~\nreach: NULL\n",
		"problems: quadratic\nsolvers: [{solver: sgd, tune: yes, name: ~, search: {rate: null}}, {solver: adam, tune: True}]\nsteps: 5000\ntrials: 10\ntune: Yes",
		"x-size: &size {steps: 5000, trials: 3}\nx-more: &more {steps: 1, focus: adam, tune: on}\n<<: [*size, *more]\ntrials: 10\nfocus: ~\n" +
			"problems: quadratic\nsolvers: [&first {solver: sgd, tune: true}, {<<: *first, solver: adam}]",
		`{"problems": ["quadratic"], "solvers": ["sgd", "adam"], "steps": "5_000", "trials": 10, "seed": 1, "tune": {}}`,
	} {
		if got, err := planOf(t, content); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q is another study: %v", content, err)
		}
	}
}

func TestSearchSpaces(t *testing.T) {
	p, err := planOf(t, `
problems:
  - quadratic
  - {problem: levy, search: {narrow: {rate: [5, 6]}}}
solvers:
  - sgd
  - {name: narrow, solver: sgd, search: {rate: [0.5, 0.6]}}
  - {solver: zovh, search: {queries: [2, 9]}}
tune: {candidates: 12}`)
	if err != nil {
		t.Fatal(err)
	}
	for i, low := range []float64{0.5, 5} {
		cells := p.Problems[i].Cells
		for _, c := range cells[1].Candidates {
			if rate, _ := strconv.ParseFloat(c.Values[0], 64); rate < low || rate > 1.2*low || !strings.Contains(c.Key, "normalize=false") {
				t.Errorf("%s ignores the range from %v", c.Key, low)
			}
		}
		if len(cells[0].Candidates) != 12*12 || len(cells[1].Candidates) != 12*12 || len(cells[2].Candidates) != 12*12 {
			t.Error("the solvers have unequal numbers of candidates")
		}
		for _, setting := range []string{"normalize=true", "warm-up=0.05", "decay=tail", "relative-clip", "weight-decay-until=0.7"} {
			if !slices.ContainsFunc(cells[0].Candidates, func(c plan.Candidate) bool { return strings.Contains(c.Text, setting) }) {
				t.Errorf("no candidate of sgd has %s", setting)
			}
		}
	}
}

func TestAliasesCannotBlowUp(t *testing.T) {
	content := "problems: quadratic\nsolvers: sgd\nx-0: &a0 {seed: 1}\n"
	for i := range 60 {
		content += fmt.Sprintf("x-%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	if _, err := planOf(t, content+"<<: *a60"); !errors.Is(err, ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestBuiltInStudiesAreValid(t *testing.T) {
	for _, name := range BuiltIn() {
		s, err := Load(name)
		if err == nil && !s.landscape {
			s.Problems = slices.DeleteFunc(s.Problems, func(p Problem) bool { return p.Optional }) // slow to read
			s.Trials = 1                                                                           // and so one tuning
			_, err = s.prepare("", io.Discard)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

// The folder was written by the first version of basin, and must stay readable.
func TestFolderOfFormat1(t *testing.T) {
	results, err := Open("testdata/v1")
	if err != nil {
		t.Fatal(err)
	}
	if row := results.Rows[1]; results.Done != 6 || results.Failed != 2 || results.Left != 0 || row.Failed != 2 || !(row.Mean > results.Rows[0].Mean) {
		t.Errorf("got %+v", results)
	}
}

// The study file and its folder were written by the first version of basin.
func TestAReleasedStudyKeepsItsTrialsAndItsReport(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1-untuned")); err != nil {
		t.Fatal(err)
	}
	results, err := Open(dir)
	if err == nil {
		err = results.WriteReport(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	if read(t, dir, "trials.csv") != read(t, "testdata/v1-untuned", "trials.csv") {
		t.Error("the trials are reported differently")
	}
	s, err := Load(filepath.Join(dir, "study.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	// Only the trials of PowerHP and ZoVH were of rules that have changed.
	if again, ran := run(t, *s, Options{Dir: dir}); ran != 4 || again.Done != results.Done {
		t.Errorf("%d trials ran again", ran)
	}
}

func TestFolderOfFormat2(t *testing.T) {
	results, err := Open("testdata/v2")
	if err != nil {
		t.Fatal(err)
	}
	if row := results.Rows[0]; results.Done != 10 || results.Left != 0 || !strings.HasPrefix(row.Label, "sgd") || len(results.analysis.Problems[0].Cells[0].Tunings) != 2 {
		t.Errorf("got %+v", results)
	}
}

func TestFolderOfFormat3(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v3")); err != nil {
		t.Fatal(err)
	}
	saved, err := ReadSaved(dir)
	if err != nil || saved.Notes["--seed"] == "" {
		t.Fatalf("saved %+v, error %v", saved, err)
	}
	saved.Solvers = builtIns("adam", "mezo") // the second's trials are of an earlier rule
	if results, ran := run(t, saved.Study, Options{Dir: dir}); ran != 2 || results.Done != 4 {
		t.Errorf("%d trials ran again, and %d are done", ran, results.Done)
	}
}

func TestAChoiceKeepsTheRangesThatDependOnIt(t *testing.T) {
	p, err := planOf(t, "problems: digits\ntrials: 1\ntune: true\nsolvers: [{solver: sgd, search: {normalize: {choices: [no, Yes]}}}]")
	if err != nil {
		t.Fatal(err)
	}
	cell := p.Problems[0].Cells[0]
	for _, c := range cell.Candidates {
		has := func(name string) bool { return c.Values[searchspace.Index(cell.Space, name)] != "" }
		if normalized := c.Values[0] == "true"; has("rate") == normalized || has("relative-rate") != normalized || slices.Contains(c.Adds, "normalised step") != normalized {
			t.Errorf("%s adds %v", c.Text, c.Adds)
		}
	}
}

func TestAMissingFileIsSkippedOnlyIfOptional(t *testing.T) {
	for _, optional := range []bool{true, false} {
		s := Study{Problems: []Problem{{Spec: "linear-regression"}, {Name: "absent", Data: datasets.File{Path: filepath.Join(t.TempDir(), "absent.csv")}, Optional: optional}}, Solvers: builtIns("sgd")}
		var log strings.Builder
		_, err := s.prepare("", &log)
		if (err == nil) != optional || strings.Contains(log.String(), "Skipped absent") != optional {
			t.Errorf("optional %v: error %v, log %q", optional, err, log.String())
		}
	}
}
