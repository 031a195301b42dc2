package zeroth

import (
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/flat"
)

// A simulator's score has local minima that narrow probes never leave, but wide ones would ruin weights that are good
// already. So where the loss calls a Go function, the first step sends scouts as far as the weights are large. If enough of
// them beat the start, it has little to keep, and the defaults become wide.
const (
	// Up to three beat a random network's cross-entropy, which a wide search then ruins.
	scouts, enoughScouts = 16, 6
	// wideRate multiplies the default rate.
	wideRate = 30
	// narrowing is the last share of a run, in which the radius comes down from the weights' scale to its usual size.
	// Otherwise the run would end at a minimum of the smoothed loss.
	narrowing = 0.25
)

// A widener is a Rule with a [Descent].
type widener interface {
	onDefaults() bool
	setWide(bool)
}

func (s *Descent[T]) onDefaults() bool  { return s.defaults }
func (s *Descent[T]) setWide(wide bool) { s.wide = wide }

// scout reports whether the search should be wide.
func (d *driver[T]) scout(w *flat.Weights[T], f oracle, seed uint64) (bool, error) {
	d.w, d.buffer, d.scouting = w, w.Vector(d.buffer), new(random.Named(seed, "scouts"))
	defer func() { d.scouting = nil }()
	if err := d.evaluate(f, &d.probes, centrePoint, 1+scouts); err != nil {
		return false, err
	}
	better := 0
	for _, y := range d.probes.means[1:] {
		if y < d.probes.means[0] {
			better++
		}
	}
	return better >= enoughScouts, nil
}
