package sparse

import (
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gorgonia.org/tensor"
)

func randomTerm(rng *rand.Rand, entries, width int) Term[float32] {
	t := Term[float32]{Indices: make([]float32, 1+rng.IntN(20))}
	for i := range t.Indices {
		t.Indices[i] = float32(rng.IntN(entries))
		for range width {
			t.Rows = append(t.Rows, float32(rng.NormFloat64()))
		}
	}
	return t
}

func collected(t *testing.T, entries, width int, terms ...Term[float32]) *Sum[float32] {
	s := NewSum(entries, width, terms)
	for range 2 { // the first must leave nothing behind
		if err := s.Collect(); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestASumHasTheBitsOfDenseTables(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		entries, width := 1+rng.IntN(30), 1+rng.IntN(10)
		terms, want, named := make([]Term[float32], 1+rng.IntN(4)), make([]float32, entries*width), map[int]bool{}
		for k := range terms {
			terms[k] = randomTerm(rng, entries, width)
			own := make([]float32, len(want))
			for i, x := range terms[k].Rows {
				r := int(terms[k].Indices[i/width])
				own[r*width+i%width] += x
				named[r] = true
			}
			for i, x := range own {
				want[i] += x
			}
		}
		s, got := collected(t, entries, width, terms...), make([]float32, len(want))
		if s.CopyTo(got); !slices.Equal(got, want) || !slices.Equal(s.Rows, slices.Sorted(maps.Keys(named))) {
			t.Fatalf("got %v in rows %v, want %v", got, s.Rows, want)
		}
		other := collected(t, entries, width, randomTerm(rng, entries, width)).Rows
		union := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Rows, other))))
		if got := Union(s.Rows, other); !slices.Equal(got, union) {
			t.Fatalf("got the union %v, want %v", got, union)
		}
	}
}

func TestASumRefusesAnIndexOutsideTheTable(t *testing.T) {
	for _, index := range []float32{-1, 3, float32(math.NaN())} {
		if NewSum(3, 1, []Term[float32]{{[]float32{0, index}, []float32{1, 1}}}).Collect() == nil {
			t.Errorf("%v was accepted", index)
		}
	}
}

func TestOnlyTheTensorItselfHasTheList(t *testing.T) {
	table := tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(4, 2))
	g := Track[float32](table, 2)
	if Of[float32](table) != g || Of[float64](table) != nil || Of[float32](table.Clone().(*tensor.Dense)) != nil {
		t.Error("the list is missing from its tensor, or found elsewhere")
	}
}

// No audit of a long table reads all of it, yet a write to any row is found and reported within one turn.
func TestAuditsReachEveryRow(t *testing.T) {
	const entries, width = 50_000, 4
	rng := rand.New(rand.NewPCG(1, 1))
	var late int
	for range 40 {
		table := tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(entries, width))
		g, stray := Track[float32](table, width), rng.IntN(entries)
		for step := 0; !g.Edited; step++ {
			if step > 10+entries*width/window {
				t.Fatalf("a write to row %d was never found", stray)
			}
			g.Clear()
			g.Add(collected(t, entries, width, randomTerm(rng, entries, width)))
			if step == 5 {
				table.Float32s()[stray*width] = 1
			}
			err := g.Audit()
			if g.Edited && step > 6 {
				if late++; !errors.Is(err, errEditMissed) || !slices.Contains(g.Rows(), stray) {
					t.Fatalf("row %d was found at step %d, with error %v", stray, step, err)
				}
			}
		}
		if g.Clear(); !zero(table.Float32s()) {
			t.Fatal("Clear left the write")
		}
	}
	if late < 20 {
		t.Errorf("only %d writes were found late, so the audits read too much", late)
	}
}
