package solvers

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/solvers/internal/flat"
)

// An Identity tells one of this package's solvers from another, in names that checkpoints store.
// Its Values leave out the Loss, and what changes no result.
type Identity struct {
	// Name is the method's.
	Name string
	// Values has the settings that are not among the fields below. One that is not set is empty.
	Values map[string]string
	// Loss, Steps and Schedules point at the solver's own fields. Loss and Steps are nil if it has no such field.
	Loss      **gorgonia.Node
	Steps     *int
	Schedules map[string]*Schedule
	Groups    []Group
	Base      gorgonia.Solver
	// DefaultsUseSteps reports whether a setting is left to a default that depends on the horizon.
	DefaultsUseSteps bool
	// Device is where On has put the solver, and UpdatesThere whether its update runs on that GPU too.
	Device       *graph.Device
	UpdatesThere bool
}

// Identify returns the identity of a solver of this package, and nil for any other.
func Identify(solver gorgonia.Solver) *Identity {
	if s, ok := solver.(identified); ok && s.is(solver) {
		id := s.identity()
		id.Device, id.UpdatesThere = s.place().Device, s.place().State != nil
		return &id
	}
	return nil
}

type identified interface {
	is(gorgonia.Solver) bool
	identity() Identity
	place() *flat.Place
}

type (
	settingValues    = map[string]string
	settingSchedules = map[string]*Schedule
)

// spelled returns a setting's text, which is empty if it is not set.
func spelled[V comparable](value V) string {
	if value == *new(V) {
		return ""
	}
	return fmt.Sprint(value)
}

func spelledList(values []float64) string {
	if values == nil {
		return ""
	}
	return fmt.Sprint(values)
}

func spelledNodes(nodes gorgonia.Nodes) string {
	if nodes == nil {
		return ""
	}
	var names []string
	for _, n := range nodes {
		if n != nil { // Step will refuse it
			names = append(names, n.Name())
		}
	}
	return fmt.Sprintf("%q", names)
}

func (p *PowerHP) identity() Identity {
	return Identity{Name: "powerhp", Loss: &p.Loss, Steps: &p.Steps, Base: p.Base,
		DefaultsUseSteps: p.usesDefaults(),
		Schedules:        settingSchedules{"rate": &p.Rate, "power": &p.Power, "radius": &p.Radius},
		Values: settingValues{
			"probes": spelled(p.Probes), "raw-step": spelled(p.RawStep), "clip": spelled(p.Clip),
			"robust": spelled(p.Robust), "rate-scale": spelled(p.RateScale), "fill-reads": spelled(p.FillReads), "seed": spelled(p.Seed),
		}}
}

func (a *Auto) identity() Identity {
	return Identity{Name: "auto", Steps: &a.Steps, Groups: a.Groups, DefaultsUseSteps: true,
		Values: settingValues{"rate-scale": spelled(a.RateScale), "clip": spelled(a.Clip)}}
}

func (s *SGD) identity() Identity {
	return Identity{Name: "sgd", Steps: &s.Steps, Groups: s.Groups, DefaultsUseSteps: s.Normalize && s.Rate == nil,
		Schedules: settingSchedules{"rate": &s.Rate, "weight-decay-schedule": &s.WeightDecaySchedule},
		Values: settingValues{
			"momentum": spelled(s.Momentum), "nesterov": spelled(s.Nesterov), "weight-decay": spelled(s.WeightDecay),
			"clip": spelled(s.Clip), "relative-clip": spelled(s.RelativeClip), "normalize": spelled(s.Normalize),
		}}
}

func (a *Adam) identity() Identity {
	return Identity{Name: "adam", Steps: &a.Steps, Groups: a.Groups,
		Schedules: settingSchedules{"rate": &a.Rate, "weight-decay-schedule": &a.WeightDecaySchedule},
		Values: settingValues{
			"betas": spelled(a.Betas), "epsilon": spelled(a.Epsilon), "weight-decay": spelled(a.WeightDecay),
			"clip": spelled(a.Clip), "relative-clip": spelled(a.RelativeClip), "normalize": spelled(a.Normalize),
		}}
}

