package neon

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// A tile is the block of the result that stays in registers while k runs.
type tile struct {
	rows    int
	width   width // the last vector may overlap the one before
	offsets bool  // the rows of b start at the panel's offsets
	pairs   bool  // the operands hold pairs of bfloat16
}

// tileRows is the height of the tile of each width. 24 sums keep four pipes busy, and leave registers for the operands.
var tileRows = []int{8, 8, 8, 8, 6}

func (t element) products() {
	const filterGroup = 8
	t.set.Size(t.Float, "panelLanes", t.lanes())
	t.set.Size(t.Float, "panelVectors", len(tileRows)-1)
	t.set.Size(t.Float, "filterGroup", filterGroup)
	for vectors := range table.RowVectors + 1 {
		s := tile{rows: 1, width: width(vectors)}
		if vectors < len(tileRows) {
			s.rows = tileRows[vectors]
		}
		t.routine(fmt.Sprintf("panels[%d]", vectors), func() { t.panel(s) })
		if s.offsets = true; vectors >= 2 && vectors < len(tileRows) {
			t.routine(fmt.Sprintf("offsetPanels[%d]", vectors), func() { t.panel(s) })
		}
	}
	t.routine("matVec", t.matVec)
	t.routine("correlate", func() { t.correlate(filterGroup) })
}

// panel emits c (+)= a·b. A panel narrower than a vector goes column by column.
func (t element) panel(s tile) {
	c, b := t.param("c"), t.param("b")
	if s.width != single {
		t.tiles(s, c, b)
		return
	}
	t.repeat(t.field("n"), 1, func() {
		t.tiles(s, t.clone(c), b)
		t.skip(t.Size, c, b)
	})
}

// field loads a field of the routine's panel, from the offset that the compiler publishes in go_asm.h.
func (t element) field(name string) *register { return t.fetch("panel_"+name+"(R@)", t.param("p")) }

// tiles runs down a panel in full tiles, then takes the rows left over in ever lower ones.
func (t element) tiles(s tile, c, b *register) {
	a, m, aRow, aCol := t.param("a"), t.field("m"), t.scaled(t.field("aRow")), t.scaled(t.field("aCol"))
	cRow, last := t.scaled(t.field("cRow")), t.minus(t.scaled(t.field("n")), vectorBytes)
	load := func(row *register) value {
		if s.width < 2 {
			return t.load(row, s.width)
		}
		return append(t.load(row, s.width-1), t.loadAt(row, last)...)
	}
	for _, height := range slices.Compact([]int{s.rows, min(s.rows, 4), min(s.rows, 2), 1}) {
		t.take(m, height, func() {
			var sums []value
			for range height {
				sums = append(sums, t.constants(0, max(1, int(s.width))))
			}
			left, column, nextRow := t.rows(a, aRow, height), t.fetch("$0"), t.rowsOfB(s, b, load)
			t.op("ADD R@, R@, R@", aRow, left[height-1], a)
			t.repeat(t.field("k"), 1, func() {
				right := nextRow()
				for i, row := range left {
					x := vector()
					t.op(t.moveSingle()+"(R@)(R@), F@", row, column, x)
					t.multiplyAdd(s, sums[i], right, x)
				}
				t.advance(column, aCol)
			})
			add := general()
			t.op("MOVBU panel_add(R@), R@", t.param("p"), add)
			t.compare(add, 0)
			t.unless("BEQ", func() {
				p := t.clone(c)
				for _, row := range sums {
					t.update(row, "fadd", row, load(p))
					t.advance(p, cRow)
				}
			})
			for _, row := range sums {
				if s.width < 2 {
					t.store(row, c, s.width)
				} else {
					t.store(row, c, s.width-1)
					t.word(0x3ca06800, "str q@, [x@, x@]", row[s.width-1], c, last)
				}
				t.advance(c, cRow)
			}
		})
	}
}

// multiplyAdd adds to sums the product of right and the first lane of x.
func (t element) multiplyAdd(s tile, sums, right value, x *register) {
	if s.pairs {
		t.into(sums, 0x4f40f000, "bfdot v@.4s, v@.8h, v@.2h[0]", right, value{x})
	} else {
		t.into(sums, t.sized(0x4f801000), fmt.Sprintf("%s, v@.%s[0]", syntax("fmla", t.arrangement(), 1), t.arrangement()[1:]), right, value{x})
	}
}

// rowsOfB returns a function that loads the next row of b.
func (t element) rowsOfB(s tile, b *register, load func(row *register) value) func() value {
	if s.offsets {
		offsets := t.field("offsets")
		return func() value {
			offset := general()
			t.op("MOVD.P 8(R@), R@", offsets, offset)
			return load(t.index(b, offset))
		}
	}
	row, bRow := t.clone(b), t.scaled(t.field("bRow"))
	return func() value {
		v := load(row)
		t.advance(row, bRow)
		return v
	}
}

// totals sums the lanes of each register, and returns the sums side by side.
func (t element) totals(v value) value {
	for lanes := t.lanes(); lanes > 1; lanes /= 2 {
		var pairs value
		for i := 0; i < len(v); i += 2 {
			pairs = append(pairs, t.do("faddp", v[i:i+1], v[i+1:i+2])...)
		}
		v = pairs
	}
	return v
}

// matVec emits c = a·x for at least eight contiguous rows of a.
func (t element) matVec() {
	const height = 8
	aRow := t.stride("aRow")
	t.cover(t.length("c"), height, func(i *register) {
		left, x, sums := t.rows(t.rowAt(t.param("a"), i, aRow), aRow, height), t.param("x"), t.constants(0, height)
		t.sweep(t.length("x"), append(left, x), []width{4, 1}, func(w width) {
			v := t.load(x, w)
			for r, row := range left {
				t.accumulate(sums[r], t.load(row, w), v)
			}
		})
		t.store(t.totals(sums), t.index(t.param("c"), i), width(height/t.lanes()))
	})
}

// correlate emits c[j*m+i] += a[i*aRow:][:k] · b[offsets[j]:][:k] for j < 3. m is a multiple of height, and k of a vector.
func (t element) correlate(height int) {
	c, a, aRow, w := t.param("c"), t.param("a"), t.stride("aRow"), width(height/t.lanes())
	var right []*register
	for j := range 3 {
		right = append(right, t.index(t.param("b"), t.fetch(fmt.Sprintf("%d(R@)", 8*j), t.param("offsets"))))
	}
	t.repeat(t.param("m"), height, func() {
		left, offset := t.rows(a, aRow, height), t.fetch("$0")
		t.op("ADD R@, R@, R@", aRow, left[height-1], a)
		sums := []value{t.constants(0, height), t.constants(0, height), t.constants(0, height)}
		t.repeat(t.param("k"), t.lanes(), func() {
			var ys value
			for _, p := range right {
				ys = append(ys, t.loadAt(p, offset)...)
			}
			for i, row := range left {
				t.update(value{sums[0][i], sums[1][i], sums[2][i]}, "fmla", ys, t.loadAt(row, offset))
			}
			t.skip(vectorBytes, offset)
		})
		for j, p := range t.rows(c, t.stride("m"), 3) {
			t.store(t.Add(t.totals(sums[j]), t.load(p, w)), p, w)
		}
		t.skip(height*t.Size, c)
	})
}
