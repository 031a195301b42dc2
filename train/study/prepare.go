package study

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/basinopt/basin/train/catalog"
	"github.com/basinopt/basin/train/study/internal/decode"
	"github.com/basinopt/basin/train/study/internal/plan"
)

const (
	defaultTrials     = 12
	defaultTuneTrials = 3
	defaultRepeats    = 12
	mostSeconds       = 1e8
	longestName       = 300
)

// A prepared study is a checked plan with the code to run it.
type prepared struct {
	*plan.Plan
	methods [][][]method // by problem, solver and candidate
	solvers []Solver
}

type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{e.error, ErrInvalid} }

// invalid marks err as a mistake in the study.
func (s *Study) invalid(line decode.Line, err error) error { return invalidError{s.locate(line, err)} }

// locate adds the study's file and a line of it, if it has them.
func (s *Study) locate(line decode.Line, err error) error {
	if line > 0 {
		err = line.Errorf("%w", err)
	}
	if s.file != "" {
		err = fmt.Errorf("%s: %w", s.file, err)
	}
	return err
}

// prepare finds every mistake that can be found without running a trial, the cheap ones first. It may read the plan in dir.
func (s *Study) prepare(dir string, log io.Writer) (*prepared, error) {
	if err := s.checkSize(); err != nil {
		return nil, s.invalid(0, err)
	}
	if err := s.checkNames(); err != nil {
		return nil, err
	}
	p := &prepared{Plan: &plan.Plan{Title: s.Title, Focus: s.Focus, Seed: s.Seed, Trials: s.ReportedTrials()}, solvers: s.Solvers}
	p.Repeats, p.TuneTrials = s.tuningSize()
	var building sync.RWMutex
	for _, problem := range s.Problems {
		source, err := s.open(problem, dir, log)
		if problem.Optional && (errors.Is(err, catalog.ErrNotInstalled) || errors.Is(err, fs.ErrNotExist)) {
			p.Notices = append(p.Notices, printable(fmt.Sprintf("Skipped %s: %v.", problem.name(), err)))
			fmt.Fprintln(log, p.Notices[len(p.Notices)-1])
			continue
		}
		if err == nil {
			err = s.add(p, problem, problem.guard(source, &building, s.device))
		}
		if err != nil {
			return nil, err
		}
	}
	if len(p.Problems) == 0 {
		return nil, errors.New("every problem of the study was skipped")
	}
	return p, nil
}

// ReportedTrials returns Trials, or its default.
func (s *Study) ReportedTrials() int { return cmp.Or(s.Trials, defaultTrials) }

// tuningSize returns the number of tunings, and the trials of a candidate in each.
func (s *Study) tuningSize() (repeats, trials int) {
	reported := s.ReportedTrials()
	switch {
	case s.Tune.Candidates <= 0:
		return 0, 0
	case s.TuneRepeats > 0:
		return min(s.TuneRepeats, reported), max(s.Tune.Trials, 1)
	}
	trials = min(cmp.Or(s.Tune.Trials, defaultTuneTrials), plan.MaxTrials)
	// At this many, the study costs four times what it would with one tuning.
	affordable := 4*trials + 3*min(reported, plan.MaxTrials)/s.Tune.Candidates
	return min(defaultRepeats, affordable, reported), max(1, trials/3)
}

// budget returns the problem's own, or else the study's, or else the default.
func (s *Study) budget(problem Problem, defaultSteps int) (steps, evaluations int, seconds float64, err error) {
	steps, evaluations, seconds = problem.Steps, problem.Evaluations, problem.Seconds
	if steps == 0 && evaluations == 0 && seconds == 0 {
		steps, evaluations, seconds = s.Steps, s.Evaluations, s.Seconds
	}
	given := slices.DeleteFunc([]float64{float64(steps), float64(evaluations), seconds}, func(v float64) bool { return v == 0 })
	switch {
	case len(given) == 0 && defaultSteps > 0:
		steps = defaultSteps
	case len(given) != 1 || !(given[0] > 0) || seconds > mostSeconds:
		err = fmt.Errorf("%s needs a budget above zero, in either steps or evaluations or seconds (at most %g)", problem.name(), mostSeconds)
	}
	return steps, evaluations, seconds, err
}