func (a *AdamW) identity() Identity {
	return Identity{Name: "adamw", Steps: &a.Steps, Groups: a.Groups,
		Schedules: settingSchedules{"rate": &a.Rate, "weight-decay-schedule": &a.WeightDecaySchedule},
		Values: settingValues{
			"betas": spelled(a.Betas), "epsilon": spelled(a.Epsilon), "weight-decay": spelled(a.WeightDecay),
			"clip": spelled(a.Clip), "relative-clip": spelled(a.RelativeClip), "normalize": spelled(a.Normalize),
		}}
}

func (l *Lion) identity() Identity {
	return Identity{Name: "lion", Steps: &l.Steps, Groups: l.Groups,
		Schedules: settingSchedules{"rate": &l.Rate, "weight-decay-schedule": &l.WeightDecaySchedule},
		Values: settingValues{
			"betas": spelled(l.Betas), "weight-decay": spelled(l.WeightDecay), "clip": spelled(l.Clip),
			"relative-clip": spelled(l.RelativeClip),
		}}
}

func (m *Muon) identity() Identity {
	return Identity{Name: "muon", Steps: &m.Steps, Groups: m.Groups,
		Schedules: settingSchedules{"rate": &m.Rate, "weight-decay-schedule": &m.WeightDecaySchedule},
		Values: settingValues{
			"momentum": spelled(m.Momentum), "exclude": spelledNodes(m.Exclude), "betas": spelled(m.Betas),
			"epsilon": spelled(m.Epsilon), "weight-decay": spelled(m.WeightDecay), "clip": spelled(m.Clip),
			"relative-clip": spelled(m.RelativeClip),
		}}
}

func (s *ScheduleFree) identity() Identity {
	return Identity{Name: "schedule-free", Steps: &s.Steps, Groups: s.Groups,
		Schedules: settingSchedules{"rate": &s.Rate, "weight-decay-schedule": &s.WeightDecaySchedule},
		Values: settingValues{
			"betas": spelled(s.Betas), "epsilon": spelled(s.Epsilon), "weight-decay": spelled(s.WeightDecay),
			"clip": spelled(s.Clip), "relative-clip": spelled(s.RelativeClip),
		}}
}

func (s *SAM) identity() Identity {
	return Identity{Name: "sam", Loss: &s.Loss, Base: s.Base, Steps: &s.Steps,
		Schedules: settingSchedules{"radius": &s.Radius},
		Values: settingValues{
			"fill-reads": spelled(s.FillReads), "seed": spelled(s.Seed),
		}}
}

func (s *SLGH) identity() Identity {
	return Identity{Name: "slgh", Loss: &s.Loss, Steps: &s.Steps, DefaultsUseSteps: s.Normalize && s.Rate == nil || s.Decay == 0,
		Schedules: settingSchedules{"rate": &s.Rate, "weight-decay-schedule": &s.WeightDecaySchedule},
		Values: settingValues{
			"radius": spelled(s.Radius), "decay": spelled(s.Decay), "radius-rate": spelled(s.RadiusRate),
			"min-radius": spelled(s.MinRadius), "probes": spelled(s.Probes), "weight-decay": spelled(s.WeightDecay),
			"clip": spelled(s.Clip), "relative-clip": spelled(s.RelativeClip), "normalize": spelled(s.Normalize),
			"fill-reads": spelled(s.FillReads), "seed": spelled(s.Seed),
		}}
}

func (z *ZoVH) identity() Identity {
	return Identity{Name: "zovh", Loss: &z.Loss, Steps: &z.Steps, DefaultsUseSteps: z.Rate == nil,
		Schedules: settingSchedules{"rate": &z.Rate, "radius": &z.Radius},
		Values: settingValues{
			"queries": spelled(z.Queries), "history": spelled(z.History), "regularization": spelled(z.Regularization),
			"hessian": spelled(z.Hessian), "anchor": spelled(z.Anchor), "decoupled": spelled(z.Decoupled), "exact-inverse": spelled(z.ExactInverse),
			"literal": spelled(z.Literal), "raw-step": spelled(z.RawStep), "clip": spelled(z.Clip), "lower": spelledList(z.Lower),
			"upper": spelledList(z.Upper), "fill-reads": spelled(z.FillReads), "seed": spelled(z.Seed),
		}}
}

