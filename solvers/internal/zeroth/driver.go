// Package zeroth runs a zeroth-order rule inside a box and around the regions where its function is not finite.
package zeroth

import (
	"errors"
	"slices"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/check"
	"github.com/basinopt/basin/solvers/internal/checkpoint"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
)

// A Rule is the arithmetic of a zeroth-order method with the settings S. A step goes as follows,
// and nothing saved changes before its last part:
//
//  1. Plan checks the settings and draws the directions.
//  2. The loss is evaluated at each Probe, and at the weights if Plan asked for that.
//  3. Propose turns those values into the next iterate.
//  4. The weights move there, and Accept is called.
//
// Every point is first clamped to the box. A value that is not finite is replaced by one above
// all the others, or else the step falls back on a known point and calls Rescale.
type Rule[S any, T vector.Float] interface {
	Options(settings S) Options
	// Plan returns the number of probes around w, and whether the value at w itself is needed too.
	Plan(settings S, w *flat.Weights[T], seed uint64) (probes int, centre bool, err error)
	planned[T]
}

// Options are the fields that all zeroth-order solvers have.
type Options struct {
	Loss         *gorgonia.Node
	Seed         uint64
	Threads      int
	FillReads    bool
	Lower, Upper []float64
}

type planned[T vector.Float] interface {
	Probe(dst vector.Vector[T], k int)
	// Propose sets dst to the next iterate, and fails if that is not finite. All the values it is given are finite,
	// and it may overwrite them. Those at the probes are the means of the rows of samples.
	Propose(dst vector.Vector[T], centre float64, probes []float64, samples Samples) error
	Accept()
	// Rescale multiplies the radius and the step, and drops any momentum.
	Rescale(factor float64)
	Fields(c *checkpoint.Codec)
}

// An oracle evaluates a step's points: a graph for Step, a function for AsMethod.
type oracle interface {
	// evaluate fills y for as many points as it has means, from first on. The values may not be finite.
	evaluate(y *values, first int) error
	// commit is the last thing in a step that may fail.
	commit() error
}

// A step's points are numbered: the probes from 1, and these.
const (
	centrePoint     = -iota // the iterate
	lastFinitePoint         // a recent point known to have a finite value
	proposedPoint           // the next iterate
)

const (
	// lastFiniteLimit is the most weights for which a driver keeps a point with a finite value.
	lastFiniteLimit = 1 << 20
	// lastFiniteEvery is the steps between its renewals, away from any NaN.
	lastFiniteEvery = 16
	// trialSteps is how long after a NaN each move is tried before it is made.
	trialSteps = 100
	// maxLost is how many ever wider steps look for a first finite value.
	maxLost = 60
)

// A driver runs a rule inside a box and around the regions where the value is not
// finite. The comment of solvers.ZerothOrder states what it promises.
type driver[T vector.Float] struct {
	rule       planned[T]
	lastFinite vector.Vector[T]
	trials     int // steps left in which moves are tried first

	// batchless says that the function never changes, so a NaN cannot be a batch's fault.
	batchless bool
	lost      int // consecutive steps with no finite value

	w      *flat.Weights[T]
	box    Box[T]
	buffer vector.Vector[T] // a probe while step evaluates, and then the proposal
	loss   float64          // to report

	scouting *uint64 // the seed of the scouts, while they stand in for the rule's probes

	// The values of this step: at the probes, at the iterate if it was evaluated, and at the last point of finiteAt.
	probes, centre, single values
}

// place sets dst to a point of this step.
func (d *driver[T]) place(dst vector.Vector[T], point int) {
	switch point {
	case centrePoint:
		d.w.Gather(dst)
	case lastFinitePoint:
		dst.Copy(d.lastFinite)
	case proposedPoint:
		dst.Copy(d.buffer)
	default:
		if d.scouting != nil {
			d.w.Perturb(dst, d.w.Scale, random.Derive(*d.scouting, uint64(point)))
		} else {
			d.rule.Probe(dst, point-1)
		}
	}
	d.box.clamp(dst)
}

// step moves w once. It evaluates the rule's probes, and the iterate too if centre is set.
func (d *driver[T]) step(w *flat.Weights[T], f oracle, probes int, centre bool) error {
	d.w, d.buffer = w, w.Vector(d.buffer)
	first := 1
	if centre {
		first = centrePoint
	}
	if err := d.evaluate(f, &d.probes, first, 1+probes-first); err != nil {
		return err
	}
	bad := slices.IndexFunc(d.probes.means, func(y float64) bool { return !check.Finite(y) })
	if d.centre.resize(1-first, d.probes.width); centre {
		d.probes.moveFirst(&d.centre)
	}
	if bad >= 0 {
		return d.avoid(f, first+bad)
	}
	if d.loss = flat.Mean(d.probes.means); centre {
		d.loss = d.centre.means[0]
	}
	return d.advance(f, first, max(0, d.trials-1), 1)
}

