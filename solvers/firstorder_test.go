package solvers_test

import (
	"math"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/solvers"
)

// given is a weight and a gradient outside any graph. Its slice makes it incomparable.
type given struct {
	value, grad gorgonia.Value
	_           []int
}

func (g given) Value() gorgonia.Value         { return g.value }
func (g given) Grad() (gorgonia.Value, error) { return g.grad, nil }

// Gorgonia's Momentum gives scalars plain SGD and decays the velocity; its AdamW panics on them.
func TestRulesOnAScalar(t *testing.T) {
	rate := solvers.Constant(0.1)
	for _, c := range []struct {
		solver gorgonia.Solver
		want   float64 // after two steps from 1 with gradient 2
	}{
		{&solvers.SGD{}, 0.96},
		{&solvers.SGD{Rate: rate, Momentum: 0.5, WeightDecay: 1}, 0.7 - 0.1*(0.5*3+2.7)},
		{&solvers.Adam{Rate: rate, Clip: 1e-8}, 0.9},
		{&solvers.Adam{Rate: rate, Betas: [2]float64{0, 0.5}}, 0.8},
		{&solvers.AdamW{Rate: rate, WeightDecay: 0.5}, (0.95-0.1)*0.95 - 0.1},
		{&solvers.AdamW{Rate: rate, Steps: 2, WeightDecaySchedule: solvers.Constant(0.5).Until(0.5)}, 0.95 - 0.1 - 0.1},
		{&solvers.SGD{Rate: rate, Steps: 2, WeightDecaySchedule: solvers.Linear(0, 2)}, 0.8 - 0.1*2.8},
		{&solvers.AdamW{}, (1-1e-5-1e-3)*(1-1e-5) - 1e-3},
	} {
		w := gorgonia.NewF64(1)
		for range 2 {
			succeed(t, c.solver.Step([]gorgonia.ValueGrad{given{value: w, grad: gorgonia.NewF64(2)}}))
		}
		near(t, []float64{float64(*w)}, []float64{c.want}, 1e-8)
	}
}

func TestRelativeClip(t *testing.T) {
	w, s := gorgonia.NewF64(0), &solvers.SGD{Rate: solvers.Constant(1), RelativeClip: 0.5}
	var got []float64
	for _, g := range []float64{0, 2, 8, 4, 4, 4, 4, 4, 4, 4, 4, 1000, 1} {
		*w = 0
		succeed(t, s.Step([]gorgonia.ValueGrad{given{value: w, grad: gorgonia.NewF64(-g)}}))
		got = append(got, float64(*w))
	}
	near(t, got, []float64{0, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1}, 1e-12)
}

// Without noise or a step uphill, each of these is SGD.
func TestRelativeClipAndDecayReachOtherSolvers(t *testing.T) {
	decay := solvers.Constant(0.5).Until(0.5)
	run := func(build func(loss *gorgonia.Node) gorgonia.Solver) []float64 {
		r := regression[float64](t, onMachine)
		return r.train(build(r.cost), 20).values()
	}
	sgd := func(*gorgonia.Node) gorgonia.Solver {
		return &solvers.SGD{Steps: 20, RelativeClip: 0.3, WeightDecaySchedule: decay}
	}
	near(t, run(func(loss *gorgonia.Node) gorgonia.Solver {
		return &solvers.SAM{Loss: loss, Radius: solvers.Constant(0), Base: sgd(nil)}
	}), run(sgd), 1e-12)
	near(t, run(func(loss *gorgonia.Node) gorgonia.Solver {
		return &solvers.SLGH{Loss: loss, Radius: 1e-30, Steps: 20, RelativeClip: 0.3, WeightDecaySchedule: decay}
	}), run(sgd), 1e-12)
}

func TestPaperFormTakesAnyRates(t *testing.T) {
	s, err := solvers.PowerHPPaper{Power: 1, PowerGain: 4, Rates: solvers.Linear(4, 0), Probes: 3}.Solver(nil, 4)
	succeed(t, err)
	near(t, []float64{s.Rate(0, 4), s.Rate(1, 4), float64(s.Probes)}, []float64{4 * 2, 3 * 3, 3}, 1e-15)
}

func TestTransposedTensors(t *testing.T) {
	matrix := func(transposed bool) *tensor.Dense {
		m := tensor.New(tensor.WithShape(2, 2), tensor.WithBacking([]float64{1, 2, 3, 4}))
		if transposed {
			succeed(t, m.T())
		}
		return m
	}
	w := matrix(false)
	succeed(t, (&solvers.SGD{Rate: solvers.Constant(1)}).Step([]gorgonia.ValueGrad{given{value: w, grad: matrix(true)}}))
	sameBits(t, w.Float64s(), []float64{0, -1, 1, 0})
	failWith(t, new(solvers.SGD).Step([]gorgonia.ValueGrad{given{value: matrix(true), grad: w}}), "contiguous")
	failWith(t, new(solvers.SGD).Step([]gorgonia.ValueGrad{given{value: w, grad: gorgonia.NewF64(1)}}), "its gradient has 1")
}

func TestSAMOverStockSolver(t *testing.T) {
	ours, theirs := regression[float64](t, unaided), regression[float64](t, onDualTape)
	s := &solvers.SAM{Loss: theirs.cost, Base: gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(0.01))}
	near(t, theirs.train(s, 10).values(), ours.train(&solvers.SAM{Loss: ours.cost}, 10).values(), 1e-12)
	_, err := s.MarshalBinary()
	failWith(t, err, "no checkpoints")
}

