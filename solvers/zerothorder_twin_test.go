package solvers

import (
	"math"
	"slices"
	"testing"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/solvers/internal/directions"
	"github.com/basinopt/basin/solvers/internal/flat"
	"github.com/basinopt/basin/solvers/internal/vector"
	"github.com/basinopt/basin/solvers/internal/zeroth"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/functions"
)

func flatWeights(x []float64) *flat.Weights[float64] {
	return &flat.Weights[float64]{Dim: len(x), Scale: 1, Parts: []flat.Part[float64]{{Data: vector.Of(x)}}}
}

// stepRule makes one step of a rule on f, and returns the probes' values and the move.
func stepRule(t *testing.T, r zeroth.Job, w *flat.Weights[float64], f func([]float64) float64, planned func()) (y, move []float64) {
	t.Helper()
	x, point := w.Parts[0].Data.Host(), make([]float64, w.Dim)
	probes, _, err := r.Plan(w, uint64(w.Steps))
	if err != nil {
		t.Fatal(err)
	}
	planned()
	for k := range probes {
		r.Rule.Probe(vector.Of(point), k)
		y = append(y, f(point))
	}
	if err := r.Rule.Propose(vector.Of(point), f(x), y, zeroth.Samples{Count: 1, Probes: slices.Clone(y)}); err != nil {
		t.Fatal(err)
	}
	r.Rule.Accept()
	move = floats.SubTo(make([]float64, w.Dim), x, point)
	copy(x, point)
	w.Steps++
	return y, move
}

func directionsOf(job zeroth.Job) *directions.History[float64] {
	if zoar, ok := job.Rule.(*zoarRule[float64]); ok {
		return &zoar.History
	}
	return &job.Rule.(*zovhRule[float64]).History
}

func sameVector(t *testing.T, got, want []float64) {
	t.Helper()
	if gap := floats.Distance(got, want, 2) / floats.Norm(want, 2); !(gap < 1e-9) {
		t.Fatalf("relative gap %g", gap)
	}
}

func TestZoVHMatchesReference(t *testing.T) {
	var ref struct {
		Theta, Gradient []float64
		U               [][]float64
		Mu, Lam         float64
		Product         []float64 `json:"bias_corrected_product"`
	}
	readJSON(t, "hessian/testdata/zeroth_order.json", &ref)
	for solver, want := range map[ZerothOrder][]float64{
		&ZoVH{Literal: true, Rate: Constant(1), Radius: Constant(ref.Mu), Regularization: ref.Lam, Queries: 4, History: 1}: ref.Product,
		&ZoAR{Literal: true, Rate: Constant(1), Radius: Constant(ref.Mu), Queries: 4, History: 1}:                          ref.Gradient,
	} {
		r := solver.job()
		_, move := stepRule(t, r, flatWeights(slices.Clone(ref.Theta)), functions.ExtendedRosenbrock{}.Func,
			func() {
				for k, u := range ref.U {
					directionsOf(r).CachedRow(k).Write(u)
				}
			})
		sameVector(t, move, want)
	}
}

// plainZoVH is ZoVH's product as its formulas state it, one sum at a time.
type plainZoVH struct {
	*ZoVH
	u [2][][]float64 // the Hessian's directions and the gradient's
	y [2][]float64
}

const plainRadius, plainLambda, plainK, plainN = 0.5, 30.0, 3, 3

func (z *plainZoVH) product(u [][]float64, y []float64, centre float64) []float64 {
	var nu [2][]float64
	for set := range 2 {
		from := 0
		if z.Decoupled {
			from = set * plainK
		}
		values := slices.Clone(y[from : from+plainK])
		if z.Anchor {
			floats.AddConst(-centre, values)
		} else if !z.Literal {
			floats.AddConst(-floats.Sum(values)/plainK, values)
		}
		old := max(0, len(z.y[set])-plainK*(plainN-1))
		z.u[set], z.y[set] = append(z.u[set][old:], u[from:from+plainK]...), append(z.y[set][old:], values...)
		nu[set] = slices.Clone(z.y[set])
		if !z.Anchor {
			floats.AddConst(-floats.Sum(nu[set])/float64(len(nu[set])), nu[set])
		}
		floats.Scale(1/(plainRadius*plainRadius), nu[set])
	}
	m, d := len(nu[0]), len(u[0])
	divisor := float64(m - 1)
	if z.Anchor {
		divisor++
	}
	gradient := func(without int, divisor float64) []float64 {
		g := make([]float64, d)
		for k, u := range z.u[1] {
			if k != without {
				floats.AddScaled(g, plainRadius*nu[1][k]/divisor, u)
			}
		}
		return g
	}
	p := gradient(-1, divisor*plainLambda)
	if !z.Literal && d < 4*plainK*plainN {
		return p
	}
	system, right := mat.NewDense(m, m, nil), mat.NewVecDense(m, nil)
	for k, u := range z.u[0] {
		for j := 0; z.ExactInverse && j < m; j++ {
			system.Set(k, j, nu[0][k]*floats.Dot(u, z.u[0][j]))
		}
		q := plainLambda*divisor + nu[0][k]*floats.Dot(u, u)
		if floor := 0.5 * plainLambda * divisor; !z.Literal && math.Abs(q) < floor {
			q = math.Copysign(floor, q)
		}
		system.Set(k, k, q)
		g := gradient(k, divisor-1)
		if z.Decoupled {
			g = gradient(-1, divisor)
		}
		right.SetVec(k, nu[0][k]*floats.Dot(u, g))
	}
	var solution mat.VecDense
	if err := solution.SolveVec(system, right); err != nil {
		panic(err)
	}
	for k, u := range z.u[0] {
		floats.AddScaled(p, -solution.AtVec(k)/plainLambda, u)
	}
	return p
}

