package graph_test

import (
	"fmt"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
)

// deepLoss stacks residual blocks of random ops. The first two have Dropout and BatchNorm, and the third a user's op.
func deepLoss(seed uint64, rows, blocks int) (*sketch64, *G.Node) {
	s := newSketch[float64](seed)
	x := s.dense(s.input(rows, 3), 4)
	for block := range blocks {
		h := s.dense(must(G.Tanh(x)), 9)
		switch block {
		case 0:
			h = must(G.Dropout(h, 0.3))
		case 1:
			h, _ = batchNorm(s, h)
		case 2:
			h = must(G.ApplyOp(smoothDoubler{}, h))
		}
		x = must(G.Add(x, s.dense(must(G.Tanh(must(G.Concat(1, h, grow(s, h, nil))))), 4)))
	}
	return s, must(G.Mean(must(G.Square(x)), 1))
}

func memoryOf(t *testing.T, dump string) (elements int) {
	_, last, _ := strings.Cut(dump, "\nmemory: ")
	_, err := fmt.Sscan(last, &elements)
	check(t, err)
	return elements
}

func TestRecomputationChangesNoResult(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rows := []int{3, 5, 701}[seed%3] // the last makes chains
			results := func(limit int64) (all []float64, objective, machine int) {
				s, loss := deepLoss(seed, rows, 12)
				graph.LimitActivations(s.g, limit)
				o := s.objective(t, loss, graph.Seed(seed))
				all = append(meanGradient(t, o), losses(t, o, s.flat())...)
				c, g := s.normals(rows), make([]float64, o.Dim())
				for range 2 { // a backward pass leaves what the next one needs
					check(t, o.Gradient(g, c))
					all = append(all, g...)
				}
				vm := s.machine(t, must(G.Mean(loss)), graph.Seed(seed))
				all = append(append(all, s.gradients(t)...), graph.Statistics(s.g)["batchnorm.0.running_var"]...)
				return all, memoryOf(t, o.Dump()), memoryOf(t, vm.Dump())
			}
			want, objective, machine := results(0)
			got, leanObjective, leanMachine := results([]int64{1, 8 * int64(objective) / 2}[seed%2])
			near(t, "results", got, want, 0)
			// A machine whose values are all small takes its weights' gradients last, and holds their operands until then.
			if 4*leanObjective > 3*objective || rows > 5 && 4*leanMachine > 3*machine {
				t.Errorf("an objective's memory went from %d to %d, and a machine's from %d to %d", objective, leanObjective, machine, leanMachine)
			}
		})
	}
}

func TestRecomputationOfEveryOp(t *testing.T) {
	for seed := range uint64(23) {
		results := func(limit int64) []float64 {
			s, loss, _ := anyOpsLoss(seed)
			graph.LimitActivations(s.g, limit)
			o := s.objective(t, loss)
			gradient, norms := meanGradient(t, o), make([]float64, o.Samples())
			check(t, o.SampleGradientNorms(norms))
			return append(gradient, norms...)
		}
		near(t, fmt.Sprint("results of seed ", seed), results(1), results(0), 0)
	}
}

func TestALimitThatIsMetCostsNothing(t *testing.T) {
	dump := func(limit int64, opts ...graph.Option) string {
		s, loss := deepLoss(1, 701, 6)
		graph.LimitActivations(s.g, limit)
		return s.objective(t, loss, opts...).Dump()
	}
	if dump(1<<30, graph.Gradients()) != dump(0, graph.Gradients()) {
		t.Error("a program that is within the limit has changed")
	}
	if dump(1) != dump(0) {
		t.Error("a program with no gradient has changed")
	}
}
