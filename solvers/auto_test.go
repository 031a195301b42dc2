package solvers_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models/layers"
	"github.com/basinopt/basin/solvers"
)

const denseBatch = 24

// A denseLayer fits x·W + b to y by squares.
type denseLayer[T graph.Float] struct {
	in, out    int
	w, b, x, y []T
	losses     *gorgonia.Node
	nodes      gorgonia.Nodes
	weights    []gorgonia.ValueGrad
	vm         gorgonia.VM
}

// newDenseLayer starts from random weights, or from a matrix whose rows share a direction.
func newDenseLayer[T graph.Float](in, out int, structured bool) *denseLayer[T] {
	d := &denseLayer[T]{in: in, out: out, w: make([]T, in*out), b: make([]T, out), x: make([]T, denseBatch*in), y: make([]T, denseBatch*out)}
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range d.w {
		if d.w[i] = T(0.1 * rng.NormFloat64()); structured {
			d.w[i] += T(0.2 * math.Sin(float64(i/out)) * math.Cos(float64(i%out)))
		}
	}
	g := gorgonia.NewGraph()
	node := func(name string, data []T, shape ...int) *gorgonia.Node {
		return gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data)), gorgonia.WithName(name))
	}
	w, b := node("w", d.w, in, out), node("b", d.b, out)
	errors := must(gorgonia.Sub(must(layers.Linear(node("x", d.x, denseBatch, in), w, b)), node("y", d.y, denseBatch, out)))
	d.losses, d.weights = must(gorgonia.Sum(must(gorgonia.Square(errors)), 1)), gorgonia.NodesToValueGrads(gorgonia.Nodes{w, b})
	d.nodes = gorgonia.Nodes{w, b}
	return d
}

// load draws a batch in which output j is unit times input j, and the first row is off by wrong.
func (d *denseLayer[T]) load(step int, unit, wrong float64) {
	rng := rand.New(rand.NewPCG(3, uint64(step)))
	for i := range d.x {
		d.x[i] = T(rng.NormFloat64())
	}
	for i := range d.y {
		if d.y[i] = T(unit) * d.x[i/d.out*d.in+i%d.out%d.in]; i < d.out {
			d.y[i] += T(wrong)
		}
	}
}

func (d *denseLayer[T]) train(t *testing.T, s solver, from, to int, unit, wrong float64) []float64 {
	t.Helper()
	if setLoss(s, d.losses); d.vm == nil {
		_, err := gorgonia.Grad(must(gorgonia.Mean(d.losses)), d.nodes...)
		succeed(t, err)
		d.vm, err = graph.NewMachine(d.losses.Graph(), graph.Threads(1))
		succeed(t, err)
	}
	for step := from; step < to; step++ {
		d.load(step, unit, wrong)
		succeed(t, d.vm.RunAll())
		succeed(t, s.Step(d.weights))
	}
	var all []float64
	for _, x := range slices.Concat(d.w, d.b) {
		all = append(all, float64(x))
	}
	return all
}

// mean is an exponential moving average with its bias removed.
type mean struct{ sum, weight float64 }

func (m *mean) with(x, keep float64) float64 {
	m.sum, m.weight = keep*m.sum+(1-keep)*x, keep*m.weight+1-keep
	return m.sum / m.weight
}

func product(a, b mat.Matrix) *mat.Dense {
	var c mat.Dense
	c.Mul(a, b)
	return &c
}

func mixed(p float64, a mat.Matrix, q float64, b mat.Matrix) *mat.Dense {
	var c mat.Dense
	c.Apply(func(i, j int, x float64) float64 { return p*x + q*b.At(i, j) }, a)
	return &c
}

func meanSquare(a *mat.Dense) float64 {
	rows, cols := a.Dims()
	return math.Pow(mat.Norm(a, 2), 2) / float64(rows*cols)
}