func TestWrongSettingsNameTheirField(t *testing.T) {
	r := regression[float32](t, onMachine)
	r.load(0)
	bad := solvers.Constant(-1)
	for want, s := range map[string]gorgonia.Solver{
		"Momentum is 1":                       &solvers.SGD{Momentum: 1},
		"RelativeClip is -1":                  &solvers.Adam{RelativeClip: -1},
		"keep one":                            &solvers.AdamW{WeightDecay: 1, WeightDecaySchedule: bad},
		"WeightDecaySchedule needs a horizon": &solvers.SGD{WeightDecaySchedule: solvers.Constant(1).Until(0.5)},
		"give both, as in {0.95, 0.999}":      &solvers.Adam{Betas: [2]float64{0.95}},
		"give both, as in {0.95, 0.99}":       &solvers.Lion{Betas: [2]float64{0.95}},
		"Base holds the rate":                 &solvers.PowerHP{Loss: r.cost, Steps: 5, Base: &solvers.SGD{}, Rate: bad},
		"in Groups[1]: Rate is -1":            &solvers.SGD{Groups: []solvers.Group{{}, {Rate: bad}}},
		`"w" is in two groups`:                &solvers.Adam{Groups: []solvers.Group{{Weights: r.weights}, {Weights: r.weights}}},
		`in Exclude: "x" is not among`:        &solvers.Muon{Exclude: gorgonia.Nodes{r.x}},
		"a weight is nil":                     &solvers.Lion{Groups: []solvers.Group{{Weights: gorgonia.Nodes{nil}}}},
		"Nesterov":                            &solvers.SGD{Nesterov: true},
		"WeightDecay is -1":                   &solvers.SGD{WeightDecay: -1},
		"Clip is NaN":                         &solvers.SGD{Clip: math.NaN()},
		"Rate needs a horizon":                &solvers.SGD{Rate: solvers.Cosine(1, 0)},
		"both ends above 0":                   &solvers.SGD{Rate: solvers.Geometric(1, 0), Steps: 5},
		"Rate is NaN":                         &solvers.SGD{Rate: solvers.Schedule(nil).WarmUp(3)},
		"Betas[1] is 1":                       &solvers.Adam{Betas: [2]float64{0.9, 1}},
		"Epsilon is 1e-60":                    &solvers.AdamW{Epsilon: 1e-60},
		"Radius is -1":                        &solvers.SAM{Loss: r.cost, Radius: bad},
		"Base: solvers: Adam":                 &solvers.SAM{Loss: r.cost, Base: &solvers.Adam{Rate: bad}},
		"Loss of its own":                     &solvers.SAM{Loss: r.cost, Base: &solvers.SLGH{}},
		"Threads is -1":                       &solvers.SAM{Loss: r.cost, Threads: -1},
		"Decay is 2":                          &solvers.SLGH{Loss: r.cost, Decay: 2},
		"RadiusRate is -1":                    &solvers.SLGH{Loss: r.cost, Decay: 1, RadiusRate: -1},
		"Probes is -1":                        &solvers.PowerHP{Loss: r.cost, Steps: 5, Probes: -1},
		"Power is -1":                         &solvers.PowerHP{Loss: r.cost, Steps: 5, Power: bad},
		"no default Rate":                     &solvers.PowerHP{Loss: r.cost, Steps: 5, RawStep: true},
	} {
		failWith(t, r.step(s), want)
	}
	for want, paper := range map[string]solvers.PowerHPPaper{
		"Power is 0":       {},
		"Rates replaces":   {Power: 1, Rate: 1, Rates: solvers.Constant(1)},
		"Gamma is 0.5":     {Power: 1, Gamma: 0.5},
		"RadiusDecay is 1": {Power: 1, RadiusDecay: 1},
		"Shares is 0":      {Power: 1, Shares: solvers.Constant(0)},
	} {
		_, err := paper.Solver(r.cost, 5)
		failWith(t, err, want)
	}
}

func TestSchedules(t *testing.T) {
	for _, c := range []struct {
		schedule solvers.Schedule
		want     []float64 // at steps 0 to 5 of a horizon of 4
	}{
		{solvers.Constant(2), []float64{2, 2, 2, 2, 2, 2}},
		{solvers.Linear(1, 3), []float64{1, 1.5, 2, 2.5, 3, 3}},
		{solvers.Linear(1, 3).Over(2), []float64{1, 2, 3, 3, 3, 3}},
		{solvers.Geometric(16, 1), []float64{16, 8, 4, 2, 1, 1}},
		{solvers.Cosine(2, 0), []float64{2, 1 + math.Sqrt2/2, 1, 1 - math.Sqrt2/2, 0, 0}},
		{solvers.PowerLaw(60, 1), []float64{60, 30, 20, 15, 12, 10}},
		{solvers.Linear(1, 3).Until(0.75), []float64{1, 1.5, 2, 0, 0, 0}},
		{solvers.Constant(3).WarmUp(3), []float64{1, 2, 3, 3, 3, 3}},
		{solvers.Constant(1).CoolDown(0.5, 0.01), []float64{1, 1, 1, 0.1, 0.01, 0.01}},
	} {
		got := make([]float64, len(c.want))
		for step := range got {
			got[step] = c.schedule(step, 4)
		}
		near(t, got, c.want, 1e-14)
	}
}
