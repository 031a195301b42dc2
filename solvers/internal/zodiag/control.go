// Package zodiag adapts ZoDiag's radius, gain and momentum, and gives each variable its first scale.
package zodiag

import (
	"math"

	"github.com/basinopt/basin/solvers/internal/checkpoint"
)

const (
	// Pairs is the number of directions in a step.
	Pairs = 3
	tiny  = 1e-300
)

// Control holds the numbers that ZoDiag adapts. It is a value, so that a step can
// keep the next one only if it succeeds.
type Control struct {
	Radius, floor, limit float64
	gain                 float64 // the share of the Newton step that is taken
	Inertia              float64 // 1 is no momentum
	steps                int     // those that were not flat

	// Running means of the squared slope, the squared curvature and the curvature's variance.
	slopeSq, curveSq, curveVar float64
	pathNorm                   float64 // what the path's mean square would be by chance

	// Sums of the loss and of its estimated gap to the minimum, over this window of steps and the last.
	loss, lastLoss, gap, lastGap float64

	audit audit
}

// floorShare is the least radius, over the first.
const floorShare = 1e-12

// NewControl starts from the given radius.
func NewControl(radius float64) Control {
	return Control{Radius: radius, floor: floorShare * radius, limit: radius, gain: 1, Inertia: 1, lastLoss: math.Inf(1), audit: audit{lastLoss: math.Inf(1)}}
}

// A Reading is what one step's values say.
type Reading struct {
	Flat         bool
	loss         float64
	Slope, Curve float64 // typical sizes along a direction
	slopeSq      float64 // this step's own
	Length       float64 // of the step, in units of the descent direction
	// Each direction's coefficient in the descent direction, and its u²'s in the change of log scale.
	Descent, Excess [Pairs]float64
}

// Sweep is the number of steps that see every direction about once.
func Sweep(dim int) float64 { return float64(dim+Pairs-1) / Pairs }

// AdaptRate is how fast the scales, the gain and the radius change.
func AdaptRate(dim int) float64 { return Pairs / float64(dim+10) }

// PathRate is a step's share of the evolution path.
func PathRate(dim int) float64 { return min(0.5, Pairs/float64(dim)) }

// Read takes a step's values, the forward probes first, into the running means.
// epsilon is their relative precision.
func (p *Control) Read(centre float64, y []float64, dim int, epsilon float64) Reading {
	m, d := Reading{loss: centre, Flat: true}, float64(dim)
	var faint float64 // a first radius that shows only rounding is too small
	if p.steps == 0 && p.limit < p.widest() {
		faint = 1000 * epsilon * math.Abs(centre)
	}
	var slopes, curves [Pairs]float64
	var curveSq, curveMean, curveVar float64
	for k := range Pairs {
		slopes[k] = (y[k] - y[k+Pairs]) / (2 * p.Radius)
		curves[k] = ((y[k] - centre) + (y[k+Pairs] - centre)) / (p.Radius * p.Radius)
		m.Flat = m.Flat && max(math.Abs(y[k]-centre), math.Abs(y[k+Pairs]-centre)) <= faint
		m.slopeSq += slopes[k] * slopes[k] / Pairs
		curveSq += curves[k] * curves[k] / Pairs
		curveMean += curves[k] / Pairs
	}
	if m.Flat {
		return m
	}
	for _, c := range curves {
		curveVar += (c - curveMean) * (c - curveMean) / (Pairs - 1)
	}
	p.steps++
	rate := max(0.05/(1+p.audit.damping(dim)), 1/float64(p.steps))
	p.slopeSq += rate * (m.slopeSq - p.slopeSq)
	p.curveSq += rate * (curveSq - p.curveSq)
	p.curveVar += rate * (curveVar - p.curveVar)
	m.Slope, m.Curve = math.Sqrt(p.slopeSq)+tiny, math.Sqrt(max(p.curveSq, curveSq))+tiny

	// The Newton step, but none that goes far beyond the probes.
	m.Length = p.gain * d / (d + Pairs - 1) * min(p.audit.trust(dim)*m.Slope/m.Curve, 2*p.Radius/math.Sqrt(d))
	damping := 1 + d*p.curveVar/(2*p.curveSq+tiny)
	for k := range Pairs {
		m.Descent[k] = -slopes[k] / m.Slope
		m.Excess[k] = Pairs / (4 * (Pairs - 1.0)) * (curves[k] - curveMean) / m.Curve / damping
	}
	return m
}

// Widen answers a step that found the loss flat. Until one has seen a slope, the
// first radius may be far too small, so the limit gives way too.
func (p *Control) Widen() {
	if p.steps == 0 {
		p.limit = min(2*p.limit, p.widest())
	}
	p.Radius = min(p.limit, 2*p.Radius)
}