// plainRoot takes the inverse root of each diagonal block by its eigenvalues, each of which goes through the scalar iteration.
func plainRoot(statistics *mat.Dense, across int) *mat.Dense {
	length, _ := statistics.Dims()
	root := mat.NewDense(length, length, nil)
	for first := 0; first < length; first += 64 {
		n := min(64, length-first)
		block := mat.NewSymDense(n, nil)
		for i := range n {
			for j := range n {
				block.SetSym(i, j, statistics.At(first+i, first+j)*float64(length)/mat.Trace(statistics))
			}
		}
		for i := range n {
			block.SetSym(i, i, block.At(i, i)+1e-3+math.Pow(float64(n)*0.3/(1.7*float64(across)), 2))
		}
		var (
			eigen   mat.EigenSym
			vectors mat.Dense
		)
		eigen.Factorize(block, true)
		eigen.VectorsTo(&vectors)
		values := eigen.Values(nil)
		for i, value := range values {
			x := math.Sqrt(value / mat.Norm(block, 2))
			for range 5 {
				x = 3.4445*x - 4.775*x*x*x + 2.0315*math.Pow(x, 5)
			}
			values[i] = x / math.Sqrt(value)
		}
		root.Slice(first, first+n, first, first+n).(*mat.Dense).Mul(product(&vectors, mat.NewDiagDense(n, values)), vectors.T())
	}
	return root
}

// plainAnnealer follows docs/solvers.md for a weight of at most 256 elements.
type plainAnnealer struct {
	logGain, spread, stride float64
	next                    int
	centre, last            *mat.Dense
}

func (a *plainAnnealer) gain(w *mat.Dense, step int) float64 {
	if step == a.next {
		if a.next += max(8, step/64); step == 0 {
			a.centre, a.last = mat.DenseCopyOf(w), mat.DenseCopyOf(w)
		}
		a.centre = mixed(15.0/16, a.centre, 1.0/16, w)
		a.spread = 15*a.spread + meanSquare(mixed(1, w, -1, a.centre))
		a.stride = 15*a.stride + meanSquare(mixed(1, w, -1, a.last))
		if a.spread, a.stride, a.last = a.spread/16, a.stride/16, mat.DenseCopyOf(w); step > 128 {
			a.logGain = min(0, a.logGain+math.Log(a.spread/a.stride/2.5)/20)
		}
	}
	return math.Exp(a.logGain)
}