func (s *Study) add(p *prepared, problem Problem, source *source) error {
	described := plan.Problem{
		Name: problem.name(), Key: source.Canonical, Reach: problem.Reach, Overlap: source.Overlap, FixedTest: source.FixedTest, Fitted: source.Fitted,
		Metric: printable(source.Metric.Name), Maximize: source.Metric.HigherIsBetter, Success: source.Metric.Goal,
	}
	var err error
	if described.Steps, described.Evaluations, described.Seconds, err = s.budget(problem, source.Steps); err != nil {
		return s.invalid(problem.line, err)
	}
	var methods [][]method
	for _, solver := range s.Solvers {
		if search, ok := problem.Search[solver.name()]; ok {
			solver.Search, solver.searchLines = search, problem.searchLines[solver.name()]
		}
		cell, candidates, err := s.newCell(solver, source, &described)
		if err != nil {
			return err
		}
		described.Cells, methods = append(described.Cells, cell), append(methods, candidates)
	}
	p.Problems, p.methods = append(p.Problems, described), append(p.methods, methods)
	return nil
}

func (s *Study) checkSize() error {
	tuned := 0.0
	for _, solver := range s.Solvers {
		if !solver.Untuned {
			tuned++
		}
	}
	repeats, each := s.tuningSize()
	trials := float64(len(s.Problems)) * (float64(len(s.Solvers))*float64(s.ReportedTrials()) +
		tuned*float64(s.Tune.Candidates)*float64(repeats)*float64(each))
	switch {
	case len(s.Problems) == 0 || len(s.Solvers) == 0:
		return errors.New("a study needs at least one problem and one solver")
	case min(s.Trials, s.Tune.Candidates, s.Tune.Trials, s.TuneRepeats) < 0:
		return errors.New("the numbers of trials, candidates and repeats must not be negative")
	case s.Tune.Candidates == 0 && s.Tune.Trials+s.TuneRepeats > 0:
		return errors.New("tuning needs a number of candidates")
	case len(s.Problems) > plan.MaxProblems || len(s.Solvers) > plan.MaxSolvers:
		return fmt.Errorf("a study has at most %d problems and %d solvers: split it", plan.MaxProblems, plan.MaxSolvers)
	case s.Tune.Candidates > plan.MaxCandidates:
		return fmt.Errorf("tuning takes at most %d candidates, not %d", plan.MaxCandidates, s.Tune.Candidates)
	case trials > plan.MaxTrials:
		return fmt.Errorf("this study has %.0f trials in all, and the limit is %d: split it, or lower trials", trials, plan.MaxTrials)
	}
	return nil
}

func (s *Study) checkNames() error {
	var solvers, problems []string
	for _, solver := range s.Solvers {
		if err := cmp.Or(solver.check(), checkName("solver", solver.name(), solvers)); err != nil {
			return s.invalid(solver.line, err)
		}
		solvers = append(solvers, solver.name())
	}
	if s.Focus != "" && !slices.Contains(solvers, s.Focus) {
		return s.invalid(s.focusLine, fmt.Errorf("focus names no solver of this study: %q; choose from %s", s.Focus, strings.Join(solvers, ", ")))
	}
	for _, problem := range s.Problems {
		if err := checkName("problem", problem.name(), problems); err != nil {
			return s.invalid(problem.line, err)
		}
		problems = append(problems, problem.name())
		for _, name := range slices.Sorted(maps.Keys(problem.Search)) {
			if i := slices.Index(solvers, name); i < 0 || s.Solvers[i].Untuned {
				return s.invalid(problem.line, fmt.Errorf("search names no tuned solver of this study: %q; the solvers are %s", name, strings.Join(solvers, ", ")))
			}
		}
		v, err := strconv.ParseFloat(problem.Reach, 64)
		if problem.Reach != "" && !slices.Contains(solvers, problem.Reach) && (err != nil || !finite(v)) {
			return s.invalid(problem.reachLine, fmt.Errorf("reach needs a number or a solver, not %q; the solvers are %s", problem.Reach, strings.Join(solvers, ", ")))
		}
	}
	return nil
}

func checkName(kind, name string, taken []string) error {
	switch {
	case name == "":
		return fmt.Errorf("a %s needs a name", kind)
	case printable(name) != name || utf8.RuneCountInString(name) > longestName:
		return fmt.Errorf("the name of a %s must be one line of text, of at most %d characters: %.60q", kind, longestName, name)
	case slices.Contains(taken, name):
		return fmt.Errorf("the %s %q is listed twice: remove one, or give it another name", kind, name)
	}
	return nil
}

// printable keeps text on one line, and from controlling a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// withHint explains a name such as "m=400", which YAML cut from its list item.
func withHint(err error, text string, line decode.Line) error {
	if name, _, _ := strings.Cut(text, ":"); err != nil && line > 0 && strings.Contains(name, "=") {
		return fmt.Errorf("%w (%s)", err, decode.QuoteHint)
	}
	return err
}
