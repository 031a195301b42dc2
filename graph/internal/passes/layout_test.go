package passes_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/basinopt/basin/graph/internal/cpu"
	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/passes"
	"github.com/basinopt/basin/internal/kernel"
)

// tiled is the processor with another size of tile, so that small programs fuse.
type tiled struct {
	passes.Target
	tile int
}

func (t tiled) Tile() int { return t.tile }

// A sketch is a random program, and the result of each instruction by a plain loop.
type sketch struct {
	ir.Code
	rng     *rand.Rand
	extents []int
	values  []*ir.Value
	want    map[*ir.Value][]float64
	inputs  []*ir.Value
	stores  []*ir.Value
}

func (s *sketch) read(w ir.View) []float64 {
	out := make([]float64, w.Size())
	for i := range out {
		out[i] = s.want[w.Base][w.Locate(i)]
	}
	return out
}

func (s *sketch) define(v *ir.Value, element func(i int) float64) *ir.Value {
	s.want[v] = make([]float64, v.Size())
	for i := range s.want[v] {
		s.want[v][i] = element(i)
	}
	return v
}

func (s *sketch) input(shape ...int) *ir.Value {
	v := s.define(s.Input("x", shape), func(int) float64 { return s.rng.NormFloat64() })
	s.inputs, v.Slot.Tuned = append(s.inputs, v), s.rng.IntN(4) == 0
	return v
}

func (s *sketch) dense(w ir.View) *ir.Value {
	x := s.read(w)
	return s.define(s.Copy(w), func(i int) float64 { return x[i] })
}

// like returns an earlier value of the given shape's size, or a new one, perhaps broadcast.
func (s *sketch) like(shape []int) ir.View {
	for _, i := range s.rng.Perm(len(s.values)) {
		if v := s.values[i]; v.Size() == ir.Size(shape) && s.rng.IntN(3) > 0 {
			return v.As(shape...)
		}
	}
	axis := s.rng.IntN(len(shape))
	if s.rng.IntN(3) == 0 {
		return s.input(shape...).Whole()
	}
	return s.dense(s.input(slices.Delete(slices.Clone(shape), axis, axis+1)...).Whole().Insert(axis, shape[axis], 0)).Whole()
}

func (s *sketch) binary(x, y ir.View) *ir.Value {
	a, b := s.read(x), s.read(y)
	if s.rng.IntN(2) == 0 {
		return s.define(s.Binary(kernel.Mul, x, y), func(i int) float64 { return a[i] * b[i] })
	}
	return s.define(s.Binary(kernel.Sub, x, y), func(i int) float64 { return a[i] - b[i] })
}

// grow returns a function of x, which has three axes, with three axes.
func (s *sketch) grow(x *ir.Value) ir.View {
	shape, data, axis := x.Shape, s.want[x], s.rng.IntN(3)
	choice := s.rng.IntN(9)
	if max(slices.Max(data), -slices.Min(data)) > 30 {
		choice = 0 // rounding errors would grow past any tolerance
	}
	switch choice {
	case 0, 1:
		return s.define(s.Unary(kernel.Tanh, x), func(i int) float64 { return math.Tanh(data[i]) }).As(shape...)
	case 2:
		outer, n, inner := ir.Size(shape[:axis]), shape[axis], ir.Size(shape[axis+1:])
		sum := s.define(s.Reduce(ir.OpSum, x, outer, n, inner), func(i int) (sum float64) {
			for j := range n {
				sum += data[(i/inner*n+j)*inner+i%inner]
			}
			return sum
		})
		bounded := s.define(s.Unary(kernel.Sin, sum), func(i int) float64 { return math.Sin(s.want[sum][i]) })
		return s.binary(x.Whole(), s.dense(bounded.As(outer, inner).Insert(1, n, 0)).As(shape...)).As(shape...)
	case 3:
		return x.Whole().Permute(s.rng.Perm(3)...)
	case 4:
		m, k, n := shape[1], shape[2], s.extents[1+s.rng.IntN(2)]
		right := s.dense(s.like([]int{shape[0], n, k}).Permute(0, 2, 1))
		return s.define(s.Product(x.Whole(), right.Whole()), func(i int) (sum float64) {
			for l := range k {
				sum += data[i/n*k+l] * s.want[right][(i/n/m*k+l)*n+i%n]
			}
			return sum
		}).Whole()
	case 5:
		if start := s.rng.IntN(shape[axis]); s.rng.IntN(2) == 0 {
			return x.Whole().Slice(axis, start, shape[axis]-start, 1)
		}
		return x.As(shape[axis], shape[(axis+1)%3], shape[(axis+2)%3])
	}
	return s.binary(x.Whole(), s.like(shape)).As(shape...)
}

