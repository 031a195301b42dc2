package neon

import (
	"math"

	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// A fold is a reduction. Its instruction with a p appended merges neighbouring lanes.
type fold struct {
	name, instruction string
	identity          float64
}

var (
	sum     = fold{"sum", "fadd", 0}
	maximum = fold{"max", "fmax", math.Inf(-1)}
)

func (t element) reductions() {
	t.set.Size(t.Float, "longSum", 1<<12)
	for _, f := range []fold{sum, maximum} {
		t.routine(f.name+"Rows", func() { t.foldRows(f) })
		t.routine(f.name+"Columns", func() { t.foldColumns(f) })
	}
	// total emits a sum of products, of type to, over the named operands.
	total := func(field string, to element, names []string, add func(sums value, operands ...value)) {
		t.routine(field, func() {
			var pointers []*register
			for _, name := range names {
				pointers = append(pointers, t.param(name))
			}
			sums := to.constants(0, 4)
			t.sweep(t.length("x"), pointers, []width{4, 1}, func(w width) {
				var operands []value
				for _, p := range pointers {
					operands = append(operands, t.load(p, w))
				}
				add(sums[:len(operands[0])], operands...)
			})
			t.op(to.moveSingle()+"F@, "+address(t.signature.Results().Lookup("result")), to.collapse(sum, sums)[0])
		})
	}
	total("dot", t, []string{"x", "y"}, func(sums value, v ...value) { t.update(sums, "fmla", v...) })
	total("zeroIfFinite", t, []string{"x"}, func(sums value, v ...value) { t.update(sums, "fmla", v[0], t.Pattern(0)) })
	double := t.as(table.F64)
	total("sumSquares", double, []string{"x"}, func(sums value, v ...value) {
		for i, r := range v[0] {
			x := value{r}
			if t.Float == table.F32 {
				x = t.widened(r)
			}
			double.accumulate(sums[i], x, x)
		}
	})
}

// accumulate adds the products of all the registers of a and b to one sum.
func (t element) accumulate(sum *register, a, b value) {
	for i := range a {
		t.update(value{sum}, "fmla", a[i:i+1], b[i:i+1])
	}
}

// collapse folds four registers into the first lane of one.
func (t element) collapse(f fold, v value) value {
	v = t.do(f.instruction, v[:2], v[2:])
	v = t.do(f.instruction, v[:1], v[1:])
	for lanes := t.lanes(); lanes > 1; lanes /= 2 {
		v = t.do(f.instruction+"p", v, v)
	}
	return v
}

func (t element) foldRows(f fold) {
	dst, x := t.param("dst"), t.param("x")
	t.repeat(t.length("dst"), 1, func() {
		results := t.constants(f.identity, 4)
		t.sweep(t.param("n"), []*register{x}, []width{4, 1}, func(w width) {
			var v value
			if w == single && f == maximum {
				v = t.broadcast(x) // zeros in the other lanes might win
			} else {
				v = t.load(x, w)
			}
			t.update(results[:len(v)], f.instruction, results, v)
		})
		t.store(t.collapse(f, results), dst, single)
		t.skip(t.Size, dst)
	})
}

// foldColumns reduces the middle axis of an (outer, n, inner) array.
func (t element) foldColumns(f fold) {
	dst, x, inner := t.param("dst"), t.param("x"), t.stride("inner")
	t.repeat(t.param("outer"), 1, func() {
		top := t.clone(x)
		t.sweep(t.param("inner"), []*register{dst, top}, []width{8, 2, 1}, func(w width) {
			results, p := t.constants(f.identity, max(1, int(w))), t.clone(top)
			t.repeat(t.param("n"), 1, func() {
				t.update(results, f.instruction, results, t.load(p, w))
				t.advance(p, inner)
			})
			t.store(results, dst, w)
		})
		t.op("MADD R@, R@, R@, R@", t.param("n"), x, inner, x)
	})
}
