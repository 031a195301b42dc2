package solvers_test

import (
	"math"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"weak"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/solvers"
	"gonum.org/v1/gonum/floats"
)

// This part of the battery is about one solver on several graphs, and the Reads that carry a state between them.

// sibling is a regression with another batch size over r's own tensors.
func sibling(r *rig[float64], batch int, l loop) *rig[float64] {
	s := newRig[float64](r.t, batch)
	s.fit(s.linear(s.x))
	for i, w := range s.weights {
		succeed(r.t, gorgonia.Let(w, r.weights[i].Value()))
	}
	return s.in(l)
}

// The twin gives each step a new solver and new tensors, and carries the state in a checkpoint.
func TestBatteryManyGraphs(t *testing.T) {
	eachLoop(t, func(t *testing.T, w row, l loop) {
		first := regression[float64](t, l)
		rigs := []*rig[float64]{first, sibling(first, 3, l), sibling(first, 5, l)}
		s := w.on(first.cost)
		values, state := first.values(), saved(t, s)
		for step, i := range []int{0, 1, 1, 2, 0, 2, 1, 0} {
			r := rigs[i]
			setLoss(s, r.cost)
			r.batch = step
			r.train(s, 1)

			twin := newRig[float64](t, r.x.Shape()[0])
			twin.fit(twin.linear(twin.x)).setValues(values)
			fresh := w.on(twin.in(l).cost)
			succeed(t, fresh.UnmarshalBinary([]byte(state)))
			twin.batch = step
			values, state = twin.train(fresh, 1).values(), saved(t, fresh)
			sameBits(t, first.values(), values)
		}
		stranger := regression[float64](t, l)
		setLoss(s, stranger.cost)
		stranger.load(0)
		failWith(t, stranger.step(s), "over the same tensors")
	})
}

func TestProgramsThatComeBackAreKept(t *testing.T) {
	first, s := regression[float64](t, unaided), &solvers.SAM{}
	var rigs []*rig[float64]
	for batch := range 20 {
		rigs = append(rigs, sibling(first, batch+2, unaided))
		rigs[batch].load(0)
	}
	round := func() {
		for _, r := range rigs {
			s.Loss = r.cost
			succeed(t, r.step(s))
		}
	}
	round()
	if n := testing.AllocsPerRun(1, round) / float64(len(rigs)); n > 30 {
		t.Fatalf("%v allocations a step: the programs are being compiled again", n)
	}
}

func TestProgramsAreBounded(t *testing.T) {
	for visits, most := range map[int]int{1: 4, 2: 64} {
		first, s := regression[float64](t, unaided), &solvers.SAM{}
		var losses []weak.Pointer[gorgonia.Node]
		for range 50 {
			a, b := sibling(first, 2, unaided), sibling(first, 3, unaided)
			losses = append(losses, weak.Make(a.cost), weak.Make(b.cost))
			for range visits {
				for _, r := range []*rig[float64]{a, b} {
					s.Loss = r.cost
					r.train(s, 1)
				}
			}
		}
		runtime.GC()
		runtime.GC()
		alive := 0
		for _, loss := range losses {
			if loss.Value() != nil {
				alive++
			}
		}
		if runtime.KeepAlive(s); alive != most {
			t.Errorf("after %d visits to each of 100 graphs, %d are alive, want %d", visits, alive, most)
		}
	}
}

func TestBatteryFillsReads(t *testing.T) {
	eachRow(t, func(t *testing.T, w row) {
		if !w.hasLoss() {
			return
		}
		run := func(fill bool) (weights []float64, passes int) {
			var last []float64
			var read gorgonia.Value
			r := newRig[float64](t, 8)
			prediction := spyOn(r.linear(r.x), func(x []float64) error { last = slices.Clone(x); return nil })
			gorgonia.Read(prediction, &read)
			s := w.on(r.fit(prediction).cost)
			reflect.ValueOf(s).Elem().FieldByName("FillReads").SetBool(fill)
			start := r.train(s, 2).values()
			if r.train(s, 1); !fill {
				if read != nil {
					t.Fatal("a Read was filled unasked")
				}
				return r.values(), s.(reporter).Report().Forward
			}
			sameBits(t, read.Data().([]float64), last)
			if slices.Contains([]string{"ZoDiag", "ZOO", "FZOO", "HiZOO"}, w.name) {
				near(t, last[:1], []float64{floats.Dot(r.load(2)[:features], start[:features]) + start[features]}, 1e-12)
			}
			kept := last
			r.load(3)[0] = math.NaN()
			failWith(t, r.step(s), "not finite")
			sameBits(t, read.Data().([]float64), kept)
			return r.values(), s.(reporter).Report().Forward
		}
		got, passes := run(true)
		want, usual := run(false)
		if sameBits(t, got, want); passes != usual {
			t.Errorf("%d passes in place of %d", passes, usual)
		}
	})
}
