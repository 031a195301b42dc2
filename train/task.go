// Package train runs any gorgonia.Solver on a model and its data: batches, validation, the best iterate and checkpoints.
package train

import (
	"errors"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/models"
)

// A Task is one instance of a problem: a model at its starting weights, its data, and how to score it.
// Data in another precision than the model's is converted once.
type Task struct {
	Model *models.Model

	// Train is a set, fields or a generator. It is nil for a model with no Input.
	Train datasets.Source
	// Validation is the set whose loss chooses the iterate that is returned. The default is Train.
	Validation datasets.Source
	// Test is the set that Metric scores. It never steers training. The default is Validation.
	Test datasets.Source

	// Metric is, by default, accuracy if the model's Output has a score for each class,
	// the root mean squared error if it has a value for each target, and otherwise the loss.
	Metric Metric
	// ChooseByMetric returns the iterate with the best metric on the validation set, and leaves only ties to the loss.
	// Use it with accuracy when labels may be wrong: cross-entropy punishes a good model for being sure on those rows.
	ChooseByMetric bool
	// KeepLast returns the last iterate in place of the one that validated best.
	KeepLast bool
	// TrainingLoss is a node of the model's graph to minimise in place of its Loss, such as one from models.Cauchy.
	// Validation still uses the model's Loss. A solver that has a Loss field needs this node there too.
	TrainingLoss *gorgonia.Node

	// Seed fixes the batches, and the random nodes of the graph unless the solver has a seed of its own.
	Seed uint64
	// Replace draws the rows of a batch with replacement, not in shuffled passes.
	Replace bool
}

// A Metric scores a model for the report.
type Metric struct {
	Name           string
	HigherIsBetter bool
	// Goal is the value from which a run counts as a success, or nil if there is no such thing.
	Goal *float64
	// Measure scores the model's present weights. (*Evaluator).Accuracy is one such function.
	Measure func(e *Evaluator, test datasets.Source) (float64, error)
}

// Reached reports whether the metric has a Goal and value meets it.
func (m Metric) Reached(value float64) bool {
	return m.Goal != nil && (value == *m.Goal || m.HigherIsBetter && value > *m.Goal || !m.HigherIsBetter && value < *m.Goal)
}

// Options says how long to train and what to do on the way. Steps, Evaluations or Time is required.
type Options struct {
	// Steps is the budget in solver steps.
	Steps int
	// Evaluations is the budget in forward passes, of which SAM and the zeroth-order solvers make several a step.
	// The run ends when a step like the last would exceed it. Validation is not counted.
	Evaluations int
	// Time is the budget in time, of which only training steps count. Such a run cannot be repeated exactly.
	// Run keeps setting the Steps of basin's solvers, so that their schedules are as far along as the time is.
	// Beside Steps or Evaluations, it only cuts the run short.
	Time time.Duration
	// ValidateEvery is the interval between validations: in evaluations if that budget is set, else in steps.
	// The start and the end are always validated. The default is a hundredth of the budget,
	// or the number of batches in the validation set if that is more.
	ValidateEvery int
	// Watch measures the metric at every validation, for learning curves. It changes nothing else.
	Watch bool
	// WatchStart measures it at step 0 alone.
	WatchStart bool
	// Scratch is a folder in which to keep the best weights, in a temporary file, where memory is too scarce for a copy.
	Scratch string
	// Threads limits the cores used for large products; 0 means all. It does not change the result.
	// A solver with a Loss has its own such field.
	Threads int

	// OnStep is called after every step, with the number of steps made and the batch's loss.
	// An error from it or from OnValidation ends the run. On a GPU, it must neither read nor edit the weights' Go values.
	OnStep func(steps int, loss float64) error
	// OnEstimate is called under a budget in time, before the first step and after each, with the steps that the run is
	// expected to take in all. A solver of your own can take its horizon from there.
	OnEstimate func(steps int)
	// OnValidation is called after every validation, while the weights are those that were validated.
	OnValidation func(Point) error

	// Ranks, if set, has several processes share the run. Each calls Run with the same task, solver and options.
	// Only rank 0 uses the Checkpoint's Dir. An error, ErrStop or a cancelled context on one ends the run on all.
	Ranks Communicator

	// Checkpoint, if it has a Dir, saves the run there and carries on from what it finds there.
	Checkpoint Checkpoint
}

// ErrStop may be returned by a callback to end the run early. Run then returns no error.
var ErrStop = errors.New("train: stopped early")

// Checkpoint says where and how often a run is saved. The solver must implement
// encoding.BinaryMarshaler and encoding.BinaryUnmarshaler, as all of package solvers do.
//
// A finished run carries on under a larger budget. If one of basin's solvers has a schedule that depends on its
// horizon, it starts afresh from the best weights, with its schedules fitted into the steps that remain.
type Checkpoint struct {
	Dir string
	// Every is the time between checkpoints; the default is 30 seconds.
	// One is also written at the start, at the end and when the context is cancelled.
	Every time.Duration
	// Settings are whatever else defines the run, such as a choice of activation. A folder written with other settings
	// is refused. The budget, seed, data, shapes of the weights and fields of basin's solvers are compared too.
	Settings map[string]string
	// SettingsSuffice says that Settings fix the data and the solver, as a generated problem's name and seed do.
	// Checksums and the solver's fields are then not compared, so the run carries on where a processor rounds otherwise.
	SettingsSuffice bool
	// Overwrite discards the folder's checkpoints, so that the run starts afresh.
	Overwrite bool
	// Notes are saved with the run for [ReadCheckpoint], and are not compared.
	Notes map[string]string
	// Warn is told when a damaged checkpoint was passed over for the previous one,
	// when the file system has no locks, and when Ranks change the draws of Dropout. The default is log.Print.
	Warn func(error)
}

// A Point is the state of a run at one validation.
type Point struct {
	Step              int
	Forward, Backward int           // training passes so far; Forward is the number of evaluations
	Elapsed           time.Duration // in training steps so far, without validation and checkpoints
	TrainLoss         float64       // the mean of the batch losses since the previous point; NaN at step 0
	ValidationLoss    float64
	ValidationMetric  float64 // NaN without Task.ChooseByMetric
	Metric            float64 // on the test set; NaN without Options.Watch
	Kept              bool    // this iterate became the one to return
}

// A Result describes a run.
type Result struct {
	History []Point // from step 0
	Best    Point   // the one that validated best (with Task.KeepLast, the last), whose weights the model now has
	Last    Point   // where the run ended; its losses and metric are NaN if it was cut short between validations
	Resumed int     // the step of the checkpoint that the run carried on from, or 0
	// Restarted is the step at which a larger budget last made the solver start afresh from the best weights, or 0.
	Restarted int

	Metric Metric  // the task's, or the default that was chosen
	Test   float64 // the metric of the best iterate
}