func (z *ZoAR) identity() Identity {
	return Identity{Name: "zoar", Loss: &z.Loss, Steps: &z.Steps, DefaultsUseSteps: z.Rate == nil,
		Schedules: settingSchedules{"rate": &z.Rate, "radius": &z.Radius},
		Values: settingValues{
			"queries": spelled(z.Queries), "history": spelled(z.History), "anchor": spelled(z.Anchor),
			"literal": spelled(z.Literal), "raw-step": spelled(z.RawStep), "clip": spelled(z.Clip), "lower": spelledList(z.Lower),
			"upper": spelledList(z.Upper), "fill-reads": spelled(z.FillReads), "seed": spelled(z.Seed),
		}}
}

func (z *ZOO) identity() Identity {
	return Identity{Name: "zoo", Loss: &z.Loss, Steps: &z.Steps, DefaultsUseSteps: z.Rate == nil,
		Schedules: settingSchedules{"rate": &z.Rate, "radius": &z.Radius},
		Values: settingValues{
			"queries": spelled(z.Queries), "raw-step": spelled(z.RawStep), "clip": spelled(z.Clip), "lower": spelledList(z.Lower),
			"upper": spelledList(z.Upper), "fill-reads": spelled(z.FillReads), "seed": spelled(z.Seed),
		}}
}

func (m *MeZO) identity() Identity {
	return Identity{Name: "mezo", Loss: &m.Loss, Steps: &m.Steps, DefaultsUseSteps: m.Rate == nil,
		Schedules: settingSchedules{"rate": &m.Rate, "radius": &m.Radius},
		Values: settingValues{
			"queries": spelled(m.Queries), "raw-step": spelled(m.RawStep), "clip": spelled(m.Clip), "lower": spelledList(m.Lower),
			"upper": spelledList(m.Upper), "fill-reads": spelled(m.FillReads), "seed": spelled(m.Seed),
		}}
}

func (z *FZOO) identity() Identity {
	return Identity{Name: "fzoo", Loss: &z.Loss, Steps: &z.Steps, DefaultsUseSteps: z.Rate == nil,
		Schedules: settingSchedules{"rate": &z.Rate, "radius": &z.Radius},
		Values: settingValues{
			"queries": spelled(z.Queries), "raw-step": spelled(z.RawStep), "clip": spelled(z.Clip), "lower": spelledList(z.Lower),
			"upper": spelledList(z.Upper), "fill-reads": spelled(z.FillReads), "seed": spelled(z.Seed),
		}}
}

func (h *HiZOO) identity() Identity {
	return Identity{Name: "hizoo", Loss: &h.Loss, Steps: &h.Steps, DefaultsUseSteps: h.Rate == nil,
		Schedules: settingSchedules{"rate": &h.Rate, "radius": &h.Radius},
		Values: settingValues{
			"smoothing": spelled(h.Smoothing), "raw-step": spelled(h.RawStep), "clip": spelled(h.Clip),
			"lower": spelledList(h.Lower), "upper": spelledList(h.Upper), "fill-reads": spelled(h.FillReads),
			"seed": spelled(h.Seed),
		}}
}

func (z *ZoDiag) identity() Identity {
	return Identity{Name: "zodiag", Loss: &z.Loss,
		Values: settingValues{
			"first-radius": spelled(z.FirstRadius), "lower": spelledList(z.Lower), "upper": spelledList(z.Upper),
			"fill-reads": spelled(z.FillReads), "seed": spelled(z.Seed),
		}}
}

func (s *SOAP) identity() Identity {
	return Identity{Name: "soap", Steps: &s.Steps, Groups: s.Groups,
		Schedules: settingSchedules{"rate": &s.Rate, "weight-decay-schedule": &s.WeightDecaySchedule},
		Values: settingValues{
			"betas": spelled(s.Betas), "epsilon": spelled(s.Epsilon), "refresh-every": spelled(s.RefreshEvery),
			"longest-axis": spelled(s.LongestAxis), "exclude": spelledNodes(s.Exclude), "weight-decay": spelled(s.WeightDecay),
			"clip": spelled(s.Clip), "relative-clip": spelled(s.RelativeClip),
		}}
}

func (a *SparseAdam) identity() Identity {
	return Identity{Name: "sparse-adam", Steps: &a.Steps, Groups: a.Groups,
		Schedules: settingSchedules{"rate": &a.Rate},
		Values: settingValues{
			"betas": spelled(a.Betas), "epsilon": spelled(a.Epsilon), "clip": spelled(a.Clip),
			"relative-clip": spelled(a.RelativeClip), "normalize": spelled(a.Normalize),
		}}
}
