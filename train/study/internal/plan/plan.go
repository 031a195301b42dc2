// Package plan describes a study as plain data: which trials it has, what
// identifies each, and which candidate the tuning chose. A saved plan and the
// records are all that a report needs, without the study's code or data.
package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/internal/replace"
	"github.com/basinopt/basin/internal/searchspace"
	"github.com/basinopt/basin/train/study/internal/store"
)

const (
	format = 3
	// File is the name under which a plan is saved.
	File = "plan.json"
)

// A Plan is every problem crossed with every solver.
type Plan struct {
	Format     int       `json:"format"`
	Title      string    `json:"title,omitempty"`
	Focus      string    `json:"focus,omitempty"` // the solver that verdicts are about; empty for the leader
	Seed       uint64    `json:"seed"`
	Trials     int       `json:"trials"`
	TuneTrials int       `json:"tune_trials"` // for each candidate of each tuning
	Repeats    int       `json:"repeats"`     // of the tuning; reported trial i uses the winner of tuning i mod Repeats
	Notices    []string  `json:"notices,omitempty"`
	Problems   []Problem `json:"problems"`

	// OtherKeys are those of the problems and candidates that only earlier plans of the folder had.
	OtherKeys []string `json:"other_keys"`
	// Streams are labels that spell out a solver's settings, and that the folder uses for that solver.
	Streams []string `json:"streams"`
	// Notes are the caller's, and change no trial.
	Notes map[string]string `json:"notes"`
}

// A Problem says what is measured, and holds a cell for each solver.
type Problem struct {
	Name string `json:"name"`
	Key  string `json:"key"` // its settings and data, whatever it is called

	Steps       int     `json:"steps,omitempty"` // the budget is one of these three
	Evaluations int     `json:"evaluations,omitempty"`
	Seconds     float64 `json:"seconds,omitempty"`
	GPUSeconds  bool    `json:"gpu_seconds,omitempty"` // those are spent on a GPU

	Overlap   float64 `json:"overlap,omitempty"`    // test rows over the other rows, if every trial splits the same data
	FixedTest bool    `json:"fixed_test,omitempty"` // every trial has the same test rows

	// Fitted is a validation loss below which tuning trials tie. Among candidates that all fit the data,
	// the lowest loss belongs to the one that settles soonest, and so is the likeliest to get stuck on other seeds.
	Fitted float64 `json:"fitted,omitempty"`

	Metric   string   `json:"metric"`
	Maximize bool     `json:"maximize,omitempty"`
	Success  *float64 `json:"success,omitempty"` // the metric at which it is solved
	Reach    string   `json:"reach,omitempty"`   // the user's target: a number or a solver's name

	Cells []Cell `json:"cells"`
}

// Cost turns a value of the metric into one for which lower is better.
func (p *Problem) Cost(metric float64) float64 {
	if p.Maximize {
		return -metric
	}
	return metric
}

// A Cell is one solver on one problem.
type Cell struct {
	Solver     string              `json:"solver"`
	Variant    bool                `json:"variant,omitempty"` // it is basin's variant of a published method
	Stream     string              `json:"stream"`            // labels the solver's own random numbers
	Space      []searchspace.Range `json:"space,omitempty"`   // empty if the solver is not tuned
	Candidates []Candidate         `json:"candidates"`        // tuning after tuning; one if it is not
}

// Tuned reports whether the cell has tuning trials.
func (c *Cell) Tuned() bool { return len(c.Space) > 0 }

// A Candidate is a solver with all its settings.
type Candidate struct {
	Key    string   `json:"key"`
	Text   string   `json:"text"`             // as a user would type it
	Values []string `json:"values,omitempty"` // one for each range; none for the solver's defaults
	Adds   []string `json:"adds,omitempty"`   // what those values add to the plain method
}

// Keys returns the key of each problem and candidate.
func (p *Plan) Keys() map[string]bool {
	keys := map[string]bool{}
	for _, problem := range p.Problems {
		keys[problem.Key] = true
		for _, cell := range problem.Cells {
			for _, candidate := range cell.Candidates {
				keys[candidate.Key] = true
			}
		}
	}
	return keys
}