func plainDirections(step, n, dim int) (u [][]float64) {
	for k := range n {
		u = append(u, make([]float64, dim))
		random.Normal(u[k], random.Derive(uint64(step), uint64(k)), 0)
	}
	return u
}

func gentleBowl(x []float64) float64 {
	return floats.Dot(x, x)/float64(len(x)) + math.Sin(x[0]+x[len(x)-1])/4
}

func TestZoVHMatchesPlainTwin(t *testing.T) {
	// Too few weights for the correction; enough, with pivots near zero; and too many to cache.
	for _, dim := range []int{10, 40, 60_001} {
		for options := range 16 {
			if dim > 1000 && options%5 != 0 {
				continue
			}
			solver := &ZoVH{
				Rate: Constant(1), RawStep: true, Radius: Constant(plainRadius), Regularization: plainLambda, Queries: plainK, History: plainN,
				Literal: options&1 != 0, Anchor: options&2 != 0, Decoupled: options&4 != 0, ExactInverse: options&8 != 0,
			}
			r := solver.job()
			twin, w := plainZoVH{ZoVH: solver}, flatWeights(plainDirections(99, 1, dim)[0])
			for step := range 7 {
				centre := gentleBowl(w.Parts[0].Data.Host())
				y, move := stepRule(t, r, w, gentleBowl, func() {})
				sameVector(t, move, twin.product(plainDirections(step, len(y), dim), y, centre))
			}
			if cached := directionsOf(r).CachedRow(0).Len() > 0; cached != (dim < 1000) {
				t.Errorf("d = %d: cached is %v", dim, cached)
			}
		}
	}
}

func TestZerothOrderBaselinesMatchTheirFormulas(t *testing.T) {
	const dim, mu, alpha = 5, 0.3, 0.2
	at := func(x []float64, step float64, u []float64) float64 {
		return gentleBowl(floats.AddScaledTo(make([]float64, dim), x, step, u))
	}
	h := slices.Repeat([]float64{1}, dim)
	overRoot := func(u []float64) (v []float64) {
		for i := range u {
			v = append(v, u[i]/math.Sqrt(h[i]))
		}
		return v
	}
	rate, radius := Constant(1), Constant(mu)
	for solver, add := range map[ZerothOrder]func(g, x []float64, u [][]float64){
		&ZOO{Rate: rate, Radius: radius, RawStep: true, Queries: 2}: func(g, x []float64, u [][]float64) {
			for _, u := range u {
				floats.AddScaled(g, (at(x, mu, u)-gentleBowl(x))/mu/2, u)
			}
		},
		&MeZO{Rate: rate, Radius: radius, RawStep: true, Queries: 2}: func(g, x []float64, u [][]float64) {
			for _, u := range u {
				floats.AddScaled(g, (at(x, mu, u)-at(x, -mu, u))/(2*mu)/2, u)
			}
		},
		&FZOO{Rate: rate, Radius: radius, RawStep: true, Queries: 2}: func(g, x []float64, u [][]float64) {
			for _, u := range u {
				for i := range u {
					u[i] = math.Copysign(1, u[i])
				}
			}
			deviation := math.Abs(at(x, mu, u[0])-at(x, mu, u[1])) / math.Sqrt2
			for _, u := range u {
				floats.AddScaled(g, (at(x, mu, u)-gentleBowl(x))/mu/2/deviation, u)
			}
		},
		&HiZOO{Rate: rate, Radius: radius, RawStep: true, Smoothing: alpha}: func(g, x []float64, u [][]float64) {
			plus, minus := at(x, mu, overRoot(u[0])), at(x, -mu, overRoot(u[0]))
			for i, u := range u[0] {
				h[i] = (1-alpha)*h[i] + alpha*math.Abs(plus+minus-2*gentleBowl(x))*h[i]*u*u/(2*mu*mu)
			}
			floats.AddScaled(g, (plus-minus)/(2*mu), overRoot(u[0]))
		},
	} {
		r := solver.job()
		w := flatWeights(plainDirections(99, 1, dim)[0])
		for step := range 5 {
			want := make([]float64, dim)
			add(want, w.Parts[0].Data.Host(), plainDirections(step, 2, dim))
			_, move := stepRule(t, r, w, gentleBowl, func() {})
			sameVector(t, move, want)
		}
	}
}