func newSketch(seed uint64, scale int) *sketch {
	s := &sketch{rng: rand.New(rand.NewPCG(seed, 1)), want: map[*ir.Value][]float64{}}
	s.extents = []int{scale * (1 + s.rng.IntN(8)), 1 + s.rng.IntN(8), 1 + s.rng.IntN(12)}
	s.values = []*ir.Value{s.input(s.extents...)}
	for range 3 + s.rng.IntN(40) {
		x := s.values[max(0, len(s.values)-1-s.rng.IntN(3)*s.rng.IntN(4))]
		s.values = append(s.values, s.dense(s.grow(x)))
	}
	for i, v := range s.values {
		if s.rng.IntN(6) == 0 || i == len(s.values)-1 {
			s.Store("y", v, ir.Phase(s.rng.IntN(2)))
			s.stores = append(s.stores, s.Values[len(s.Values)-1])
			s.want[s.stores[len(s.stores)-1]] = s.want[v]
		}
	}
	return s
}

// run compiles the sketch and returns what it stores.
func (s *sketch) run(t *testing.T, tile, threads int) (results [][]float64) {
	device, slots := cpu.New(threads).Float64, make([][]float64, len(s.Slots))
	pipeline := passes.Pipeline{Target: tiled{device, tile}, Verify: true}
	if err := pipeline.Optimize(&s.Code); err != nil {
		t.Fatal(err)
	}
	if err := pipeline.Layout(&s.Code); err != nil {
		t.Fatal(err)
	}
	p, err := device.Compile(&s.Code, slots, nil)
	if err != nil {
		t.Fatal(err)
	}
	memory, err := device.Allocate(s.Memory)
	if err != nil {
		t.Fatal(err)
	}
	p.Use(memory)
	for _, v := range s.inputs {
		slots[v.Slot.Index] = slices.Clone(s.want[v])
	}
	for _, v := range s.stores {
		slots[v.Slot.Index] = make([]float64, v.Size())
	}
	// The caller may overwrite one phase's results, and repeat the later phases.
	for _, phase := range []ir.Phase{ir.Setup, ir.Forward, ir.Backward, ir.Backward, ir.Forward, ir.Backward} {
		if err := p.Run(phase, 0); err != nil {
			t.Fatal(err)
		}
		for _, v := range s.stores {
			if got := slots[v.Slot.Index]; v.Phase == phase {
				s.compare(t, got, s.want[v])
				results = append(results, slices.Clone(got))
				kernel.Fill(got, math.NaN())
			}
		}
	}
	return results
}

func (s *sketch) compare(t *testing.T, got, want []float64) {
	scale := max(1, slices.Max(want), -slices.Min(want))
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= 1e-6*scale) {
			t.Fatalf("element %d is %v, want %v, in\n%s", i, got[i], want[i], s.Dump())
		}
	}
}

func TestNoLayoutChangesAResult(t *testing.T) {
	fused, scratch := 0, 0
	for seed := range uint64(200) {
		unfused := newSketch(seed, 1).run(t, math.MaxInt32, 1)
		for _, tile := range []int{2, 7, 40} {
			s := newSketch(seed, 1)
			if !slices.EqualFunc(s.run(t, tile, 1), unfused, slices.Equal) {
				t.Fatalf("seed %d: tiles of %d change the bits of\n%s", seed, tile, s.Dump())
			}
			for _, v := range s.Values {
				if v.Scratch && !v.Elementwise() {
					scratch++
				}
				if v.Chain != nil && v.Op == ir.OpProduct {
					fused++
				}
			}
		}
	}
	if min(fused, scratch) < 200 {
		t.Errorf("only %d products were in chains, and %d sums, copies and products in tiles", fused, scratch)
	}
}

func TestAnyNumberOfThreadsGivesTheSameBits(t *testing.T) {
	for seed := range uint64(4) {
		alone := newSketch(seed, 211).run(t, 512, 1)
		if !slices.EqualFunc(newSketch(seed, 211).run(t, 512, 3), alone, slices.Equal) {
			t.Errorf("seed %d: three threads change the bits", seed)
		}
	}
}
