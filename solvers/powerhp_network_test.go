package solvers_test

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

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
	weights    []gorgonia.ValueGrad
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

func (d *denseLayer[T]) train(t *testing.T, p *solvers.PowerHP, from, to int, unit, wrong float64) []float64 {
	t.Helper()
	p.Loss = d.losses
	for step := from; step < to; step++ {
		d.load(step, unit, wrong)
		succeed(t, p.Step(d.weights))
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

// plainNetworkRule follows docs/solvers.md with whole matrices and a gradient derived by hand. It also tells which parts of the rule acted.
func plainNetworkRule(d *denseLayer[float64], horizon, steps int, trained bool, unit, wrong float64) (weights []float64, acted map[string]bool) {
	w, b := mat.NewDense(d.in, d.out, d.w), mat.NewDense(1, d.out, d.b)
	sw, sb := math.Sqrt(meanSquare(w)), mat.Norm(w, 2)/math.Sqrt(float64(len(d.w)+len(d.b)))
	mw, mb, vb := mat.NewDense(d.in, d.out, nil), make([]float64, d.out), make([]mean, d.out)
	left, right := mat.NewDense(d.in, d.in, nil), mat.NewDense(d.out, d.out, nil)
	var (
		leftRoot, rightRoot         mat.Matrix = mat.NewDiagDense(d.in, slices.Repeat([]float64{1}, d.in)), mat.NewDiagDense(d.out, slices.Repeat([]float64{1}, d.out))
		level, evenness, v, squares mean
		first                       float64
	)
	acted = map[string]bool{}
	for step := range steps {
		d.load(step, unit, wrong)
		t, total := float64(step), float64(horizon)
		r, rate := t/total, min((t+1)/(0.05*total), 1)*(1-t/total)/math.Sqrt(max(total, 100))
		if horizon == 0 {
			r, rate = t/4000, 0.2*min((t+1)/50, 1)/math.Sqrt(t+100)
		}

		x := mat.NewDense(denseBatch, d.in, d.x)
		residuals := product(x, w)
		residuals.Apply(func(i, j int, p float64) float64 { return p + d.b[j] - d.y[i*d.out+j] }, residuals)
		var losses [denseBatch]float64
		var loss, root float64
		for i := range losses {
			losses[i] = mat.Dot(residuals.RowView(i), residuals.RowView(i))
			loss, root = loss+losses[i]/denseBatch, root+math.Sqrt(losses[i])/denseBatch
		}
		now := level.with(loss, 0.99)
		if step < 30 {
			first = now
		}
		remaining, power := min(now/first, 1), 0.0
		if even := evenness.with(root*root/loss, 0.99); even < 0.5 {
			power, acted["power"] = (2+8*r*remaining)/max(first, now), true
		} else if even < 0.9 && remaining > 0.45 && r > 0.04 && step >= 100 {
			power, acted["later power"] = (6+8*r*remaining)/max(first, now), true
		}
		residuals.Apply(func(i, _ int, e float64) float64 { return 2 * e / (1 + power*losses[i]) / denseBatch }, residuals)
		gw, gb := product(x.T(), residuals), product(mat.NewDense(1, denseBatch, slices.Repeat([]float64{1}, denseBatch)), residuals)
		norm := math.Sqrt(v.with((math.Pow(mat.Norm(gw, 2), 2)+math.Pow(mat.Norm(gb, 2), 2))/float64(len(d.w)+len(d.b)), 0.99))

		fit := max(0, 1-remaining/0.2)
		decay := 0.05 + 0.25*fit
		acted["decay"] = acted["decay"] || fit > 0
		if trained {
			rate, decay = rate/5, 0
		}
		if share := 0.8 - 0.3*fit; r < 0.5 && step%4 == 0 {
			acted["growth"] = acted["growth"] || share*math.Sqrt(meanSquare(w)) > sw
			sw, sb = max(sw, share*math.Sqrt(meanSquare(w))), max(sb, share*math.Sqrt(meanSquare(b)))
		}

		mw = mixed(0.9, mw, 0.1/norm, gw)
		u := mixed(0.9, mw, 0.1/norm, gw)
		if step%10 == 0 {
			rows, cols := product(u, rightRoot), product(leftRoot, u)
			rows, cols = product(rows, rows.T()), product(cols.T(), cols)
			left, right = mixed(0.7, left, 0.3/mat.Trace(rows), rows), mixed(0.7, right, 0.3/mat.Trace(cols), cols)
		}
		if step%20 == 0 {
			leftRoot, rightRoot = plainRoot(left, d.out), plainRoot(right, d.in)
		}
		u = product(product(leftRoot, u), rightRoot)
		w.Copy(mixed(1-rate*decay, w, -rate*sw/math.Sqrt(max(squares.with(meanSquare(u), 0.95), meanSquare(u)/4)), u))
		for j := range d.b {
			g := gb.At(0, j) / norm
			mb[j] = 0.9*mb[j] + 0.1*g
			d.b[j] -= 2 * rate * sb * mb[j] / (math.Sqrt(vb[j].with(g*g, 0.99)) + 1e-8)
		}
	}
	return slices.Concat(d.w, d.b), acted
}

func TestNetworkRuleEqualsItsTwin(t *testing.T) {
	for name, c := range map[string]struct {
		in, out, horizon, steps int
		structured              bool
		unit, wrong             float64
		acts                    string
	}{
		"two blocks a side": {in: 70, out: 67, horizon: 50, steps: 45, unit: 1},
		"an outlier":        {in: 5, out: 9, horizon: 50, steps: 45, unit: 1, wrong: 40, acts: "power"},
		"much loss left":    {in: 6, out: 2, horizon: 1000, steps: 120, unit: 100, acts: "later power"},
		"a close fit":       {in: 6, out: 4, horizon: 400, steps: 260, unit: 0.5, acts: "decay"},
		"large targets":     {in: 6, out: 4, horizon: 200, steps: 110, unit: 50, acts: "growth"},
		"no horizon":        {in: 9, out: 5, steps: 70, unit: 1},
		"a trained start":   {in: 30, out: 20, horizon: 50, steps: 45, structured: true, unit: 1},
	} {
		t.Run(name, func(t *testing.T) {
			want, acted := plainNetworkRule(newDenseLayer[float64](c.in, c.out, c.structured), c.horizon, c.steps, c.structured, c.unit, c.wrong)
			if c.acts != "" && !acted[c.acts] {
				t.Errorf("the case does not reach the %s", c.acts)
			}
			got := newDenseLayer[float64](c.in, c.out, c.structured).train(t, &solvers.PowerHP{Steps: c.horizon}, 0, c.steps, c.unit, c.wrong)
			near(t, got, want, 1e-6)
		})
	}
}

func TestNetworkRuleReachesTargetsOfAnySize(t *testing.T) {
	for _, unit := range []float64{0.01, 1, 100} {
		got := newDenseLayer[float32](3, 2, false).train(t, &solvers.PowerHP{Steps: 2000}, 0, 2000, unit, 0)
		for i := range got {
			got[i] /= unit
		}
		near(t, got, []float64{1, 0, 0, 1, 0, 0, 0, 0}, 0.02)
	}
}

func TestNetworkRuleResumesWithMatrices(t *testing.T) {
	const sample = "testdata/checkpoints/v2/PowerHP-matrix.bin"
	for _, structured := range []bool{true, false} {
		whole, d := &solvers.PowerHP{Steps: 50}, newDenseLayer[float64](12, 9, structured)
		d.train(t, whole, 0, 13, 1, 0)
		state, paused := []byte(saved(t, whole)), slices.Concat(d.w, d.b)
		want := d.train(t, whole, 13, 45, 1, 0)
		resume := func(state []byte) []float64 {
			p := &solvers.PowerHP{Steps: 50}
			succeed(t, p.UnmarshalBinary(state))
			copy(d.w, paused)
			copy(d.b, paused[len(d.w):])
			return d.train(t, p, 13, 45, 1, 0)
		}
		sameBits(t, resume(state), want)
		if !structured {
			continue
		}
		if *update && !exists(sample) {
			succeed(t, os.WriteFile(sample, state, 0o644))
		}
		stored, err := os.ReadFile(sample)
		succeed(t, err)
		near(t, resume(stored), want, 1e-6)
	}
}

func TestNetworkRuleRefusesAnotherShape(t *testing.T) {
	run := func(rows, cols int, state []byte) (*solvers.PowerHP, error) {
		r := newRig[float64](t, 1)
		w := r.node("w", make([]float64, rows*cols), rows, cols)
		p := &solvers.PowerHP{Loss: must(gorgonia.Sum(must(gorgonia.Exp(w))))}
		if state != nil {
			succeed(t, p.UnmarshalBinary(state))
		}
		return p, p.Step([]gorgonia.ValueGrad{w})
	}
	p, err := run(2, 6, nil)
	succeed(t, err)
	for _, shape := range [][2]int{{3, 4}, {6, 2}, {12, 1}} {
		_, err = run(shape[0], shape[1], []byte(saved(t, p)))
		failWith(t, err, "the checkpoint is for another")
	}
}

func TestNetworkRuleAllocatesNothing(t *testing.T) {
	d, p := newDenseLayer[float32](70, 67, false), &solvers.PowerHP{Steps: 1000, Threads: 1}
	d.train(t, p, 0, 2, 1, 0)
	if n := testing.AllocsPerRun(1, func() {
		for range 20 {
			succeed(t, p.Step(d.weights))
		}
	}); n != 0 {
		t.Errorf("%v allocations in 20 steps", n)
	}
}
