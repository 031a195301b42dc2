package study

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/basinopt/basin/train/study/internal/plan"
)

// Saved is what a folder says of the study that was last run or submitted there.
type Saved struct {
	// Study has the seed, the trials and the tuning. Each solver has its label for a Spec. Each problem has its name
	// and its budget, and for a Spec and a Model every setting, with the hash of any file.
	Study
	// Notes are those of its Options, and nil if the folder is from a basin that kept none.
	Notes map[string]string
}

// ReadSaved describes the study in dir. If dir has no whole plan, the error matches fs.ErrNotExist.
func ReadSaved(dir string) (*Saved, error) {
	p, err := plan.Load(dir)
	if errors.Is(err, plan.ErrAbsent) || errors.Is(err, plan.ErrDamaged) {
		return nil, fmt.Errorf("%w (%w)", err, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	s := Study{Seed: p.Seed, Trials: p.Trials}
	for _, cell := range p.Problems[0].Cells {
		s.Solvers = append(s.Solvers, Solver{Spec: cell.Solver})
	}
	for _, problem := range p.Problems {
		spec, model, _ := strings.Cut(problem.Key, " ")
		s.Problems = append(s.Problems, Problem{Name: problem.Name, Spec: spec, Model: model, Steps: problem.Steps, Evaluations: problem.Evaluations, Seconds: problem.Seconds})
		for _, cell := range problem.Cells {
			if cell.Tuned() {
				s.Tune.Candidates = len(cell.Candidates) / p.Repeats
			}
		}
	}
	if repeats, trials := s.tuningSize(); s.Tune.Candidates > 0 && (repeats != p.Repeats || trials != p.TuneTrials) {
		s.TuneRepeats, s.Tune.Trials = p.Repeats, p.TuneTrials
	}
	return &Saved{s, p.Notes}, nil
}