// plainAuto follows docs/solvers.md with whole matrices and a gradient derived by hand. It also tells which parts of the rule acted.
func plainAuto(d *denseLayer[float64], horizon, steps int, trained bool, unit, wrong float64) (weights []float64, acted map[string]bool) {
	w, b := mat.NewDense(d.in, d.out, d.w), mat.NewDense(1, d.out, d.b)
	sw, sb := math.Sqrt(meanSquare(w)), math.Sqrt(meanSquare(w))
	mw, mb, vb := mat.NewDense(d.in, d.out, nil), make([]float64, d.out), make([]mean, d.out)
	left, right := mat.NewDense(d.in, d.in, nil), mat.NewDense(d.out, d.out, nil)
	var (
		leftRoot, rightRoot mat.Matrix
		v, squares          mean
		total               float64
		ofW, ofB            plainAnnealer
	)
	acted = map[string]bool{}
	for step := range steps {
		d.load(step, unit, wrong)
		t, length := float64(step), float64(horizon)
		r, rate := t/length, min((t+1)/(0.05*length), 1)*(1-t/length)/math.Sqrt(max(length, 100))
		if horizon == 0 {
			r, rate = t/4000, 0.3*min((t+1)/50, 1)/math.Sqrt(t+100)
		}

		x := mat.NewDense(denseBatch, d.in, d.x)
		residuals := product(x, w)
		residuals.Apply(func(i, j int, p float64) float64 { return 2 * (p + d.b[j] - d.y[i*d.out+j]) / denseBatch }, residuals)
		gw, gb := product(x.T(), residuals), product(mat.NewDense(1, denseBatch, slices.Repeat([]float64{1}, denseBatch)), residuals)
		square := (math.Pow(mat.Norm(gw, 2), 2) + math.Pow(mat.Norm(gb, 2), 2)) / float64(len(d.w)+len(d.b))
		total += square
		norm, window := math.Sqrt(v.with(square, 1-1/max(20, t/10))), max(20, (t+1)/10)

		unfitted := min(1, norm/math.Sqrt(total/(t+1))/0.6)
		decay := (0.05 + 0.5*(1-unfitted)) * min(1, max(0, (0.8-r)/0.2))
		gainW, gainB := ofW.gain(w, step), ofB.gain(b, step)
		rateW, rateB := rate*unfitted*gainW, rate*unfitted*gainB
		if trained {
			rateW, decay = rateW/5, 0
		}
		acted["fit"], acted["annealing"] = acted["fit"] || unfitted < 1, acted["annealing"] || gainW < 1

		mw = mixed(0.9, mw, 0.1/norm, gw)
		u := mixed(0.9, mw, 0.1/norm, gw)
		if step%10 == 0 {
			rows, cols := u, u
			if step > 0 {
				rows, cols = product(u, rightRoot), product(leftRoot, u)
			}
			rows, cols = product(rows, rows.T()), product(cols.T(), cols)
			left, right = mixed(0.7, left, 0.3/mat.Trace(rows), rows), mixed(0.7, right, 0.3/mat.Trace(cols), cols)
		}
		if step%20 == 0 {
			leftRoot, rightRoot = plainRoot(left, d.out), plainRoot(right, d.in)
		}
		u = product(product(leftRoot, u), rightRoot)
		w.Copy(mixed(1-rateW*decay, w, -rateW*sw/math.Sqrt(max(squares.with(meanSquare(u), 1-1/window), 5*meanSquare(u)/window)), u))
		for j := range d.b {
			g := gb.At(0, j) / norm
			mb[j] = 0.9*mb[j] + 0.1*g
			d.b[j] -= rateB * sb * mb[j] / (math.Sqrt(vb[j].with(g*g, 1-1/window)) + 1e-8)
		}
		if (r < 0.5 || horizon == 0) && step%4 == 3 {
			acted["growth"] = acted["growth"] || 0.8*math.Sqrt(meanSquare(w)) > sw
			sw, sb = max(sw, 0.8*math.Sqrt(meanSquare(w))), max(sb, 0.8*math.Sqrt(meanSquare(b)))
		}
	}
	return slices.Concat(d.w, d.b), acted
}

func TestAutoEqualsItsTwin(t *testing.T) {
	for name, c := range map[string]struct {
		in, out, horizon, steps int
		structured              bool
		unit, wrong             float64
		acts                    string
	}{
		"two blocks a side": {in: 70, out: 67, horizon: 50, steps: 45, unit: 1},
		"noise":             {in: 5, out: 3, horizon: 1500, steps: 900, unit: 0.001, wrong: 1, acts: "annealing"},
		"a close fit":       {in: 6, out: 4, horizon: 400, steps: 260, unit: 0.5, acts: "fit"},
		"large targets":     {in: 6, out: 4, horizon: 200, steps: 110, unit: 50, acts: "growth"},
		"no horizon":        {in: 9, out: 5, steps: 70, unit: 1},
		"a trained start":   {in: 30, out: 20, horizon: 50, steps: 45, structured: true, unit: 1},
	} {
		t.Run(name, func(t *testing.T) {
			want, acted := plainAuto(newDenseLayer[float64](c.in, c.out, c.structured), c.horizon, c.steps, c.structured, c.unit, c.wrong)
			if c.acts != "" && !acted[c.acts] {
				t.Errorf("the case does not reach the %s", c.acts)
			}
			got := newDenseLayer[float64](c.in, c.out, c.structured).train(t, &solvers.Auto{Steps: c.horizon}, 0, c.steps, c.unit, c.wrong)
			near(t, got, want, 1e-6)
		})
	}
}

// eachDefault runs a case for the two solvers that share the layerwise step.
func eachDefault(t *testing.T, test func(t *testing.T, build func(steps int) solver)) {
	t.Run("Auto", func(t *testing.T) { test(t, func(steps int) solver { return &solvers.Auto{Steps: steps} }) })
	t.Run("PowerHP", func(t *testing.T) {
		test(t, func(steps int) solver { return &solvers.PowerHP{Steps: steps, Threads: 1} })
	})
}

