package solvers

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/schedule"
	"gorgonia.org/gorgonia"
)

// PowerHPPaper states Prog-PowerHP in the symbols of its paper. At step t = 1 … T:
//
//	N ← N + φₜ·Δ
//	σ = b + σ₀·βᵗ
//	w ← w − αₜ·N·g, with αₜ = α₁·t^−(1/2+γ)
//
// The paper gives no values, so a zero here means zero unless a default is named.
type PowerHPPaper struct {
	Power       float64  // N before the first step
	PowerGain   float64  // Δ: what N gains over the whole run
	Shares      Schedule // φₜ up to a factor, which Solver finds so that they sum to 1; equal by default
	Radius      float64  // σ₀
	RadiusDecay float64  // β, in [0, 1)
	MinRadius   float64  // b
	Rate        float64  // α₁; the default is 1
	Gamma       float64  // γ, in [0, 1/2); the theory needs it above 0
	Rates       Schedule // any other αₜ, in place of Rate and Gamma
	Probes      int      // K; the default is 1
}

// Solver returns a [PowerHP] that takes the paper's raw step with these
// schedules over the given number of steps.
func (p PowerHPPaper) Solver(loss *gorgonia.Node, steps int) (*PowerHP, error) {
	power, err := p.power(steps)
	if err = cmp.Or(p.check(steps), err); err != nil {
		return nil, fmt.Errorf("solvers: PowerHPPaper: %w", err)
	}
	alpha := p.Rates
	if alpha == nil {
		alpha = PowerLaw(cmp.Or(p.Rate, 1), 0.5+p.Gamma)
	}
	return &PowerHP{
		Loss: loss, Steps: steps, RawStep: true, Power: power, Probes: p.Probes,
		Rate: func(step, _ int) float64 { return alpha(step, steps) * power(step, steps) },
		Radius: func(step, _ int) float64 {
			return p.MinRadius + p.Radius*math.Pow(p.RadiusDecay, float64(step+1))
		},
	}, nil
}

func (p PowerHPPaper) check(steps int) error {
	switch {
	case steps <= 0:
		return check.BadSetting("steps", float64(steps), "at least 1")
	case p.Power == 0 && p.PowerGain == 0:
		return check.BadSetting("Power", 0, "above 0 unless PowerGain is, since the step is α·N·g")
	case p.Rates != nil && (p.Rate != 0 || p.Gamma != 0):
		return errors.New("the field Rates replaces Rate and Gamma; leave those at 0")
	case p.Probes < 0:
		return check.BadSetting("Probes", float64(p.Probes), "at least 0")
	case p.Gamma < 0 || p.Gamma >= 0.5:
		return check.BadSetting("Gamma", p.Gamma, "at least 0 and below 1/2")
	}
	return cmp.Or(check.NonNegative("Power", p.Power), check.NonNegative("PowerGain", p.PowerGain), check.NonNegative("Radius", p.Radius),
		check.Fraction("RadiusDecay", p.RadiusDecay), check.NonNegative("MinRadius", p.MinRadius), check.NonNegative("Rate", p.Rate), check.NonNegative("Gamma", p.Gamma))
}

// power is the schedule of N. Summing the shares ahead keeps it a function of the step alone.
func (p PowerHPPaper) power(steps int) (Schedule, error) {
	if p.Shares == nil || steps <= 0 {
		return func(step, _ int) float64 { return p.Power + p.PowerGain*schedule.Progress(step+1, steps) }, nil
	}
	sums := make([]float64, steps)
	var total float64
	for step := range sums {
		share, err := p.Shares.at("Shares", step, steps, 0)
		if err != nil {
			return nil, err
		}
		total += share
		sums[step] = total
	}
	if total == 0 || !check.Finite(total) {
		return nil, check.BadSetting("the sum of Shares", total, "finite and above 0")
	}
	return func(step, _ int) float64 { return p.Power + p.PowerGain*sums[min(step, steps-1)]/total }, nil
}
