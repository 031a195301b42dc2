package catalog

import (
	"cmp"
	"fmt"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/models"
)

// A LossKind tells which other losses can stand in for a problem's own.
type LossKind int

// The kinds of loss.
const (
	OtherLoss LossKind = iota
	SquaredError
	CrossEntropy
)

// A surrogate is a loss to train on in place of the problem's own.
type surrogate struct {
	title        string
	replaces     LossKind
	scale, limit float64 // the default of loss-scale, and its highest value
	build        func(m *models.Model, scale float64) (*gorgonia.Node, error)
}

func surrogates() map[string]surrogate {
	ofLoss := func(f func(*gorgonia.Node, float64) (*gorgonia.Node, error)) func(*models.Model, float64) (*gorgonia.Node, error) {
		return func(m *models.Model, scale float64) (*gorgonia.Node, error) { return f(m.Loss, scale) }
	}
	return map[string]surrogate{
		"huber":  {"Huber loss", SquaredError, 1, 1e12, ofLoss(models.Huber)},
		"cauchy": {"Cauchy loss", SquaredError, 1, 1e12, ofLoss(models.Cauchy)},
		"gce":    {"generalised cross-entropy", CrossEntropy, 0.7, 1, ofLoss(models.GeneralizedCrossEntropy)},
		"label-smoothing": {"label smoothing", CrossEntropy, 0.1, 1, func(m *models.Model, share float64) (*gorgonia.Node, error) {
			return models.LabelSmoothing(m.Loss, m.Output, share)
		}},
	}
}

// trainingSettings belong to every solver, though they change the run around it.
func trainingSettings() []Setting {
	return []Setting{
		choice("loss", "to train on; validation uses the problem's own", "own", "huber", "cauchy", "gce", "label-smoothing"),
		number("loss-scale", 0, 1e-12, 1e12, "the error at which huber and cauchy bend (1), the q of gce (0.7), or the share smoothed (0.1)").optional(),
		iterateSetting(),
		integer("batch", 0, 1, 65536, "rows in a batch, in place of the problem's").optional(),
	}
}

func iterateSetting() Setting {
	return choice("iterate", "the one that is scored: that with the best validation, or the last", "best", "last")
}

// Outside returns a solver that has only the settings of the run around it, for one from outside the catalog.
// Its New must not be called.
func Outside(name string) *Solver {
	return &Solver{Name: name, entry: solverEntry{Entry: Entry{Name: name, Settings: trainingSettings()}}, given: values{}}
}

// Suits returns an error if the solver's loss, batch size or memory cannot be had on p.
func (s *Solver) Suits(p *Problem) error {
	v := s.values()
	loss, replaced := surrogates()[v["loss"]]
	switch {
	case replaced && loss.replaces != p.Loss:
		return fmt.Errorf("%s: loss=%s does not suit %s: huber and cauchy replace a squared error, gce and label-smoothing a cross-entropy",
			s.entry.Name, v["loss"], p.Name)
	case replaced && v.float("loss-scale") > loss.limit:
		return fmt.Errorf("%s: with loss=%s, loss-scale must be at most %g", s.entry.Name, v["loss"], loss.limit)
	case v.has("batch") && p.withBatch == nil:
		return fmt.Errorf("%s: the batch size of %s cannot be changed", s.entry.Name, p.Name)
	case p.fits != nil:
		return p.fits(s)
	}
	return nil
}

// BatchShare returns the solver's batch size over the problem's.
func (s *Solver) BatchShare(p *Problem) float64 {
	if !s.given.has("batch") {
		return 1
	}
	return s.given.float("batch") / float64(p.Batch)
}

// Instance is p.New with the solver's batch size, loss and scored iterate. Call Suits first.
func (s *Solver) Instance(p *Problem, seed uint64) (_ *Instance, err error) {
	v := s.values()
	if v.has("batch") && v.int("batch") != p.Batch {
		if p, err = p.withBatch(v.int("batch")); err != nil {
			return nil, err
		}
	}
	instance, err := p.New(seed)
	if err != nil {
		return nil, err
	}
	if v["iterate"] == "last" {
		instance.KeepLast = true
	}
	if loss, ok := surrogates()[v["loss"]]; ok {
		instance.TrainingLoss, err = loss.build(instance.Model, cmp.Or(v.float("loss-scale"), loss.scale))
	}
	return instance, err
}

// Run describes a run on the instance to [Solver.New].
func (i *Instance) Run(steps int, seed uint64, threads int) Run {
	return Run{Model: i.Trained(), Steps: steps, Seed: seed, Threads: threads, measure: i.measure}
}

// Trained returns the model as its solver should see it, with the loss that is trained on.
func (i *Instance) Trained() *models.Model {
	if i.TrainingLoss == nil {
		return i.Model
	}
	model := *i.Model
	model.Loss = i.TrainingLoss
	return &model
}

// Addition names what a setting's value adds to the plain method, or is empty if it only adjusts the method.
func (s *Solver) Addition(setting, value string) string {
	switch {
	case value == "" || value == "0" || value == "false", s.entry.Name == "adamw" && strings.HasSuffix(setting, "weight-decay"):
		return ""
	case setting == "loss":
		return surrogates()[value].title
	case setting == "iterate" && value == "last":
		return "last iterate"
	}
	return map[string]string{
		"clip": "clipping", "relative-clip": "clipping", "normalize": "normalised step",
		"weight-decay": "weight decay", "relative-weight-decay": "weight decay",
	}[setting]
}