func (p *Control) widest() float64 { return max(1, 1e21*p.floor) }

// SteerInertia adds momentum while progress is slow, and drops it once it overshoots.
func (p *Control) SteerInertia(m *Reading, dim int) {
	p.loss += m.loss
	p.gap += m.slopeSq / m.Curve
	window := max(5, 6*(dim+Pairs-1)/Pairs)
	if p.steps%window != 0 {
		return
	}
	if sweeps := float64(window) / Sweep(dim); p.loss > p.lastLoss || p.gain < 0.5 {
		p.Inertia = 1
	} else if p.lastGap > 0 {
		p.Inertia += 0.5 * sweeps
		if 0 < p.gap && p.gap < p.lastGap {
			p.Inertia = max(1, min(p.Inertia, 0.7*sweeps/math.Log(p.lastGap/p.gap)))
		}
	}
	p.lastLoss, p.lastGap, p.loss, p.gap = p.loss, p.gap, 0, 0
}

// SteerStep raises the gain while steps agree more than chance would have it, and
// moves the radius towards the estimated distance from the minimum.
func (p *Control) SteerStep(m *Reading, pathSquares float64, dim int) {
	d, rate, adapt := float64(dim), PathRate(dim), AdaptRate(dim)
	p.pathNorm = (1-rate)*(1-rate)*p.pathNorm + rate*(2-rate)*(m.slopeSq/m.Slope/m.Slope)
	agreement := pathSquares / (d*p.pathNorm + tiny)
	p.gain = min(1, p.gain*math.Exp(adapt*min(1, agreement-1)))

	p.Radius *= math.Exp(adapt * min(max(math.Log(math.Sqrt(d)*m.Slope/m.Curve/p.Radius), -1), 1))
	if agreement > 2 && p.Radius >= p.limit {
		slower := 1 + p.audit.damping(dim)
		p.limit *= math.Exp(adapt / (slower * slower)) // under noise, steps agree by chance
	}
	if p.audit.missed(m, p.steps) {
		// The limit falls as 1/√(1 + misses/3), and gives back what chance added to the first radius.
		p.limit = min(p.limit, 2*p.Radius) * math.Sqrt(1-1/(3+p.audit.misses))
		p.limit *= math.Pow(min(1, p.floor/floorShare/p.limit), 0.3*fewness(dim))
	}
	p.Radius = max(p.floor, min(p.Radius, p.limit))
}

// An audit compares the decrease that the slopes promised with the one that came.
// Under batch noise the slopes are mostly the batch's own, so the minimum always
// looks far away, or each step goes to the batch's own, while little is delivered.
type audit struct {
	promised, loss, lastLoss float64 // means over this period of steps, and the last
	misses                   float64 // periods that fell short
}

const (
	auditPeriod = 100
	// auditShare is the part of the promise that must be kept.
	auditShare = 0.1
)

// missed takes in a step, and reports whether it ends a period that fell short.
func (a *audit) missed(m *Reading, steps int) bool {
	a.promised += m.Length * Pairs * m.slopeSq / m.Slope
	a.loss += m.loss / auditPeriod
	if steps%auditPeriod != 0 {
		return false
	}
	missed := a.lastLoss-a.loss < auditShare*a.promised
	if *a = (audit{lastLoss: a.loss, misses: a.misses}); missed {
		a.misses++
	}
	return missed
}

// trust is the share of Newton's step that the misses leave.
func (a *audit) trust(dim int) float64 { return math.Pow(3/(3+a.damping(dim)), 1.5) }

// damping is the misses, as far as they call for more than a narrower radius.
func (a *audit) damping(dim int) float64 { return a.misses * fewness(dim) }

// fewness is 1 in few dimensions, where steps often agree by chance and each one nearly reaches its
// batch's minimum. In a network neither happens, and a slow start would only be slowed further.
func fewness(dim int) float64 { return min(1, 30/float64(dim)) }

// Rescale multiplies the radius, and drops the momentum.
func (p *Control) Rescale(factor float64) { p.Radius, p.Inertia = max(p.floor, factor*p.Radius), 1 }

// Fields lists what a checkpoint holds.
func (p *Control) Fields(c *checkpoint.Codec) {
	c.Int(&p.steps)
	for _, x := range []*float64{
		&p.Radius, &p.floor, &p.limit, &p.gain, &p.Inertia, &p.slopeSq, &p.curveSq, &p.curveVar,
		&p.pathNorm, &p.loss, &p.lastLoss, &p.gap, &p.lastGap,
		&p.audit.promised, &p.audit.loss, &p.audit.lastLoss, &p.audit.misses,
	} {
		c.Float(x)
	}
}
