package graph_test

import (
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
)

func TestWhichWeightsAreTables(t *testing.T) {
	lookUp := func(s *sketch64, table *G.Node, axis int, ids ...int) *G.Node {
		return must(G.Sum(must(G.Square(must(G.ByIndices(table, s.integers(ids, len(ids)), axis))))))
	}
	for name, c := range map[string]struct {
		build func(s *sketch64) *G.Node
		rows  []int
	}{
		"a matrix": {func(s *sketch64) *G.Node { return lookUp(s, s.weight(997, 3), 0, 4, 1, 4) }, []int{1, 4}},
		"a vector": {func(s *sketch64) *G.Node { return lookUp(s, s.weight(997), 0, 4, 1, 4) }, []int{1, 4}},
		"twice": {func(s *sketch64) *G.Node {
			w := s.weight(997, 2, 2)
			return must(G.Mul(lookUp(s, w, 0, 4, 1), lookUp(s, w, 0, 2, 4, 0)))
		}, []int{0, 1, 2, 4}},
		"by columns": {func(s *sketch64) *G.Node { return lookUp(s, s.weight(5, 5), 1, 4, 1) }, nil},
		"transposed": {func(s *sketch64) *G.Node { return lookUp(s, must(G.Transpose(s.weight(5, 5))), 0, 4, 1) }, nil},
		"tied": {func(s *sketch64) *G.Node {
			w := s.weight(5, 3)
			return must(G.Add(lookUp(s, w, 0, 4, 1), must(G.Sum(must(G.Mul(w, s.input(3)))))))
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSketch[float64](1)
			cost := c.build(s)
			o := s.objective(t, cost, graph.Gradients())
			want := meanGradient(t, o)
			if rows, table := o.Rows(0); table != (c.rows != nil) || !slices.Equal(rows, c.rows) {
				t.Errorf("a table: %v, with rows %v", table, rows)
			}
			vm := s.machine(t, cost)
			near(t, "machine", s.gradients(t), want, 1e-14)
			if table := graph.Lookups(s.weights[0]) != nil; table != (c.rows != nil) {
				t.Errorf("a table to Lookups: %v", table)
			}
			if strings.Contains(vm.Dump()+o.Dump(), "[1 997") {
				t.Errorf("an instruction has the table's size:\n%s%s", vm.Dump(), o.Dump())
			}

			got := slices.Repeat([]float64{7}, len(want))
			check(t, o.SparseGradient(got, slices.Repeat([]float64{1 / float64(o.Samples())}, o.Samples())))
			for i := range want {
				if c.rows != nil && !slices.Contains(c.rows, i/(len(want)/997)) {
					want[i] = 7
				}
			}
			near(t, "SparseGradient", got, want, 0)
		})
	}
}