// A Trial is a place in a plan.
type Trial struct {
	Problem, Solver, Candidate, Index int
	Tuning                            bool
}

// Seeds returns the seed of a trial's data, start and batches, which every
// solver shares, and that of the solver's own random numbers. Tuning and
// reported trials draw from different streams.
func (p *Plan) Seeds(t Trial) (data, solver uint64) {
	if t.Tuning {
		data = random.Derive(random.Named(p.Seed, "tuning"), uint64(t.Index))
		return data, random.Named(data, "solver")
	}
	data = random.Derive(random.Named(p.Seed, "trials"), uint64(t.Index))
	return data, random.Named(data, "solver "+p.Problems[t.Problem].Cells[t.Solver].Stream)
}

// ID hashes what determines a trial, and nothing about its place in the plan.
func (p *Plan) ID(t Trial) store.ID {
	problem := &p.Problems[t.Problem]
	data, solver := p.Seeds(t)
	text := fmt.Appendf(nil, "%q %q %d %d %d %d",
		problem.Key, problem.Cells[t.Solver].Candidates[t.Candidate].Key, problem.Steps, problem.Evaluations, data, solver)
	if problem.Seconds > 0 {
		text = fmt.Appendf(text, " %g seconds", problem.Seconds)
	}
	if problem.GPUSeconds {
		text = append(text, " of a GPU"...)
	}
	return store.Identify(text)
}

// SetGPU keeps a GPU's trials apart from a CPU's where the budget is in time, since a comparison of the two would be unfair.
func (p *Plan) SetGPU(gpu bool) {
	for i := range p.Problems {
		p.Problems[i].GPUSeconds = gpu && p.Problems[i].Seconds > 0
	}
}

// Save writes the plan into dir, whole or not at all.
func (p *Plan) Save(dir string) error {
	if p.Format = format; p.Notes == nil {
		p.Notes = map[string]string{}
	}
	text, err := json.MarshalIndent(p, "", "\t")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return replace.File(filepath.Join(dir, File), append(text, '\n'))
}

// Errors that Load's may match.
var (
	ErrAbsent  = errors.New("holds no study")
	ErrDamaged = errors.New("is damaged")
)

// Load reads the plan that was last saved in dir.
func Load(dir string) (*Plan, error) {
	path := filepath.Join(dir, File)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w: give the folder that a study was run into", dir, ErrAbsent)
	} else if err != nil {
		return nil, err
	}
	var p Plan
	err = json.Unmarshal(text, &p)
	if p.Format > format {
		return nil, fmt.Errorf("%s has format %d, and this basin reads up to %d: use a newer basin", path, p.Format, format)
	}
	if p.migrate(); err != nil || !p.whole() {
		return nil, fmt.Errorf("%s %w: run the study again to rewrite it; finished trials are kept", path, ErrDamaged)
	}
	return &p, nil
}

func (p *Plan) whole() bool {
	if p.Trials < 1 || p.Trials > MaxTrials || p.TuneTrials > MaxTrials || len(p.Problems) == 0 {
		return false
	}
	for _, problem := range p.Problems {
		if len(problem.Cells) == 0 || len(problem.Cells) != len(p.Problems[0].Cells) {
			return false
		}
		for _, cell := range problem.Cells {
			if len(cell.Candidates) == 0 || cell.Tuned() && (p.TuneTrials < 1 || p.Repeats < 1 || len(cell.Candidates)%p.Repeats != 0) {
				return false
			}
			for _, c := range cell.Candidates {
				if c.Values != nil && len(c.Values) != len(cell.Space) {
					return false
				}
			}
		}
	}
	return true
}

// The largest study that is accepted.
const (
	MaxProblems   = 100
	MaxSolvers    = 32
	MaxCandidates = 1000
	MaxTrials     = 1_000_000 // in all, tuning included
)
