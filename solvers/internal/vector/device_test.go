package vector

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/device/devicetest"
)

func noise(d *Device[float64], n int, seed uint64) Vector[float64] {
	v := New(d, n)
	v.Normal(seed, 0)
	return v
}

// The solvers' tests do not reach these sizes, at which an operation takes several launches.
func TestLongOperationsEqualTheCPUsOnGPU(t *testing.T) {
	gpu := NewDevice[float64](device.QueueOf(devicetest.Open(t)))
	table := func(d *Device[float64]) []float64 {
		const n = mostRows + 70
		w, g, squares, rows := New(d, n), New(d, n), New(d, n), []int{0, 63, mostRows - 1, mostRows, n - 1}
		for _, row := range rows {
			w.Slice(row, 1).Write([]float64{1})
			g.Slice(row, 1).Write([]float64{float64(row%7) - 2.5})
		}
		var size float64
		w.AdaGradRows(&size, rows, g, squares, 2, RowStep{Width: 1, Shrink: 0.9, Length: 0.1})
		d.Wait()
		return append(w.Elements(new([]float64)), size)
	}
	if !floats.EqualApprox(table(gpu), table(nil), 1e-14) {
		t.Error("the rows of a long table differ")
	}

	c, seeds, want := make([]float64, added+2), make([]uint64, added+2), New[float64](nil, 7)
	for k := range c {
		c[k], seeds[k] = math.Sin(float64(k)), uint64(k)
		want.Perturb(want, c[k], seeds[k], 0)
	}
	got := New(gpu, 7)
	if got.Combine(c, seeds, false); !floats.EqualApprox(got.Elements(new([]float64)), want.Host(), 1e-12) {
		t.Errorf("the sum of many directions is %v, want %v", got.Elements(new([]float64)), want.Host())
	}
}

func TestNoiseHasTheCPUsBitsAtAnyOffsetOnGPU(t *testing.T) {
	gpu := NewDevice[float64](device.QueueOf(devicetest.Open(t)))
	whole := noise(nil, 1100, 3).Host()
	for offset := range 6 {
		v := New(gpu, 1021+offset)
		if v.Normal(3, uint64(offset)); !floats.Equal(v.Elements(new([]float64)), whole[offset:][:v.Len()]) {
			t.Errorf("the noise from %d on differs", offset)
		}
	}
}
