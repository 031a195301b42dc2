package solvers

import (
	"math"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/core"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"github.com/basinopt/basin/solvers/internal/zeroth"
	"github.com/basinopt/basin/solvers/internal/zodiag"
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
	return zeroth.OnGraph(new(zodiagRule[float32])), zeroth.OnGraph(new(zodiagRule[float64]))
}

func (z *ZoDiag) job() zeroth.Job { return zeroth.NewJob(z.name(), z, new(zodiagRule[float64])) }

// zodiagRule is ZoDiag's work on vectors; its control decides the numbers.
type zodiagRule[T vector.Float] struct {
	control  zodiag.Control
	logScale vector.Vector[T]
	sizes    zodiag.Sizes[T]
	path     vector.Vector[T] // a running sum of the descent directions
	velocity vector.Vector[T]

	w       *flat.Weights[T]
	next    zodiag.Control
	reading zodiag.Reading
	u       [zodiag.Pairs]vector.Vector[T] // of length √d
	scale   vector.Vector[T]
	descent vector.Vector[T] // over reading.Slope
}

func (*zodiagRule[T]) Options(z *ZoDiag) zeroth.Options {
	return zeroth.Options{Loss: z.Loss, Seed: z.Seed, Threads: z.Threads, FillReads: z.FillReads, Lower: z.Lower, Upper: z.Upper}
}

func (r *zodiagRule[T]) Plan(z *ZoDiag, w *flat.Weights[T], seed uint64) (probes int, centre bool, err error) {
	if err := check.NonNegative("FirstRadius", z.FirstRadius); err != nil {
		return 0, false, err
	}
	r.w, r.sizes.Weights, r.sizes.FirstRadius, r.sizes.Box = w, w, z.FirstRadius, zeroth.Box[T]{Lower: z.Lower, Upper: z.Upper}
	if r.scale.Len() == 0 {
		for _, v := range []*vector.Vector[T]{&r.logScale, &r.path, &r.velocity, &r.scale, &r.descent, &r.u[0], &r.u[1], &r.u[2]} {
			*v = w.Vector(*v)
		}
	}
	if r.control.Radius == 0 {
		r.control = zodiag.NewControl(r.sizes.Start(r.logScale.Host()))
	}
	r.scale.Exp(r.logScale)
	if r.sizes.Surveying() {
		return w.Dim, true, nil
	}
	for k, u := range r.u {
		u.Normal(random.Derive(seed, uint64(k)), 0)
		if sumSquares := u.SumSquares(); sumSquares > 0 {
			u.Scale(T(math.Sqrt(float64(w.Dim)/sumSquares)), u)
		}
	}
	return 2 * zodiag.Pairs, true, nil
}

func (r *zodiagRule[T]) Probe(dst vector.Vector[T], k int) {
	if r.sizes.Surveying() {
		r.sizes.ProbeAlone(dst, k, r.control.Radius*float64(r.scale.Host()[k]))
		return
	}
	dst.Multiply(r.scale, r.u[k%zodiag.Pairs])
	r.w.Displace(dst, r.control.Radius*float64(1-2*(k/zodiag.Pairs)), dst)
}

func (r *zodiagRule[T]) Propose(dst vector.Vector[T], centre float64, y []float64, _ zeroth.Samples) error {
	if r.sizes.Surveying() {
		r.sizes.Changes = r.sizes.Changes[:0]
		for _, value := range y {
			r.sizes.Changes = append(r.sizes.Changes, math.Abs(value-centre))
		}
		r.w.Gather(dst)
		return check.Proposal(dst)
	}
	r.next = r.control
	epsilon := 0x1p-23
	if check.IsDouble[T]() {
		epsilon = 0x1p-52
	}
	r.reading = r.next.Read(centre, y, r.w.Dim, epsilon)
	m := &r.reading
	if m.Flat {
		r.w.Gather(dst)
		return check.Proposal(dst)
	}
	if !check.Finite(m.Slope + m.Curve) {
		return check.ErrUpdateNotFinite
	}
	r.descent.Mix(T(m.Descent[0]), r.u[0], T(m.Descent[1]), r.u[1])
	r.descent.AddScaled(r.descent, T(m.Descent[2]), r.u[2])
	// The step also joins the velocity, which is then added.
	drag := 1 / (zodiag.Sweep(r.w.Dim) * r.control.Inertia)
	dst.Multiply(r.scale, r.descent)
	dst.Mix(T(m.Length*(1+(r.control.Inertia-1)*drag)), dst, T(drag), r.velocity)
	r.w.Displace(dst, 1, dst)
	return check.Proposal(dst)
}

