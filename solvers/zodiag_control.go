package solvers

import (
	"math"

	"github.com/basinopt/basin/solvers/internal/checkpoint"
)

// zodiagControl holds the numbers that ZoDiag adapts. It is a value, so that a step can
// keep the next one only if it succeeds.
type zodiagControl struct {
	radius, floor, limit float64
	gain                 float64 // the share of the Newton step that is taken
	inertia              float64 // 1 is no momentum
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

func newControl(radius float64) zodiagControl {
	return zodiagControl{radius: radius, floor: floorShare * radius, limit: radius, gain: 1, inertia: 1, lastLoss: math.Inf(1), audit: audit{lastLoss: math.Inf(1)}}
}

// A reading is what one step's values say.
type reading struct {
	flat         bool
	loss         float64
	slope, curve float64 // typical sizes along a direction
	slopeSq      float64 // this step's own
	length       float64 // of the step, in units of the descent direction
	// Each direction's coefficient in the descent direction, and its u²'s in the change of log scale.
	descent, excess [pairs]float64
}

// sweep is the number of steps that see every direction about once.
func sweep(dim int) float64 { return float64(dim+pairs-1) / pairs }

func adaptRate(dim int) float64 { return pairs / float64(dim+10) }

func pathRate(dim int) float64 { return min(0.5, pairs/float64(dim)) }

// read takes a step's values, the forward probes first, into the running means.
// epsilon is their relative precision.
func (p *zodiagControl) read(centre float64, y []float64, dim int, epsilon float64) reading {
	m, d := reading{loss: centre, flat: true}, float64(dim)
	var faint float64 // a first radius that shows only rounding is too small
	if p.steps == 0 && p.limit < p.widest() {
		faint = 1000 * epsilon * math.Abs(centre)
	}
	var slopes, curves [pairs]float64
	var curveSq, curveMean, curveVar float64
	for k := range pairs {
		slopes[k] = (y[k] - y[k+pairs]) / (2 * p.radius)
		curves[k] = ((y[k] - centre) + (y[k+pairs] - centre)) / (p.radius * p.radius)
		m.flat = m.flat && max(math.Abs(y[k]-centre), math.Abs(y[k+pairs]-centre)) <= faint
		m.slopeSq += slopes[k] * slopes[k] / pairs
		curveSq += curves[k] * curves[k] / pairs
		curveMean += curves[k] / pairs
	}
	if m.flat {
		return m
	}
	for _, c := range curves {
		curveVar += (c - curveMean) * (c - curveMean) / (pairs - 1)
	}
	p.steps++
	rate := max(0.05/(1+p.audit.misses), 1/float64(p.steps))
	p.slopeSq += rate * (m.slopeSq - p.slopeSq)
	p.curveSq += rate * (curveSq - p.curveSq)
	p.curveVar += rate * (curveVar - p.curveVar)
	m.slope, m.curve = math.Sqrt(p.slopeSq)+tiny, math.Sqrt(max(p.curveSq, curveSq))+tiny

	// The Newton step, but none that goes far beyond the probes.
	m.length = p.gain * d / (d + pairs - 1) * min(p.audit.trust()*m.slope/m.curve, 2*p.radius/math.Sqrt(d))
	damping := 1 + d*p.curveVar/(2*p.curveSq+tiny)
	for k := range pairs {
		m.descent[k] = -slopes[k] / m.slope
		m.excess[k] = pairs / (4 * (pairs - 1.0)) * (curves[k] - curveMean) / m.curve / damping
	}
	return m
}

// widen answers a step that found the loss flat. Until one has seen a slope, the
// first radius may be far too small, so the limit gives way too.
func (p *zodiagControl) widen() {
	if p.steps == 0 {
		p.limit = min(2*p.limit, p.widest())
	}
	p.radius = min(p.limit, 2*p.radius)
}

func (p *zodiagControl) widest() float64 { return max(1, 1e21*p.floor) }

// steerInertia adds momentum while progress is slow, and drops it once it overshoots.
func (p *zodiagControl) steerInertia(m *reading, dim int) {
	p.loss += m.loss
	p.gap += m.slopeSq / m.curve
	window := max(5, 6*(dim+pairs-1)/pairs)
	if p.steps%window != 0 {
		return
	}
	if sweeps := float64(window) / sweep(dim); p.loss > p.lastLoss || p.gain < 0.5 {
		p.inertia = 1
	} else if p.lastGap > 0 {
		p.inertia += 0.5 * sweeps
		if 0 < p.gap && p.gap < p.lastGap {
			p.inertia = max(1, min(p.inertia, 0.7*sweeps/math.Log(p.lastGap/p.gap)))
		}
	}
	p.lastLoss, p.lastGap, p.loss, p.gap = p.loss, p.gap, 0, 0
}

// steerStep raises the gain while steps agree more than chance would have it, and
// moves the radius towards the estimated distance from the minimum.
func (p *zodiagControl) steerStep(m *reading, pathSquares float64, dim int) {
	d, rate, adapt := float64(dim), pathRate(dim), adaptRate(dim)
	p.pathNorm = (1-rate)*(1-rate)*p.pathNorm + rate*(2-rate)*(m.slopeSq/m.slope/m.slope)
	agreement := pathSquares / (d*p.pathNorm + tiny)
	p.gain = min(1, p.gain*math.Exp(adapt*min(1, agreement-1)))

	p.radius *= math.Exp(adapt * min(max(math.Log(math.Sqrt(d)*m.slope/m.curve/p.radius), -1), 1))
	if agreement > 2 && p.radius >= p.limit {
		p.limit *= math.Exp(adapt / math.Pow(1+p.audit.misses, 2)) // under noise, steps agree by chance
	}
	if p.audit.missed(m, p.steps) {
		// The limit falls as 1/√(1 + misses/3), and gives back what chance added to the first radius.
		p.limit = min(p.limit, 2*p.radius) * math.Sqrt(1-1/(3+p.audit.misses))
		p.limit *= math.Pow(min(1, p.floor/floorShare/p.limit), 0.3)
	}
	p.radius = max(p.floor, min(p.radius, p.limit))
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
func (a *audit) missed(m *reading, steps int) bool {
	a.promised += m.length * pairs * m.slopeSq / m.slope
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
func (a *audit) trust() float64 { return math.Pow(3/(3+a.misses), 1.5) }

func (p *zodiagControl) Fields(c *checkpoint.Codec) {
	c.Int(&p.steps)
	for _, x := range []*float64{
		&p.radius, &p.floor, &p.limit, &p.gain, &p.inertia, &p.slopeSq, &p.curveSq, &p.curveVar,
		&p.pathNorm, &p.loss, &p.lastLoss, &p.gap, &p.lastGap,
		&p.audit.promised, &p.audit.loss, &p.audit.lastLoss, &p.audit.misses,
	} {
		c.Float(x)
	}
}