func TestDefaultsReachTargetsOfAnySize(t *testing.T) {
	eachDefault(t, func(t *testing.T, build func(int) solver) {
		for _, unit := range []float64{0.01, 1, 100} {
			got := newDenseLayer[float32](3, 2, false).train(t, build(2000), 0, 2000, unit, 0)
			for i := range got {
				got[i] /= unit
			}
			near(t, got, []float64{1, 0, 0, 1, 0, 0, 0, 0}, 0.02)
		}
	})
}

// Such a start passes for a trained one.
func TestDefaultsLearnFromAStructuredStart(t *testing.T) {
	eachDefault(t, func(t *testing.T, build func(int) solver) {
		want := make([]float64, 31*20)
		for i := range 20 {
			want[i*20+i] = 1
		}
		near(t, newDenseLayer[float32](30, 20, true).train(t, build(4000), 0, 4000, 1, 0), want, 1e-4)
	})
}

func TestDefaultsResumeWithMatrices(t *testing.T) {
	eachDefault(t, func(t *testing.T, build func(int) solver) {
		for _, structured := range []bool{true, false} {
			whole, d := build(300), newDenseLayer[float64](12, 9, structured)
			paused, state := d.train(t, whole, 0, 153, 1, 1), []byte(saved(t, whole))
			want := d.train(t, whole, 153, 260, 1, 1)
			sameBits(t, resumeDense(t, d, build(300), state, paused, 153, 260), want)
			sample := fmt.Sprintf("testdata/checkpoints/v3/%s-matrix.bin", path.Base(t.Name()))
			if structured {
				continue
			} else if *update && !exists(sample) {
				succeed(t, os.WriteFile(sample, state, 0o644))
			}
			stored, err := os.ReadFile(sample)
			succeed(t, err)
			near(t, resumeDense(t, d, build(300), stored, paused, 153, 260), want, 1e-5)
		}
	})
}

func resumeDense(t *testing.T, d *denseLayer[float64], s solver, state []byte, weights []float64, from, to int) []float64 {
	succeed(t, s.UnmarshalBinary(state))
	copy(d.w, weights)
	copy(d.b, weights[len(d.w):])
	return d.train(t, s, from, to, 1, 1)
}

// The sample is of a trained start, 13 steps into 50.
func TestPowerHPCarriesOnWithMatricesOfVersion2(t *testing.T) {
	stored, err := os.ReadFile("testdata/checkpoints/v2/PowerHP-matrix.bin")
	succeed(t, err)
	d, p := newDenseLayer[float64](12, 9, true), &solvers.PowerHP{Steps: 50}
	start := slices.Concat(d.w, d.b)
	first := slices.Clone(resumeDense(t, d, p, stored, start, 13, 14))
	if got := p.Report().Forward; got != 14 || slices.Equal(first, start) {
		t.Errorf("%d passes, and weights %v", got, first)
	}
	near(t, first[:len(d.w)], start[:len(d.w)], 0.05) // a search would move them much further
}

func TestDefaultsRefuseAnotherShape(t *testing.T) {
	eachDefault(t, func(t *testing.T, build func(int) solver) {
		first := build(10)
		newDenseLayer[float64](2, 6, false).train(t, first, 0, 1, 1, 0)
		for _, shape := range [][2]int{{3, 4}, {6, 2}, {12, 1}} {
			r, s := newRig[float64](t, 1), build(10)
			w, b := r.weight("w", make([]float64, 12), shape[0], shape[1]), r.weight("b", make([]float64, 6), 6)
			r.cost = must(gorgonia.Add(must(gorgonia.Sum(must(gorgonia.Exp(w)))), must(gorgonia.Sum(must(gorgonia.Exp(b))))))
			setLoss(s, r.in(onMachine).cost)
			succeed(t, s.UnmarshalBinary([]byte(saved(t, first))))
			failWith(t, r.step(s), "the checkpoint is for another")
		}
	})
}