func (r *zodiagRule[T]) Accept() {
	if r.sizes.Surveying() {
		r.control = zodiag.NewControl(r.sizes.EndSurvey(r.logScale.Host()))
		return
	}
	p, m, dim := &r.control, &r.reading, r.w.Dim
	if *p = r.next; m.Flat {
		p.Widen()
		return
	}
	rate := zodiag.PathRate(dim)
	r.path.Mix(T(1-rate), r.path, T(math.Sqrt(rate*(2-rate)/zodiag.Pairs)), r.descent)
	if p.Inertia > 1 {
		keep := 1 - 1/(zodiag.Sweep(dim)*p.Inertia)
		r.descent.Multiply(r.scale, r.descent)
		r.velocity.Mix(T(keep), r.velocity, T(keep*(p.Inertia-1)*m.Length), r.descent)
	}
	if p.SteerInertia(m, dim); p.Inertia == 1 {
		r.velocity.Zero()
	}
	// Shrink the weights whose u² goes with high curvature. The excesses sum to zero.
	keep, e0, e1, e2 := T(1-0.03*zodiag.AdaptRate(dim)), T(m.Excess[0]), T(m.Excess[1]), T(m.Excess[2])
	logScale := r.logScale.Host()
	u0, u1, u2 := r.u[0].Host()[:len(logScale)], r.u[1].Host()[:len(logScale)], r.u[2].Host()[:len(logScale)]
	for i, s := range logScale {
		// A scale fades towards the range from the stated size to the largest, as either may be the true one.
		size := r.sizes.At(i)
		var home T
		if size < 0 {
			home = min(max(s, size), 0)
		}
		if s = keep*(s-home) - (e0*u0[i]*u0[i] + e1*u1[i]*u1[i] + e2*u2[i]*u2[i]) + home; s > zodiag.MaxLogScale {
			s = zodiag.MaxLogScale
		} else if s < size-zodiag.MaxLogScale {
			s = size - zodiag.MaxLogScale
		}
		logScale[i] = s
	}
	r.keepOffWalls()
	p.SteerStep(m, r.path.SumSquares(), dim)
}

// keepOffWalls shortens the probes of the weights that reach a wall of the box. A clamped
// pair shows a slope into the wall at any radius, and hides the true one.
func (r *zodiagRule[T]) keepOffWalls() {
	if len(r.sizes.Box.Lower)+len(r.sizes.Box.Upper) == 0 {
		return
	}
	shrink := T(zodiag.AdaptRate(r.w.Dim) / 2)
	for _, p := range r.w.Parts {
		for j, x := range p.Data.Host() {
			i := p.Offset + j
			low, high := r.sizes.Box.At(i)
			logScale, reach := r.logScale.Host()[i], r.control.Radius*float64(r.scale.Host()[i])
			if room := r.sizes.Room(i); reach > room {
				logScale = T(math.Log(room / r.control.Radius))
			}
			if min(float64(x)-low, high-float64(x)) <= reach {
				logScale -= shrink
			}
			r.logScale.Host()[i] = max(logScale, r.sizes.At(i)-zodiag.MaxLogScale)
		}
	}
}

func (r *zodiagRule[T]) Rescale(factor float64) {
	r.control.Rescale(factor)
	r.velocity.Zero()
}

func (r *zodiagRule[T]) Fields(c *checkpoint.Codec) {
	r.control.Fields(c)
	checkpoint.Flat(c, &r.logScale)
	checkpoint.Flat(c, &r.path)
	checkpoint.Flat(c, &r.velocity)
	r.sizes.Fields(c)
}
