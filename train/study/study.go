// Package study compares solvers fairly, in one call.
//
// Every solver gets the same number of candidate settings, judged on validation data and on seeds of their own.
// The tuning is repeated, so that its luck shows. The chosen settings then run on fresh seeds, which all solvers
// share, and are compared by paired tests.
// A trial that diverges or panics counts against its solver. Results are kept in a folder under a hash of what
// determines them, so a study that was stopped, reordered or enlarged runs only what is new.
package study

import (
	"errors"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/searchspace"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
	"github.com/basinopt/basin/train/finetune"
	"github.com/basinopt/basin/train/study/internal/decode"
)

// ErrInvalid is matched by the error for a study that is written wrongly or is too large.
// It is returned before any trial runs.
var ErrInvalid = errors.New("invalid study")

// A Study runs every solver on every problem.
// It may have 100 problems, 32 solvers, 1,000 candidates and a million trials in all.
type Study struct {
	Title    string
	Problems []Problem
	Solvers  []Solver

	// Steps or Evaluations is the budget of a trial. An evaluation is a forward pass over a batch, of which SAM
	// and the zeroth-order solvers make several a step. The default is each built-in problem's own number of steps.
	Steps, Evaluations int
	// Seconds is a budget in the time of the training steps, in place of those. Its results depend on the machine.
	Seconds float64
	// Trials is the number of reported trials for each problem and solver. The default is 12.
	Trials int
	Seed   uint64
	// Tune is zero to leave every solver at its defaults.
	Tune Tuning
	// TuneRepeats is the number of independent tunings, which the reported trials take in turn. With 1, the tests
	// cannot see the luck of tuning. By default there are 12, in each of which a candidate gets a third of Tune.Trials.
	// If Tune.Trials is below 3 there may be fewer, so that the study never costs four times what one tuning would.
	TuneRepeats int
	// Focus names a solver. Verdicts then set it against the best of the others.
	Focus string

	file      string // for errors; empty if the study was written in Go
	focusLine decode.Line
	device    *graph.Device // of the run that this copy of the study is for
	landscape bool          // it is the paper's picture, which has no trials
}

// Tuning sizes the search for each solver's settings on each problem.
type Tuning struct {
	Candidates int
	Trials     int // for each candidate, but see Study.TuneRepeats; the default is 3, or 1 with TuneRepeats
}

// A Problem is built in (Spec), read from a file (Data), or your own (New).
type Problem struct {
	// Name labels the problem. The default is Spec or the path of Data.
	Name string

	// Spec is as on the command line: "phase-retrieval:d=200". With Data it holds settings only: "batch=64".
	// The exception is "characters", which reads Data as its text.
	Spec string
	Data datasets.File
	// Model is as on the command line, for a problem that takes one: "mlp:widths=128x64".
	Model string
	// A Model that is a folder or a name on the hub is fine-tuned on Data. These three are then as in finetune.Job.
	Prompt   string
	Words    []finetune.Word
	Rendered bool
	// Optional skips the problem, with a notice, if its data is not installed or its file does not exist.
	Optional bool

	// New returns a task with a graph of its own, the same for the same seed. Calls take turns,
	// but may overlap with the training of earlier tasks.
	New func(seed uint64) (*train.Task, error)
	// Version is part of the identity of New's trials, as are its graph, start and data.
	// Change it when you change anything else, such as the code of a metric.
	Version string
	// Resampled tells that New splits the same data anew for each seed. The trials then overlap, and the tests allow for it.
	Resampled bool

	// Steps, Evaluations or Seconds replaces the study's budget.
	Steps, Evaluations int
	Seconds            float64
	// Reach is the target in "steps to target": a value of the metric, or a solver's name for its median result.
	// The default is the metric's Goal, or else the median result of all solvers.
	Reach string
	// Search replaces, on this problem, the Search of the solvers that it names.
	Search map[string][]Range

	line, reachLine decode.Line
	searchLines     map[string]rangeLines // by solver
}

// A Solver is built in (Spec), or any gorgonia.Solver (New).
type Solver struct {
	// Name labels the solver and its stream of random numbers. The default is Spec.
	Name string

	// Spec is as on the command line: "sgd:rate=0.01". Settings given here are not tuned.
	Spec string

	// New returns a fresh solver for one trial. It is called concurrently.
	New func(Setup) gorgonia.Solver
	// Version is part of the identity of New's trials, as is the outcome of its first few steps.
	// Change it when you change what the solver does later on.
	Version string

	// Search is the space that New's settings are tuned in.
	// For a built-in solver, it replaces the default ranges of the settings that it names.
	Search []Range
	// Training gives New's solver the settings of the run that every built-in solver has: loss, loss-scale, iterate
	// and batch. A range of one choice fixes its setting.
	Training []Range
	// Untuned leaves the solver at its defaults while the others are tuned. Reports say so.
	Untuned bool

	line        decode.Line
	searchLines rangeLines
}

// A Range holds the values that tuning may give a setting:
//
//	Name      string
//	Low, High float64  // the numbers between these, or else
//	Choices   []string // one of these
//	Log       bool     // sample evenly in the logarithm
//	Whole     bool     // round to whole numbers
//	Optional  bool     // leave the setting out of half the candidates
//	When      string   // leave it out unless another range has this value ("nesterov=true"), or any value ("clip")
//
// Without tuning, a solver of your own gets the middle of the range, or the first choice.
type Range = searchspace.Range

// Setup is what Solver.New knows about its trial.
type Setup struct {
	Model *models.Model // at its starting weights; its Loss is the one to train on
	Steps int
	Seed  uint64 // for the solver's own random numbers

	// Values has a number for each Range with Low and High, and Choices a word for each of the others,
	// unless the candidate leaves it out.
	Values  map[string]float64
	Choices map[string]string
}
