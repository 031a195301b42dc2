package bench

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/random"
)

const (
	letters = 27 // a to z, and one for all else
	units   = 64
)

// sentences returns the first clauses of the Opticks that have 10 to 60 characters.
func sentences(count int) (all [][]int) {
	for _, clause := range strings.FieldsFunc(strings.ToLower(datasets.Opticks()), func(r rune) bool { return strings.ContainsRune(".,;:", r) }) {
		if clause = strings.Join(strings.Fields(clause), " "); len(clause) >= 10 && len(clause) <= 60 && len(all) < count {
			var ids []int
			for _, c := range []byte(clause) {
				ids = append(ids, int(min(c-'a', letters-1)))
			}
			all = append(all, ids)
		}
	}
	return all
}

// A recurrent is an LSTM that predicts each letter of one sentence. Both sides run this same graph. It does without
// package layers, as the Lisp machine cannot differentiate ByIndices or Max.
type recurrent struct {
	cost      *gorgonia.Node
	weights   gorgonia.Nodes
	oneHot    [][]float32 // the inputs' memory
	objective *graph.Objective[float32]
	machine   *graph.LispMachine
}

func newRecurrent(tensors []*tensor.Dense, length int) *recurrent {
	g, r, must := gorgonia.NewGraph(), new(recurrent), gorgonia.Must
	input := func(name string, t *tensor.Dense) *gorgonia.Node {
		return gorgonia.NewTensor(g, tensor.Float32, t.Dims(), gorgonia.WithShape(t.Shape()...), gorgonia.WithName(name), gorgonia.WithValue(t))
	}
	zeros := func(name string, size int) *gorgonia.Node {
		return input(name, tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(size)))
	}
	letter := func(t int) *gorgonia.Node {
		x := zeros(fmt.Sprint("letter", t), letters)
		r.oneHot = append(r.oneHot, dense.Memory[float32](x.Value()))
		return x
	}
	for i, t := range tensors {
		r.weights = append(r.weights, input(fmt.Sprint("weight", i), t))
	}
	affine := func(w, x, bias *gorgonia.Node) *gorgonia.Node {
		return must(gorgonia.Add(must(gorgonia.Mul(w, x)), bias))
	}
	w, x, hidden, cell := r.weights, letter(0), zeros("hidden", units), zeros("cell", units)
	for t := 1; t < length; t++ {
		gates := affine(w[1], hidden, affine(w[0], x, w[2]))
		gate := func(i int, squash func(*gorgonia.Node) (*gorgonia.Node, error)) *gorgonia.Node {
			return must(squash(must(gorgonia.Slice(gates, gorgonia.S(i*units, (i+1)*units)))))
		}
		kept := must(gorgonia.HadamardProd(gate(1, gorgonia.Sigmoid), cell))
		cell = must(gorgonia.Add(kept, must(gorgonia.HadamardProd(gate(0, gorgonia.Sigmoid), gate(2, gorgonia.Tanh)))))
		hidden = must(gorgonia.HadamardProd(gate(3, gorgonia.Sigmoid), must(gorgonia.Tanh(cell))))
		x = letter(t)
		logits := affine(w[3], hidden, w[4])
		total := must(gorgonia.Log(must(gorgonia.Sum(must(gorgonia.Exp(logits))))))
		loss := must(gorgonia.Sub(total, must(gorgonia.Sum(must(gorgonia.HadamardProd(logits, x))))))
		if r.cost != nil {
			loss = must(gorgonia.Add(r.cost, loss))
		}
		r.cost = loss
	}
	return r
}

// A pair is a weight with its part of a flat gradient.
type pair struct{ value, gradient gorgonia.Value }

func (p pair) Value() gorgonia.Value         { return p.value }
func (p pair) Grad() (gorgonia.Value, error) { return p.gradient, nil }

// A reader trains the LSTM by plain SGD, a sentence at a time.
type reader struct {
	tensors  []*tensor.Dense
	graphs   map[int]*recurrent // by length; nil builds a graph for every sentence
	solver   gorgonia.Solver
	gradient []float32
	pairs    []gorgonia.ValueGrad
}

