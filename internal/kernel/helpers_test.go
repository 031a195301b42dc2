package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// A runner is a test or a benchmark.
type runner[R any] interface {
	testing.TB
	Run(name string, f func(R)) bool
}

// inEverySet runs f with each instruction set of this architecture chosen in turn, and skips those that cannot run.
func inEverySet[R runner[R]](r R, f func(R)) {
	best, sets := chosen, supportedSets()
	defer func() { chosen = best }()
	for _, chosen = range sets {
		r.Run(chosen.name, f)
	}
	for _, e := range extensions[len(sets)-1:] {
		r.Run(e.name, func(r R) { r.Skipf("this processor lacks %s, or gains nothing by it", e.name) })
	}
}

// everySet runs the float32 and the float64 form of a test or benchmark in every instruction set.
func everySet[R runner[R]](r R, single, double func(R)) {
	inEverySet(r, func(r R) {
		r.Run("float32", single)
		r.Run("float64", double)
	})
}

func isPortable() bool { return InstructionSet() == "portable" }

// trials is the number of random cases, of which a short run takes few, as it may be under emulation.
func trials(n int) int {
	if testing.Short() {
		return n / 8
	}
	return n
}

func newRand() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func epsilon[T Float]() float64 { return math.Ldexp(1, -mantissaBits[T]()) }

func mantissaBits[T Float]() int { return map[int]int{4: 23, 8: 52}[sizeOf[T]()] }

// smallest is the least positive value of T.
func smallest[T Float]() float64 { return map[int]float64{4: 0x1p-149, 8: 0x1p-1074}[sizeOf[T]()] }

// guardCells is the room around an operand, which holds a NaN: reading it spoils the result, and checkGuards sees a write.
const guardCells = 72

// guarded returns n NaNs at a random alignment, and a function that fails the test if their surroundings changed.
func guarded[T Float](t testing.TB, r *rand.Rand, n int) (x []T, checkGuards func()) {
	mark := T(math.Float64frombits(0x7ffa_bc00_0000_0000))
	start := guardCells + r.IntN(16)
	all := slices.Repeat([]T{mark}, start+n+guardCells)
	return all[start : start+n : start+n], func() {
		t.Helper()
		for i, v := range slices.Concat(all[:start], all[start+n:]) {
			if math.Float64bits(float64(v)) != math.Float64bits(float64(mark)) {
				t.Fatalf("guard cell %d around %d elements was written", i, n)
			}
		}
	}
}

// normals returns n random values, unaligned and surrounded by NaNs.
func normals[T Float](r *rand.Rand, n int) []T {
	x, _ := guarded[T](nil, r, n)
	for i := range x {
		x[i] = T(r.NormFloat64())
	}
	return x
}

// agree fails unless got is within tolerance*epsilon*(1+|want|) of want, with the same NaNs and infinities.
func agree[T Float](t testing.TB, got, want []T, tolerance float64, context ...any) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%v: %d elements, want %d", context, len(got), len(want))
	}
	tolerance *= epsilon[T]()
	for i := range want {
		g, w := float64(got[i]), float64(want[i])
		near := !math.IsInf(w, 0) && math.Abs(g-w) <= tolerance*(1+math.Abs(w))
		if g != w && !near && (!math.IsNaN(g) || !math.IsNaN(w)) {
			t.Fatalf("%v: element %d of %d is %v, want %v", context, i, len(want), g, w)
		}
	}
}

// check runs a kernel on a guarded output and compares it with want.
func check[T Float](t testing.TB, r *rand.Rand, kernel func(dst []T), want []T, tolerance float64, context ...any) {
	t.Helper()
	dst, checkGuards := guarded[T](t, r, len(want))
	kernel(dst)
	checkGuards()
	agree(t, dst, want, tolerance, context...)
}

func tabulate[T Float](n int, f func(i int) T) []T {
	x := make([]T, n)
	for i := range x {
		x[i] = f(i)
	}
	return x
}
