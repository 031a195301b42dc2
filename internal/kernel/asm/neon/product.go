package neon

import (
	"fmt"
	"slices"

	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// A tile is the block of the result that stays in registers while k runs.
type tile struct {
	rows    int
	width   width
	last    *register // the offset of the last vector, which may overlap the one before
	offsets bool      // the rows of b start at the panel's offsets
	pairs   bool      // the operands hold pairs of bfloat16
}

// tileRows is the height of the tile of each width. 24 sums keep four pipes busy, and leave registers for the operands.
var tileRows = []int{8, 8, 8, 8, 6}

func (t element) products() {
	const filterGroup = 8
	t.set.Size(t.Float, "panelLanes", t.lanes())
	t.set.Size(t.Float, "panelVectors", len(tileRows)-1)
	t.set.Size(t.Float, "panelRows", 24)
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
	cRow := t.scaled(t.field("cRow"))
	s.last = t.minus(t.scaled(t.field("n")), vectorBytes)
	for _, height := range slices.Compact([]int{s.rows, min(s.rows, 4), min(s.rows, 2), 1}) {
		t.take(m, height, func() {
			left := t.rows(a, aRow, height)
			t.op("ADD R@, R@, R@", aRow, left[height-1], a)
			t.storeTile(s, t.sumTile(s, left, aRow, aCol, b), c, cRow)
		})
	}
}

// loadRow loads the vectors of a tile's row from one index to another.
func (t element) loadRow(s tile, row *register, from, to width) value {
	if s.width < 2 || to < s.width {
		return t.loadFrom(row, int(from)*vectorBytes, to-from)
	}
	return append(t.loadFrom(row, int(from)*vectorBytes, to-from-1), t.loadAt(row, s.last)...)
}

// sumTile returns the products of b with the rows of a that start at left.
func (t element) sumTile(s tile, left []*register, aRow, aCol, b *register) (sums []value) {
	for range left {
		sums = append(sums, t.constants(0, max(1, int(s.width))))
	}
	k, column, nextRow := t.field("k"), t.fetch("$0"), t.rowsOfB(s, b)
	// Where a's rows are contiguous, one load serves several steps. A core that decodes few instructions needs that.
	severalSteps := func() {
		var xs value
		for _, row := range left {
			xs = append(xs, t.loadAt(row, column)...)
		}
		for lane := range t.lanes() {
			nextRow(func(row *register) {
				for j := width(0); j < s.width; j += 2 { // two registers are left
					right := t.loadRow(s, row, j, j+2)
					for i, x := range xs {
						t.multiplyAdd(s, sums[i][j:j+2], right, x, lane)
					}
				}
			})
		}
		t.skip(vectorBytes, column)
	}
	// Where its columns are, one load serves several rows.
	severalRows := func() {
		var right value
		nextRow(func(row *register) { right = t.loadRow(s, row, 0, s.width) })
		for i := 0; i < len(left); i += t.lanes() {
			top := min(i, len(left)-t.lanes())
			x := t.loadAt(left[top], column)[0]
			for row := i; row < top+t.lanes(); row++ {
				t.multiplyAdd(s, sums[row], right, x, row-top)
			}
		}
		t.advance(column, aCol)
	}
	oneStep := func() {
		var right value
		nextRow(func(row *register) { right = t.loadRow(s, row, 0, s.width) })
		for i, row := range left {
			x := vector()
			t.op(t.moveSingle()+"(R@)(R@), F@", row, column, x)
			t.multiplyAdd(s, sums[i], right, x, 0)
		}
		t.advance(column, aCol)
	}
	if s.width == 4 && len(left) == s.rows {
		t.compare(aCol, t.Size)
		t.unless("BNE", func() { t.take(k, t.lanes(), severalSteps) })
		if !s.offsets && !s.pairs { // whose left operands never lie so
			t.compare(aRow, t.Size)
			t.unless("BNE", func() { t.take(k, 1, severalRows) })
		}
	}
	t.compare(k, 0)
	t.unless("BEQ", func() { t.repeat(k, 1, oneStep) })
	return sums
}

// storeTile writes or adds the sums to c, and moves c past them.
func (t element) storeTile(s tile, sums []value, c, cRow *register) {
	add := general()
	t.op("MOVBU panel_add(R@), R@", t.param("p"), add)
	t.compare(add, 0)
	t.unless("BEQ", func() {
		p := t.clone(c)
		for _, row := range sums {
			t.update(row, "fadd", row, t.loadRow(s, p, 0, s.width))
			t.advance(p, cRow)
		}
	})
	for _, row := range sums {
		if s.width < 2 {
			t.store(row, c, s.width)
		} else {
			t.store(row, c, s.width-1)
			t.word(0x3ca06800, "str q@, [x@, x@]", row[s.width-1], c, s.last)
		}
		t.advance(c, cRow)
	}
}

// multiplyAdd adds to sums the product of right and one lane of x.
func (t element) multiplyAdd(s tile, sums, right value, x *register, lane int) {
	word := uint32(lane * t.Size / 4)
	index := word>>1<<11 | word&1<<21
	if s.pairs {
		t.into(sums, 0x4f40f000|index, fmt.Sprintf("bfdot v@.4s, v@.8h, v@.2h[%d]", lane), right, value{x})
		return
	}
	text := fmt.Sprintf("%s, v@.%s[%d]", syntax("fmla", t.arrangement(), 1), t.arrangement()[1:], lane)
	t.into(sums, t.sized(0x4f801000)|index, text, right, value{x})
}

// rowsOfB returns a function that emits its argument on the next row of b.
func (t element) rowsOfB(s tile, b *register) func(use func(row *register)) {
	if s.offsets {
		offsets := t.field("offsets")
		return func(use func(*register)) {
			offset := general()
			t.op("MOVD.P 8(R@), R@", offsets, offset)
			use(t.index(b, offset))
		}
	}
	row, bRow := t.clone(b), t.scaled(t.field("bRow"))
	return func(use func(*register)) {
		use(row)
		t.advance(row, bRow)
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