func newReader(byLength bool) *reader {
	r := &reader{solver: gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(0.005))}
	if byLength {
		r.graphs = map[int]*recurrent{}
	}
	for i, shape := range []tensor.Shape{{4 * units, letters}, {4 * units, units}, {4 * units}, {letters, units}, {letters}} {
		values := make([]float32, shape.TotalSize())
		random.Perturb(values, values, 0.1, uint64(i), 0)
		r.tensors = append(r.tensors, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values)))
		r.gradient = append(r.gradient, values...)
	}
	rest := r.gradient
	for _, t := range r.tensors {
		r.pairs, rest = append(r.pairs, pair{t, dense.Like(rest[:t.Size()], t)}), rest[t.Size():]
	}
	return r
}

func (r *reader) graphFor(sentence []int) *recurrent {
	g := r.graphs[len(sentence)]
	if g == nil {
		if g = newRecurrent(r.tensors, len(sentence)); r.graphs != nil {
			r.graphs[len(sentence)] = g
		}
	}
	for t, id := range sentence {
		clear(g.oneHot[t])
		g.oneHot[t][id] = 1
	}
	return g
}

func (r *reader) onLisp(sentence []int) error {
	g := r.graphFor(sentence)
	defer g.cost.Graph().UnbindAllNonInputs()
	if err := gorgonia.NewLispMachine(g.cost.Graph()).RunAll(); err != nil {
		return err
	}
	return r.solver.Step(gorgonia.NodesToValueGrads(g.weights))
}

func (r *reader) onDropIn(sentence []int) error {
	g := r.graphFor(sentence)
	if g.machine == nil {
		g.machine = graph.NewLispMachine(g.cost.Graph())
	}
	if err := g.machine.RunAll(); err != nil {
		return err
	}
	return r.solver.Step(gorgonia.NodesToValueGrads(g.weights))
}

func (r *reader) onBasin(sentence []int) (err error) {
	g := r.graphFor(sentence)
	if g.objective == nil {
		if g.objective, err = graph.NewObjective[float32](g.cost, g.weights, graph.Threads(1), graph.Gradients()); err != nil {
			return err
		}
	}
	losses, err := g.objective.Losses(nil)
	if err != nil {
		return err
	}
	if err := g.objective.Gradient(r.gradient, slices.Repeat([]float32{1 / float32(len(losses))}, len(losses))); err != nil {
		return err
	}
	return r.solver.Step(r.pairs)
}

// BenchmarkSentences times a pass over 40 sentences. With a graph for each length, an untimed pass has made the
// graphs. With a new graph for every sentence, building and compiling it are timed. Both sides use Gorgonia's solver.
func BenchmarkSentences(b *testing.B) {
	text := sentences(40)
	for _, graphs := range []string{"by-length", "new-graph"} {
		var lisp float64
		for _, side := range []string{"lisp", "basin", "drop-in"} {
			b.Run(graphs+"/"+side, func(b *testing.B) {
				r := newReader(graphs == "by-length")
				step := map[string]func([]int) error{"lisp": r.onLisp, "basin": r.onBasin, "drop-in": r.onDropIn}[side]
				took := measure(b, func() {
					for _, sentence := range text {
						check(b, step(sentence))
					}
				})
				if side == "lisp" {
					lisp = took
				} else if lisp > 0 {
					b.ReportMetric(lisp/took, "lisp/"+side)
				}
			})
		}
	}
}

func TestBothSidesOfSentencesLearnTheSame(t *testing.T) {
	text, start := sentences(2), newReader(true)
	for _, byLength := range []bool{true, false} {
		lisp, basin := newReader(byLength), newReader(byLength)
		for _, sentence := range append(text, text...) {
			if err := errors.Join(lisp.onLisp(sentence), basin.onBasin(sentence)); err != nil {
				t.Fatal(err)
			}
		}
		for i, want := range lisp.tensors {
			var moved, apart float64
			for j, w := range want.Float32s() {
				moved += math.Abs(float64(w - start.tensors[i].Float32s()[j]))
				apart += math.Abs(float64(w - basin.tensors[i].Float32s()[j]))
			}
			if !(apart < 1e-3*moved) {
				t.Errorf("by length %t: weight %d moved by %g, and the sides differ by %g", byLength, i, moved, apart)
			}
		}
	}
}