// evaluate fills y with the values at count points, from first on.
func (*driver[T]) evaluate(f oracle, y *values, first, count int) error {
	y.resize(count, 0)
	return f.evaluate(y, first)
}

// advance makes the rule's move. safe is a point whose value was finite, and
// shrink rescales the rule afterwards.
func (d *driver[T]) advance(f oracle, safe, trials int, shrink float64) error {
	var centre float64
	if len(d.centre.means) > 0 {
		centre = d.centre.means[0]
	}
	err := d.rule.Propose(d.buffer, centre, d.probes.means, Samples{d.probes.width, d.probes.samples, d.centre.samples})
	if d.batchless && errors.Is(err, check.ErrNotFinite) {
		return d.retreat(f, centrePoint)
	} else if err != nil {
		return err
	}
	d.box.clamp(d.buffer)
	allowed := true
	if trials > 0 {
		if allowed, err = d.finiteAt(f, proposedPoint); err != nil {
			return err
		}
	}
	var renewed vector.Vector[T]
	if d.w.Dim <= lastFiniteLimit && (trials > 0 || d.w.Steps%lastFiniteEvery == 0) {
		renewed = d.w.Vector(d.lastFinite) // which may fail on a GPU
	}
	if err := f.commit(); err != nil {
		return err
	}
	if renewed.Len() > 0 {
		d.lastFinite = renewed
		d.place(d.lastFinite, safe)
	}
	d.rule.Accept()
	if d.trials, d.lost = trials, 0; allowed {
		d.w.Scatter(d.buffer)
	} else {
		d.trials, shrink = trialSteps, 0.5
	}
	if shrink != 1 {
		d.rule.Rescale(shrink)
	}
	return nil
}

// avoid finishes a step in which the value at the point bad was not finite.
func (d *driver[T]) avoid(f oracle, bad int) error {
	if !d.batchless {
		// A value that does not come again was a failed evaluation, not a region.
		if ok, err := d.finiteAt(f, bad); err != nil {
			return err
		} else if ok {
			return check.ErrLossNotFinite
		}
	}
	if len(d.centre.means) == 0 {
		if err := d.evaluate(f, &d.centre, centrePoint, 1); err != nil {
			return err
		}
	}
	if d.loss = d.centre.means[0]; !check.Finite(d.loss) {
		return d.backtrack(f)
	}
	low, high, failed := d.loss, d.loss, 0
	for _, y := range d.probes.means {
		if check.Finite(y) {
			low, high = min(low, y), max(high, y)
		} else {
			failed++
		}
	}
	probes := len(d.probes.means)
	if failed == probes {
		return d.retreat(f, centrePoint)
	}
	// The region becomes a wall, just higher than anything seen, and as much above the iterate for each sample.
	for i, y := range d.probes.means {
		if !check.Finite(y) {
			d.probes.means[i] = high + (high - low)
			floats.AddConst(d.probes.means[i]-d.loss, append(d.probes.row(i)[:0], d.centre.samples...))
		}
	}
	if 2*failed > probes {
		return d.advance(f, centrePoint, trialSteps, 0.5)
	}
	return d.advance(f, centrePoint, trialSteps, 1)
}

// backtrack finishes a step whose iterate has no finite value. If no known point
// has one either, the fault is the batch's.
func (d *driver[T]) backtrack(f oracle) error {
	var ways []int
	if d.lastFinite.Len() > 0 {
		ways = append(ways, lastFinitePoint)
	}
	if probe := 1 + slices.IndexFunc(d.probes.means, check.Finite); probe > 0 && (d.batchless || d.w.Steps > 0) {
		ways = append(ways, probe)
	}
	for _, point := range ways {
		if ok, err := d.finiteAt(f, point); err != nil {
			return err
		} else if ok {
			d.loss = d.single.means[0]
			return d.retreat(f, point)
		}
	}
	if !d.batchless {
		return check.ErrLossNotFinite
	}
	if d.lost++; d.lost > maxLost {
		return errNoFiniteValue
	}
	d.rule.Rescale(1.5)
	return nil
}

// retreat ends a step at a point already known, and makes the next one shorter.
func (d *driver[T]) retreat(f oracle, point int) error {
	if err := f.commit(); err != nil {
		return err
	}
	d.place(d.buffer, point)
	d.w.Scatter(d.buffer)
	d.rule.Rescale(0.5)
	d.trials, d.lost = trialSteps, 0
	return nil
}

// finiteAt evaluates one point of this step, and reports whether its value is finite.
func (d *driver[T]) finiteAt(f oracle, point int) (bool, error) {
	err := d.evaluate(f, &d.single, point, 1)
	return check.Finite(d.single.means[0]), err
}

// Fields lists what a checkpoint holds.
func (d *driver[T]) Fields(c *checkpoint.Codec) {
	checkpoint.Flat(c, &d.lastFinite)
	c.Int(&d.trials)
	d.rule.Fields(c)
}
