package neon

import (
	"math"

	"github.com/basinopt/basin/internal/kernel/asm/formula"
	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// ways is the number of vectors of counters in flight.
const ways = 2

func (t element) noise() {
	f32 := t.as(table.F32)
	t.routine("normal", func() { t.generate(f32.boxMuller) })
	t.routine("uniform", func() { t.generate(func(a, b value) (value, value) { return f32.unit(a), f32.unit(b) }) })
}

// generate stores what transform makes of each pair of Philox's words.
func (t element) generate(transform func(even, odd value) (value, value)) {
	f32, f64, dst := t.as(table.F32), t.as(table.F64), t.param("dst")
	key, counter := f64.scalar("key"), f64.scalar("counter")
	t.repeat(t.length("dst"), 16*ways, func() {
		var front, back value
		for i := range uint64(ways) {
			front = append(front, f64.AddInt(counter, t.words(4*i, 4*i+1))...)
			back = append(back, f64.AddInt(counter, t.words(4*i+2, 4*i+3))...)
		}
		f64.update(counter, "add", counter, f64.Pattern(4*ways))
		w := f32.philox(key, f32.do("uzp1", front, back), f32.do("uzp2", front, back))
		z0, z2 := transform(w[0], w[1])
		z1, z3 := transform(w[2], w[3])
		for i := range ways {
			for _, r := range f32.transposed(value{z0[i], z1[i], z2[i], z3[i]}) {
				v := value{r}
				if t.Float == table.F64 {
					v = t.widened(r)
				}
				t.store(v, dst, width(len(v)))
				t.skip(len(v)*vectorBytes, dst)
			}
		}
	})
}

// philox returns the four words of the counters with the given halves.
func (t element) philox(key, low, high value) [4]value {
	x := [4]value{low, high, t.Pattern(0), t.Pattern(0)}
	keys := [2]value{t.spread(key, 0), t.spread(key, 1)}
	for round := range formula.PhiloxRounds {
		var next [4]value
		for half, multiplier := range formula.PhiloxMultipliers {
			m, other := t.Pattern(multiplier), 1-half
			if round > 0 {
				keys[other] = t.AddInt(keys[other], t.Pattern(formula.PhiloxIncrements[other]))
			}
			front := t.each(0x2ea0c000, "umull v@.2d, v@.2s, v@.2s", x[2*half], m)
			back := t.each(0x6ea0c000, "umull2 v@.2d, v@.4s, v@.4s", x[2*half], m)
			next[2*other] = t.Xor(t.do("uzp2", front, back), t.Xor(x[2*other+1], keys[other]))
			next[2*other+1] = t.do("uzp1", front, back)
		}
		x = next
	}
	return x
}

func (t element) unit(word value) value {
	return t.Mul(t.do("scvtf", t.ShiftRight(word, 8)), t.math().Constant(0x1p-24))
}

func (t element) boxMuller(radius, angle value) (value, value) {
	constant := t.math().Constant
	horner := func(x value, series []float64) value {
		sum := constant(series[len(series)-1])
		for i := len(series) - 2; i >= 0; i-- {
			sum = t.Add(t.Mul(sum, x), constant(series[i]))
		}
		return sum
	}
	u := t.SubInt(t.do("scvtf", t.Or(t.ShiftRight(radius, 1), t.Pattern(1))), t.Pattern(formula.SqrtHalf+31<<23))
	octaves := t.Mul(t.do("scvtf", t.shiftRightSigned(u, 23)), constant(-2*math.Ln2))
	z := t.Sub(t.AddInt(t.And(u, t.Pattern(1<<23-1)), t.Pattern(formula.SqrtHalf)), constant(1))
	r := t.Xor(t.Sqrt(t.Add(t.Mul(z, horner(z, formula.LogSeries)), octaves)), t.ShiftLeft(angle, 31))
	x := t.Mul(t.do("scvtf", angle), constant(0x1p-31))
	square := t.Mul(x, x)
	return t.Mul(r, horner(square, formula.CosSeries)), t.Mul(r, t.Mul(x, horner(square, formula.SinSeries)))
}
