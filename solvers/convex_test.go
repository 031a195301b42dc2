package solvers_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/models/layers"
	"github.com/basinopt/basin/solvers"
)

// A family is the loss of a generalised linear model, as a graph and in plain Go.
type family struct {
	node func(z, y *gorgonia.Node) *gorgonia.Node
	// at returns the loss, the prediction and the prediction's slope.
	at       func(z, y float64) (loss, mean, slope float64)
	constant func(y float64) float64
}

func sigmoid(z float64) float64 { return 1 / (1 + math.Exp(-z)) }

func none(float64) float64 { return 0 }

var (
	squared = family{
		func(z, y *gorgonia.Node) *gorgonia.Node { return must(gorgonia.Square(must(gorgonia.Sub(z, y)))) },
		func(z, y float64) (float64, float64, float64) { return (z - y) * (z - y), z, 1 }, none,
	}
	logistic = family{
		func(z, y *gorgonia.Node) *gorgonia.Node {
			return must(gorgonia.Sub(must(gorgonia.Softplus(z)), must(gorgonia.HadamardProd(y, z))))
		},
		func(z, y float64) (float64, float64, float64) {
			return math.Log1p(math.Exp(z)) - y*z, sigmoid(z), sigmoid(z) * sigmoid(-z)
		}, none,
	}
	poisson = family{
		func(z, y *gorgonia.Node) *gorgonia.Node {
			return must(gorgonia.Sub(must(gorgonia.Exp(z)), must(gorgonia.HadamardProd(y, z))))
		},
		func(z, y float64) (float64, float64, float64) { return math.Exp(z) - y*z, math.Exp(z), math.Exp(z) },
		func(y float64) float64 { logFactorial, _ := math.Lgamma(y + 1); return logFactorial },
	}
)

func coin(rng *rand.Rand, p float64) float64 {
	if rng.Float64() < p {
		return 1
	}
	return 0
}

func arrivals(rng *rand.Rand, mean float64) (n float64) {
	for t := rng.ExpFloat64(); t < mean; t += rng.ExpFloat64() {
		n++
	}
	return n
}

// convexTargets draw a target for the score z, whose deviation is about 1.
var convexTargets = []struct {
	name string
	family
	draw func(rng *rand.Rand, z float64) float64
}{
	{"symmetric", squared, func(rng *rand.Rand, z float64) float64 { return z + rng.NormFloat64() }},
	{"symmetric and small", squared, func(rng *rand.Rand, z float64) float64 { return (z + rng.NormFloat64()) / 20 }},
	{"far from zero", squared, func(rng *rand.Rand, z float64) float64 { return 300 + z + rng.NormFloat64() }},
	{"skewed", squared, func(rng *rand.Rand, z float64) float64 { return math.Exp(z/2 + rng.NormFloat64()) }},
	{"zero-inflated", squared, func(rng *rand.Rand, z float64) float64 { return coin(rng, 0.4*sigmoid(z)) * 5 * rng.ExpFloat64() }},
	{"rare and large", squared, func(rng *rand.Rand, z float64) float64 { return coin(rng, 0.1*sigmoid(z)) * 100 * rng.ExpFloat64() }},
	{"balanced classes", logistic, func(rng *rand.Rand, z float64) float64 { return coin(rng, sigmoid(2*z)) }},
	{"one in fifteen", logistic, func(rng *rand.Rand, z float64) float64 { return coin(rng, sigmoid(z-3)) }},
	{"one in a hundred", logistic, func(rng *rand.Rand, z float64) float64 { return coin(rng, sigmoid(z-4.8)) }},
	{"low counts", poisson, func(rng *rand.Rand, z float64) float64 { return arrivals(rng, math.Exp(z/2-0.8)) }},
	{"high counts", poisson, func(rng *rand.Rand, z float64) float64 { return arrivals(rng, math.Exp(z/2+2)) }},
	{"zero-inflated counts", poisson, func(rng *rand.Rand, z float64) float64 { return coin(rng, 0.15) * arrivals(rng, math.Exp(z/2+1.5)) }},
}

var convexDraws = flag.Int("convex-draws", 1, "problems of each kind for each solver")

const convexRows, convexFeatures = 4000, 5

// A convexProblem has rows whose last feature is 1.
type convexProblem struct {
	family
	x            *mat.Dense
	y, constants []float64
}

// score returns the mean loss and the mean prediction at w, and Newton's step from there.
func (c *convexProblem) score(w *mat.VecDense) (loss, mean float64, step *mat.VecDense) {
	var z mat.VecDense
	z.MulVec(c.x, w)
	gradient, hessian := mat.NewVecDense(w.Len(), nil), mat.NewSymDense(w.Len(), nil)
	for i, y := range c.y {
		own, prediction, slope := c.at(z.AtVec(i), y)
		loss, mean = loss+(own+c.constants[i])/convexRows, mean+prediction/convexRows
		gradient.AddScaledVec(gradient, prediction-y, c.x.RowView(i))
		hessian.SymRankOne(hessian, slope, c.x.RowView(i))
	}
	step = new(mat.VecDense)
	_ = step.SolveVec(hessian, gradient) // only a solver that has failed can make it singular
	return loss, mean, step
}

