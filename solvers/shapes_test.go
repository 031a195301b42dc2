package solvers_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/models/layers"
)

// These tests hold the defaults to results that do not hang on the model's shape.

func normalValues(rng *rand.Rand, n int, deviation float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = deviation * rng.NormFloat64()
	}
	return x
}

func (r *rig[T]) indices(name string, ids []int) *gorgonia.Node {
	return gorgonia.NodeFromAny(r.g, tensor.New(tensor.WithBacking(ids)), gorgonia.WithName(name))
}

// descend fits prediction to y by squares. next fills the inputs with a batch.
func descend(r *rig[float64], l loop, s solver, prediction, y *gorgonia.Node, steps int, next func()) {
	r.y = y
	setLoss(s, r.fit(prediction).in(l).cost)
	for range steps {
		next()
		succeed(r.t, r.step(s))
	}
}

func TestDefaultsLeaveRowsThatAreNeverLookedUp(t *testing.T) {
	const entries, used, width, batch, steps = 20, 10, 4, 16, 600
	eachDefault(t, func(t *testing.T, build func(int) solver) {
		var results [][]float64
		for _, l := range []loop{onMachine, onTape, onDualTape} {
			r, rng := newRig[float64](t, 1), rand.New(rand.NewPCG(1, 1))
			table, ids, y := normalValues(rng, entries*width, 1), make([]int, batch), make([]float64, batch)
			start, truth := slices.Clone(table), normalValues(rng, used, 1)
			rows := must(gorgonia.ByIndices(r.weight("table", table, entries, width), r.indices("ids", ids), 0))
			head := normalValues(rng, width, 0.5)
			descend(r, l, build(steps), must(gorgonia.Mul(rows, r.weight("head", head, width, 1))), r.node("targets", y, batch, 1), steps, func() {
				for j := range batch {
					ids[j] = rng.IntN(used)
					y[j] = truth[ids[j]]
				}
			})
			sameBits(t, table[used*width:], start[used*width:])
			var fitted mat.VecDense
			fitted.MulVec(mat.NewDense(used, width, table[:used*width]), mat.NewVecDense(width, head))
			near(t, fitted.RawVector().Data, truth, 0.02)
			results = append(results, r.values())
		}
		near(t, results[1], results[0], 1e-6)
	})
}

// factorisationError is the RMSE on the unseen entries of a noisy matrix of rank 3, with factors that are too wide.
func factorisationError(t *testing.T, build func(int) solver, bias bool) float64 {
	const size, rank, width, seen, batch, steps = 60, 3, 16, 1200, 64, 3000
	r, rng := newRig[float64](t, 1), rand.New(rand.NewPCG(2, 1))
	truth := product(mat.NewDense(size, rank, normalValues(rng, size*rank, 0.76)), mat.NewDense(rank, size, normalValues(rng, size*rank, 0.76))).RawMatrix().Data
	floats.Add(truth, normalValues(rng, size*size, 0.3))
	cells, u, v, b := rng.Perm(size*size), normalValues(rng, size*width, 0.1), normalValues(rng, size*width, 0.1), []float64{0}
	rows, columns, y := make([]int, batch), make([]int, batch), make([]float64, batch)
	factor := func(name string, table []float64, ids []int) *gorgonia.Node {
		return must(layers.Embedding(r.weight(name, table, size, width), r.indices(name+" ids", ids)))
	}
	out := must(gorgonia.Sum(must(gorgonia.HadamardProd(factor("u", u, rows), factor("v", v, columns))), 1))
	if bias {
		out = must(gorgonia.Add(out, must(gorgonia.Mul(r.node("ones", slices.Repeat([]float64{1}, batch), batch, 1), r.weight("b", b, 1)))))
	}
	descend(r, onMachine, build(steps), out, r.node("targets", y, batch), steps, func() {
		for j := range batch {
			cell := cells[rng.IntN(seen)]
			rows[j], columns[j], y[j] = cell/size, cell%size, truth[cell]
		}
	})
	var squares float64
	for _, cell := range cells[seen:] {
		squares += math.Pow(floats.Dot(u[cell/size*width:][:width], v[cell%size*width:][:width])+b[0]-truth[cell], 2)
	}
	return math.Sqrt(squares / float64(len(cells)-seen))
}

// networkError is the RMSE on fresh rows of a ReLU network that starts far too small. The truth has no biases.
func networkError(t *testing.T, build func(int) solver, bias bool) float64 {
	const inputs, units, hidden, batch, steps, noise = 30, 8, 32, 64, 1500, 0.3
	r, rng := newRig[float64](t, 1), rand.New(rand.NewPCG(3, 1))
	first, second := normalValues(rng, units*inputs, 1/math.Sqrt(inputs)), normalValues(rng, units, 1)
	x, y := make([]float64, batch*inputs), make([]float64, batch)
	var b1, b2 *gorgonia.Node
	if bias {
		b1, b2 = r.weight("b1", make([]float64, hidden), hidden), r.weight("b2", []float64{0}, 1)
	}
	h := must(layers.Linear(r.node("rows", x, batch, inputs), r.weight("w1", normalValues(rng, inputs*hidden, 0.01), inputs, hidden), b1))
	out := must(layers.Linear(must(gorgonia.Rectify(h)), r.weight("w2", normalValues(rng, hidden, 0.01), hidden, 1), b2))
	next := func() {
		copy(x, normalValues(rng, len(x), 1))
		for j := range y {
			y[j] = noise * rng.NormFloat64()
			for k, weight := range second {
				y[j] += weight * max(0, floats.Dot(x[j*inputs:][:inputs], first[k*inputs:][:inputs]))
			}
		}
	}
	descend(r, onMachine, build(steps), out, r.node("targets", y, batch, 1), steps, next)
	var squares float64
	for range 50 {
		next()
		succeed(t, r.vm.RunAll())
		squares += r.cost.Value().Data().(float64) / 50
	}
	return math.Sqrt(squares)
}

func TestDefaultsIgnoreANeedlessBias(t *testing.T) {
	if testing.Short() {
		t.Skip("trains for a while, on one goroutine")
	}
	eachDefault(t, func(t *testing.T, build func(int) solver) {
		for name, c := range map[string]struct {
			rmse  func(*testing.T, func(int) solver, bool) float64
			limit float64 // a little above the error of a tuned AdamW
		}{"factorisation": {factorisationError, 0.65}, "network": {networkError, 0.36}} {
			without, with := c.rmse(t, build, false), c.rmse(t, build, true)
			if !(max(without, with) < min(c.limit, 1.1*min(without, with))) {
				t.Errorf("%s: RMSE %.3f without biases, and %.3f with them", name, without, with)
			}
		}
	})
}
