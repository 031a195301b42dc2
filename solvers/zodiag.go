package solvers

import (
	"math"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/evaluate"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/search"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gorgonia.org/gorgonia"
)

// ZoDiag is a zeroth-order method that needs no rate and no horizon. It learns a
// scale for each weight from second differences, which makes it fast on badly
// scaled functions, and adapts its radius, its gain and its momentum. Multiplying
// the loss by a constant changes nothing. When the loss falls by far less than the
// slopes promise, as under batch noise, the radius and the steps shrink as 1/√t.
//
// A step costs seven forward passes: the weights, and both ways along three
// directions. Memory is O(d).
type ZoDiag struct {
	// Loss is the cost, or the node of per-sample losses, whose mean is then used.
	Loss *gorgonia.Node
	// FirstRadius is the distance of the first probes in each weight. The default is half
	// the root mean square of the starting weights. A narrow box lowers it. If the starting
	// values differ by orders of magnitude, a first step moves each alone to find its size.
	FirstRadius float64
	// Lower and Upper bound the weights, as [ZerothOrder] describes. The default is no bound.
	Lower, Upper []float64
	// FillReads has each step fill the graph's Reads with their values at the weights.
	FillReads bool
	// Seed fixes the directions, Dropout masks and random nodes.
	Seed uint64
	// Threads limits the cores that evaluate Loss. The default is all.
	Threads int

	lossSolver[*ZoDiag]
}

// Step evaluates Loss on the inputs bound now and updates the weights.
func (z *ZoDiag) Step(model []gorgonia.ValueGrad) error { return z.step(z, model) }

func (*ZoDiag) name() string { return "ZoDiag" }

func (*ZoDiag) hostOnly() {}

func (*ZoDiag) newStates() (single, double core.State[*ZoDiag]) {
	return onGraph(new(zodiagRule[float32])), onGraph(new(zodiagRule[float64]))
}

func (z *ZoDiag) searchSettings() searchSettings {
	return searchSettings{evaluate.Settings{Loss: z.Loss, Seed: z.Seed, Threads: z.Threads, Reads: z.FillReads}, z.Lower, z.Upper}
}

func (z *ZoDiag) job() search.Job { return jobOf(z, new(zodiagRule[float64])) }

const (
	pairs = 3 // ZoDiag's directions in a step
	tiny  = 1e-300
	// maxLogScale keeps each weight's scale within e^±10 of its size.
	maxLogScale = 10
)

// zodiagRule is ZoDiag's work on vectors; its control decides the numbers.
type zodiagRule[T vector.Float] struct {
	settings *ZoDiag
	control  zodiagControl
	logScale vector.Vector[T]
	sizes    sizes[T]
	path     vector.Vector[T] // a running sum of the descent directions
	velocity vector.Vector[T]

	w       *flat.Weights[T]
	box     search.Box[T]
	next    zodiagControl
	reading reading
	u       [pairs]vector.Vector[T] // of length √d
	scale   vector.Vector[T]
	descent vector.Vector[T] // over reading.slope
}

func (r *zodiagRule[T]) Plan(z *ZoDiag, w *flat.Weights[T], seed uint64) (probes int, centre bool, err error) {
	r.settings = z
	if err := check.NonNegative("FirstRadius", z.FirstRadius); err != nil {
		return 0, false, err
	}
	r.w, r.box = w, search.Box[T]{Lower: z.Lower, Upper: z.Upper}
	for _, v := range []*vector.Vector[T]{&r.logScale, &r.path, &r.velocity, &r.scale, &r.descent, &r.u[0], &r.u[1], &r.u[2]} {
		*v = w.Vector(*v)
	}
	if r.control.radius == 0 {
		r.start()
	}
	r.scale.Exp(r.logScale)
	if r.sizes.survey > 0 {
		return w.Dim, true, nil
	}
	for k, u := range r.u {
		u.Normal(random.Derive(seed, uint64(k)), 0)
		if sumSquares := u.SumSquares(); sumSquares > 0 {
			u.Scale(T(math.Sqrt(float64(w.Dim)/sumSquares)), u)
		}
	}
	return 2 * pairs, true, nil
}

func (r *zodiagRule[T]) Probe(dst vector.Vector[T], k int) {
	if r.sizes.survey > 0 {
		r.probeAlone(dst, k)
		return
	}
	dst.Multiply(r.scale, r.u[k%pairs])
	r.w.Displace(dst, r.control.radius*float64(1-2*(k/pairs)), dst)
}