func TestDefaultsAllocateNothing(t *testing.T) {
	eachDefault(t, func(t *testing.T, build func(int) solver) {
		d, s := newDenseLayer[float32](70, 67, false), build(1000)
		d.train(t, s, 0, 2, 1, 0)
		// Several runs, since the count also takes in what the runtime allocates now and then.
		if n := testing.AllocsPerRun(10, func() {
			for range 20 {
				succeed(t, d.vm.RunAll())
				succeed(t, s.Step(d.weights))
			}
		}); n != 0 {
			t.Errorf("%v allocations in 20 steps", n)
		}
	})
}

func TestRateScaleChangesOnlyTheLengthOfAStep(t *testing.T) {
	move := func(build func(*denseLayer[float64]) solver) (w, b []float64) {
		d := newDenseLayer[float64](5, 4, false)
		start := slices.Concat(d.w, d.b)
		moved := d.train(t, build(d), 0, 1, 1, 0)
		floats.Sub(moved, start)
		return moved[:len(d.w)], moved[len(d.w):]
	}
	times := func(factor float64, x []float64) []float64 { return floats.ScaleTo(make([]float64, len(x)), factor, x) }
	w, b := move(func(*denseLayer[float64]) solver { return &solvers.Auto{} })
	gotW, gotB := move(func(d *denseLayer[float64]) solver {
		return &solvers.Auto{RateScale: 3, Groups: []solvers.Group{{Weights: d.nodes[1:], RateScale: 0.1}}}
	})
	near(t, gotW, times(3, w), 1e-9)
	near(t, gotB, times(0.3, b), 1e-9)

	w, _ = move(func(*denseLayer[float64]) solver { return &solvers.PowerHP{Steps: 100} })
	gotW, _ = move(func(*denseLayer[float64]) solver { return &solvers.PowerHP{Steps: 100, RateScale: 0.5} })
	near(t, gotW, times(0.5, w), 1e-3)

	r := regression[float64](t, onMachine)
	failWith(t, r.step(&solvers.Auto{Groups: []solvers.Group{{Weights: r.weights, Rate: solvers.Constant(0.01)}}}), "RateScale instead")
	failWith(t, r.step(&solvers.Auto{RateScale: -1}), "RateScale")
	failWith(t, r.step(&solvers.Adam{Groups: []solvers.Group{{Weights: r.weights, RateScale: math.NaN()}}}), "RateScale")
}

func TestAutoTakesAGroupsWeightDecay(t *testing.T) {
	d := newDenseLayer[float64](3, 2, false)
	got := d.train(t, &solvers.Auto{Steps: 1000, Groups: []solvers.Group{{Weights: d.nodes[:1], WeightDecay: solvers.Constant(5)}}}, 0, 1000, 1, 0)
	if got[0] > 0.5 {
		t.Errorf("a decay that never fades let a weight reach %v", got[0])
	}
}

func TestAutoAddsUpAccumulatedGradients(t *testing.T) {
	const steps = 1000
	r := newRig[float64](t, 8)
	zeros := make([]float64, 8)
	r.fit(must(gorgonia.Mul(r.node("ones", slices.Repeat([]float64{1}, 8), 8, 1), r.weight("w", []float64{1}, 1, 1))))
	_, err := gorgonia.Grad(r.cost, r.weights...)
	succeed(t, err)
	vm, s := graph.NewTapeMachine(r.g, gorgonia.BindDualValues(r.weights...)), &solvers.Auto{Steps: steps}
	for range steps {
		for _, targets := range [][]float64{zeros, slices.Repeat([]float64{4}, 8)} {
			succeed(t, gorgonia.Let(r.y, tensor.New(tensor.WithShape(8, 1), tensor.WithBacking(targets))))
			succeed(t, vm.RunAll())
		}
		succeed(t, r.step(s))
	}
	near(t, r.values(), []float64{2}, 0.01)
}

func TestAutoRecoversFromOneHugeGradient(t *testing.T) {
	d, s := newDenseLayer[float64](3, 2, false), &solvers.Auto{Steps: 3000}
	d.train(t, s, 0, 50, 1, 0)
	d.train(t, s, 50, 51, 1, 1e4)
	near(t, d.train(t, s, 51, 3000, 1, 0), []float64{1, 0, 0, 1, 0, 0, 0, 0}, 0.02)
}
