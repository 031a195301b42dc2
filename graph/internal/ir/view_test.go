package ir

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestViewsComposeLikeCopies(t *testing.T) {
	rng, composed := rand.New(rand.NewPCG(1, 2)), 0
	scramble := func(size int) View {
		w := (&Value{Shape: []int{size}}).As(1, size)
		for range 2 { // split the last axis where it divides
			if last, by := len(w.Shape)-1, 1+rng.IntN(4); w.Shape[last]%by == 0 {
				w = w.Base.As(append(slices.Clone(w.Shape[:last]), by, w.Shape[last]/by)...)
			}
		}
		w = w.Permute(rng.Perm(len(w.Shape))...).Insert(rng.IntN(3), 1+rng.IntN(2), 0)
		axis := rng.IntN(len(w.Shape))
		start, step := rng.IntN(w.Shape[axis]), 1+rng.IntN(2)
		return w.Slice(axis, start, (w.Shape[axis]-start+step-1)/step, step)
	}
	for range 3000 {
		source := scramble(24)
		reader := scramble(source.Size())
		direct, ok := reader.Through(source)
		if !ok {
			continue
		}
		composed++
		for i := range reader.Size() {
			if got, want := direct.Locate(i), source.Locate(reader.Locate(i)); got != want {
				t.Fatalf("%v through %v: element %d is at %d, want %d", reader, source, i, got, want)
			}
		}
	}
	if composed < 1000 {
		t.Errorf("only %d views composed", composed)
	}
}