// fit returns the weights after 10,000 steps. With two columns the score is their difference, as in a softmax.
func (c *convexProblem) fit(t *testing.T, build func(*gorgonia.Node) solver, rng *rand.Rand, batch, columns int, spread float64) *mat.VecDense {
	r := newRig[float64](t, 1)
	x, y, constants := make([]float64, batch*convexFeatures), make([]float64, batch), make([]float64, batch)
	start := make([]float64, convexFeatures*columns)
	for i := range start {
		start[i] = spread * rng.NormFloat64()
	}
	z := must(layers.Linear(r.node("features", x, batch, convexFeatures), r.weight("w", start, convexFeatures, columns), r.weight("b", make([]float64, columns), columns)))
	if columns == 2 {
		z = must(gorgonia.Mul(z, r.node("difference", []float64{1, -1}, 2, 1)))
	}
	r.cost = must(gorgonia.Mean(must(gorgonia.Add(c.node(z, r.node("targets", y, batch, 1)), r.node("constants", constants, batch, 1)))))
	s := build(r.cost)
	if _, evaluates := s.(reporter); !evaluates {
		r.in(onMachine)
	}
	for range 10_000 {
		for j := range batch {
			i := rng.IntN(convexRows)
			copy(x[j*convexFeatures:][:convexFeatures], c.x.RawRowView(i))
			y[j], constants[j] = c.y[i], c.constants[i]
		}
		if err := r.step(s); err != nil {
			t.Fatal(err)
		}
	}
	w := r.values()
	for i := range (columns - 1) * (convexFeatures + 1) {
		w[i] = w[2*i] - w[2*i+1]
	}
	return mat.NewVecDense(convexFeatures+1, w[:convexFeatures+1])
}

// The last iterate of each default is at the optimum of the loss that it was given, which Newton's method finds.
func TestDefaultsEndAtTheOptimumOfConvexProblems(t *testing.T) {
	const steps = 10_000
	gradientBatches, zerothBatches := []int{8, 32, 8, 512, 8, 128}, []int{64, 128, 64, 512}
	for index, s := range []struct {
		name    string
		build   func(*gorgonia.Node) solver
		batches []int
		margin  float64
	}{
		{"Auto", func(*gorgonia.Node) solver { return &solvers.Auto{Steps: steps} }, gradientBatches, 1},
		{"Auto with no horizon", func(*gorgonia.Node) solver { return &solvers.Auto{} }, gradientBatches, 1},
		{"PowerHP", func(c *gorgonia.Node) solver { return &solvers.PowerHP{Loss: c, Steps: steps} }, gradientBatches, 1},
		{"PowerHP with no horizon", func(c *gorgonia.Node) solver { return &solvers.PowerHP{Loss: c} }, gradientBatches, 1},
		{"ZoVH", func(c *gorgonia.Node) solver { return &solvers.ZoVH{Loss: c, Steps: steps} }, zerothBatches, 3},
		{"ZoDiag", func(c *gorgonia.Node) solver { return &solvers.ZoDiag{Loss: c} }, zerothBatches, 3},
	} {
		for draw := range *convexDraws * len(convexTargets) {
			if testing.Short() && draw%len(convexTargets) != index {
				continue
			}
			target, rng := convexTargets[draw%len(convexTargets)], rand.New(rand.NewPCG(uint64(draw), uint64(index)))
			batch, columns := s.batches[rng.IntN(len(s.batches))], 1+rng.IntN(2)
			shift, spread := 0.5*coin(rng, 0.5), coin(rng, 0.7)/math.Sqrt(convexFeatures)
			t.Run(fmt.Sprintf("%s/%s/batch %d", s.name, target.name, batch), func(t *testing.T) {
				t.Parallel()
				c := &convexProblem{family: target.family, x: mat.NewDense(convexRows, convexFeatures+1, nil)}
				for i := range convexRows {
					var z float64
					for j, weight := range [convexFeatures]float64{0.6, -0.5, 0.3, 0, 0.2} {
						feature := rng.NormFloat64()
						z += weight * feature
						c.x.Set(i, j, feature+shift)
					}
					c.x.Set(i, convexFeatures, 1)
					y := target.draw(rng, z)
					c.y, c.constants = append(c.y, y), append(c.constants, c.constant(y))
				}
				optimum := mat.NewVecDense(convexFeatures+1, nil)
				for i := range 14 {
					_, _, step := c.score(optimum)
					optimum.AddScaledVec(optimum, -min(1, 0.1+0.15*float64(i)), step)
				}
				least, right, rest := c.score(optimum)
				if rest.Norm(2) > 1e-6 {
					t.Fatalf("Newton's method has %v to go", rest.Norm(2))
				}
				loss, mean, _ := c.score(c.fit(t, s.build, rng, batch, columns, spread))
				if !(loss <= least*(1+0.02*s.margin)) {
					t.Errorf("the loss is %.5g, and the optimum's %.5g", loss, least)
				}
				if !(math.Abs(mean-right) <= s.margin*max(0.05*math.Abs(right), 0.03*stat.StdDev(c.y, nil))) {
					t.Errorf("the mean prediction is %.4g, and the optimum's %.4g", mean, right)
				}
			})
		}
	}
}