func (r *zodiagRule[T]) Propose(dst vector.Vector[T], centre float64, y []float64) error {
	if r.sizes.survey > 0 {
		r.sizes.changes = r.sizes.changes[:0]
		for _, value := range y {
			r.sizes.changes = append(r.sizes.changes, math.Abs(value-centre))
		}
		r.w.Gather(dst)
		return nil
	}
	r.next = r.control
	epsilon := 0x1p-23
	if check.IsDouble[T]() {
		epsilon = 0x1p-52
	}
	r.reading = r.next.read(centre, y, r.w.Dim, epsilon)
	m := &r.reading
	if m.flat {
		r.w.Gather(dst)
		return nil
	}
	if !check.Finite(m.slope + m.curve) {
		return check.ErrUpdateNotFinite
	}
	r.descent.Mix(T(m.descent[0]), r.u[0], T(m.descent[1]), r.u[1])
	r.descent.AddScaled(r.descent, T(m.descent[2]), r.u[2])
	// The step also joins the velocity, which is then added.
	drag := 1 / (sweep(r.w.Dim) * r.control.inertia)
	dst.Multiply(r.scale, r.descent)
	dst.Mix(T(m.length*(1+(r.control.inertia-1)*drag)), dst, T(drag), r.velocity)
	r.w.Displace(dst, 1, dst)
	return nil
}

func (r *zodiagRule[T]) Accept() {
	if r.sizes.survey > 0 {
		r.endSurvey()
		return
	}
	p, m, dim := &r.control, &r.reading, r.w.Dim
	if *p = r.next; m.flat {
		p.widen()
		return
	}
	rate := pathRate(dim)
	r.path.Mix(T(1-rate), r.path, T(math.Sqrt(rate*(2-rate)/pairs)), r.descent)
	if p.inertia > 1 {
		keep := 1 - 1/(sweep(dim)*p.inertia)
		r.descent.Multiply(r.scale, r.descent)
		r.velocity.Mix(T(keep), r.velocity, T(keep*(p.inertia-1)*m.length), r.descent)
	}
	if p.steerInertia(m, dim); p.inertia == 1 {
		r.velocity.Zero()
	}
	// Shrink the weights whose u² goes with high curvature. The excesses sum to zero.
	keep, e0, e1, e2 := T(1-0.03*adaptRate(dim)), T(m.excess[0]), T(m.excess[1]), T(m.excess[2])
	logScale := r.logScale.Host()
	u0, u1, u2 := r.u[0].Host()[:len(logScale)], r.u[1].Host()[:len(logScale)], r.u[2].Host()[:len(logScale)]
	for i, s := range logScale {
		// A scale fades towards the range from the stated size to the largest, as either may be the true one.
		size := r.sizes.at(i)
		var home T
		if size < 0 {
			home = min(max(s, size), 0)
		}
		if s = keep*(s-home) - (e0*u0[i]*u0[i] + e1*u1[i]*u1[i] + e2*u2[i]*u2[i]) + home; s > maxLogScale {
			s = maxLogScale
		} else if s < size-maxLogScale {
			s = size - maxLogScale
		}
		logScale[i] = s
	}
	r.yield()
	p.steerStep(m, r.path.SumSquares(), dim)
}

// yield shortens the probes of the weights that reach a wall of the box. A clamped
// pair shows a slope into the wall at any radius, and hides the true one.
func (r *zodiagRule[T]) yield() {
	if len(r.box.Lower)+len(r.box.Upper) == 0 {
		return
	}
	shrink := T(adaptRate(r.w.Dim) / 2)
	for _, p := range r.w.Parts {
		for j, x := range p.Data.Host() {
			i := p.Offset + j
			low, high := r.box.At(i)
			logScale, reach := r.logScale.Host()[i], r.control.radius*float64(r.scale.Host()[i])
			if room := r.room(i); reach > room {
				logScale = T(math.Log(room / r.control.radius))
			}
			if min(float64(x)-low, high-float64(x)) <= reach {
				logScale -= shrink
			}
			r.logScale.Host()[i] = max(logScale, r.sizes.at(i)-maxLogScale)
		}
	}
}

func (r *zodiagRule[T]) Rescale(factor float64) {
	r.control.radius, r.control.inertia = max(r.control.floor, factor*r.control.radius), 1
	r.velocity.Zero()
}

func (r *zodiagRule[T]) Fields(c *checkpoint.Codec) {
	r.control.Fields(c)
	checkpoint.Flat(c, &r.logScale)
	checkpoint.Flat(c, &r.path)
	checkpoint.Flat(c, &r.velocity)
	r.sizes.fields(c)
}
