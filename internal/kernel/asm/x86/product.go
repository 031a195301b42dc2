package x86

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// A tile is the block of the result that stays in registers while k runs.
type tile struct {
	rows, vectors int
	narrow        bool // the panel is narrower than one vector
	offsets       bool // the rows of b start at offsets from a table
	pairs         bool // the operands hold pairs of bfloat16
	stream        bool // b comes from memory, so the next panel is fetched meanwhile
	halves        bool // b alone holds pairs: the first half of its rows in the low bits, and the rest in the high ones
}

// tileRows is the height of AVX2's tile for each number of vectors, from less than one up.
var tileRows = []int{8, 8, 6, 4}

// panels emits c (+)= a·b for panels of each width. The last vector of a panel may overlap the one before.
func (t element) panels() {
	set.Size(t.Float, "panelLanes", t.lanes())
	set.Size(t.Float, "panelVectors", len(tileRows)-1)
	set.Size(t.Float, "panelRows", 12)
	for vectors := range table.RowVectors + 1 {
		s := tile{rows: 1, vectors: max(vectors, 1), narrow: vectors == 0}
		if vectors < len(tileRows) {
			s.rows = tileRows[vectors]
		}
		t.routine(fmt.Sprintf("panels[%d]", vectors), func() { s.panel(t) })
		if s.offsets = true; vectors >= 2 && vectors < len(tileRows) {
			t.routine(fmt.Sprintf("offsetPanels[%d]", vectors), func() { s.panel(t) })
		}
	}
}

// streamPanels emits the widest panel for few rows, from a packed matrix as it lies.
func streamPanels() {
	s := tile{rows: tileRows[len(tileRows)-1], vectors: len(tileRows) - 1, stream: true}
	f32.routine("streamPanels[Exact]", func() { s.panel(f32) })
	s.halves = true
	f32.routine("streamPanels[BFloat16]", func() { s.panel(f32) })
}

const (
	cacheLine = 64
	// stepsAhead is how early AVX-512 asks for the rows of a packed panel, which outgrows the first-level cache.
	stepsAhead = 8
)

// field is a field of the routine's panel, at the offset that the compiler publishes in go_asm.h.
func field(name string) Mem { return Mem{Base: param("p"), Symbol: Symbol{Name: "panel_" + name}} }

// fieldBytes loads a field counted in elements and returns it in bytes.
func (t element) fieldBytes(name string) Register { return t.scaled(clone(field(name))) }

func (s tile) panel(t element) {
	c, a, m, aRow, aCol, last := param("c"), param("a"), clone(field("m")), t.fieldBytes("aRow"), t.fieldBytes("aCol"), t.fieldBytes("n")
	aRow3 := triple(aRow)
	var mask vec
	if s.narrow {
		mask = firstBytes(last)
	} else {
		SUBQ(U8(width), last)
	}
	column := func(row Register, j int) Mem {
		if j > 0 && j == s.vectors-1 {
			return indexed(row, last)
		}
		return at(row).Offset(j * width)
	}
	fetch := func(row Register, j int) vec {
		if s.narrow {
			return loadMasked(at(row), mask)
		}
		return load(column(row, j))
	}
	block := func(height int) {
		sums := zeros(height, s.vectors)
		if !s.offsets && s.rows > 1 && !s.narrow {
			s.prefetch(t, c, last, height)
		}
		fetchAhead := s.ahead()
		left := newRows(a, aRow, aRow3, height)
		s.steps(t, func(nextRow func(use func(Register)), widen func(vec) vec) {
			fetchAhead()
			nextRow(func(b Register) {
				if height == 1 {
					x := t.broadcast(left.row(0))
					for j, sum := range sums[0] {
						s.accumulate(t, sum, x, widen(fetch(b, j)))
					}
					return
				}
				var right []vec
				for j := range s.vectors {
					right = append(right, widen(fetch(b, j)))
					if width == cacheLine && !s.offsets && !s.pairs {
						PREFETCHT0(at(b).Offset((stepsAhead*s.vectors + j) * width))
					}
				}
				for i := range height {
					x := t.broadcast(left.row(i))
					for j, sum := range sums[i] {
						s.accumulate(t, sum, x, right[j])
					}
				}
			})
			left.advance(aCol)
		})
		cRow := t.fieldBytes("cRow")
		CMPB(field("add"), U8(0))
		unless(JEQ, func() {
			p := clone(c)
			for _, row := range sums {
				for j, v := range row {
					sum.merge(t, v, fetch(p, j))
				}
				ADDQ(cRow, p)
			}
		})
		for _, row := range sums {
			for j, v := range row {
				if s.narrow {
					t.storeFirst(v, at(c), last)
				} else {
					VMOVUPS(v, column(c, j))
				}
			}
			ADDQ(cRow, c)
		}
	}
	// Full tiles, then the rows left over in ever lower ones.
	for _, height := range []int{8, 6, 4, 3, 2, 1} {
		if height > s.rows || height == 6 && s.rows == 8 {
			continue
		}
		loop := label("tile")
		here(loop)
		CMPQ(m, U8(height))
		unless(JLT, func() {
			block(height)
			step := GP64()
			IMUL3Q(U8(height), aRow, step)
			ADDQ(step, a)
			SUBQ(U8(height), m)
			JMP(loop)
		})
	}
}

// steps emits the loop over k. Its body gets the rows of b, and what turns their vectors into numbers.
func (s tile) steps(t element, body func(nextRow func(use func(Register)), widen func(vec) vec)) {
	nextRow, k := s.rowsOfB(t), clone(field("k"))
	if !s.halves {
		repeat(k, func() { body(nextRow, func(v vec) vec { return v }) })
		return
	}
	INCQ(k)
	SHRQ(U8(1), k)
	repeat(k, func() { body(nextRow, func(v vec) vec { return t.shiftLeft(v, 16) }) })
	nextRow, k = s.rowsOfB(t), clone(field("k"))
	SHRQ(U8(1), k)
	unless(JZ, func() {
		repeat(k, func() { body(nextRow, func(v vec) vec { return and(v, t.pattern(0xffff0000)) }) })
	})
}

func (s tile) accumulate(t element, sum, x, y vec) {
	if s.pairs {
		VPDPWSSD(y, x, sum) // see standIn
	} else {
		t.accumulate(sum, x, y)
	}
}

// prefetch asks for a tile of c while its sums are taken, as the rows of a large matrix lie too far apart for the
// processor to look ahead. A short sum would only be slowed.
func (s tile) prefetch(t element, c, last Register, height int) {
	CMPQ(field("k"), U32(160))
	unless(JLT, func() {
		p, cRow := clone(c), t.fieldBytes("cRow")
		for range height {
			for offset := 0; offset < (s.vectors-1)*width; offset += cacheLine {
				PREFETCHT0(at(p).Offset(offset))
			}
			PREFETCHT0(indexed(p, last).Offset(width - 1))
			ADDQ(cRow, p)
		}
	})
}

// ahead claims a tile's share of the panel's ahead, and returns a function that emits a request for its next line.
// Only AVX-512's steps are long enough to hide that, but a stream would wait longer without it.
func (s tile) ahead() func() {
	if width < 64 && !s.stream {
		return func() {}
	}
	part := func(name string) Mem { return field("ahead+ahead_" + name) }
	address, step := param("a"), zeroed() // with nothing left, a line that is at hand
	CMPQ(part("tiles"), U8(0))
	unless(JEQ, func() {
		MOVQ(part("address"), address)
		MOVQ(part("step"), step)
		ADDQ(clone(part("tile")), part("address"))
		DECQ(part("tiles"))
	})
	return func() {
		PREFETCHT1(at(address))
		ADDQ(step, address)
	}
}

// rowsOfB returns a function that emits its argument on the next row of b.
func (s tile) rowsOfB(t element) func(use func(row Register)) {
	b := param("b")
	if !s.offsets {
		bRow := t.fieldBytes("bRow")
		return func(use func(Register)) {
			use(b)
			ADDQ(bRow, b)
		}
	}
	offsets := clone(field("offsets"))
	return func(use func(Register)) {
		use(t.lookUp(b, at(offsets)))
		ADDQ(U8(8), offsets)
	}
}

// lookUp is the address of the element of base whose index is at m.
func (t element) lookUp(base Register, m Mem) Register {
	p := clone(m)
	LEAQ(Mem{Base: base, Index: p, Scale: uint8(t.Size)}, p)
	return p
}

func zeros(rows, cols int) [][]vec {
	v := make([][]vec, rows)
	for i := range v {
		for range cols {
			v[i] = append(v[i], zero())
		}
	}
	return v
}

// totals sums the lanes of each of four vectors, and returns the four sums side by side.
func (t element) totals(v []vec) Op {
	pairs := func(a, b vec) vec {
		pick(t, VHADDPS, VHADDPD)(b, a, a)
		return a
	}
	low, high := pairs(v[0], v[1]), pairs(v[2], v[3])
	if t == f32 {
		all := pairs(low, high)
		return t.add(all, upperHalf(all)).AsX()
	}
	first, second := YMM(), YMM()
	VPERM2F128(U8(0x20), high, low, first)
	VPERM2F128(U8(0x31), high, low, second)
	return t.add(first, second)
}

// matVec emits c = a·x for at least eight contiguous rows of a.
func (t element) matVec() {
	const height = 8
	t.routine("matVec", func() {
		c, aRow, rest := param("c"), t.bytes("aRow"), t.bytes("x")
		aRow3, vectors := triple(aRow), clone(rest)
		SHRQ(U8(5), vectors)
		ANDQ(U8(width-1), rest)
		mask := firstBytes(rest)
		cover(minus(count("c"), height), height, func(i Register) {
			a, x := clone(i), param("x")
			IMULQ(aRow, a)
			ADDQ(argument("a"), a)
			left, sums := newRows(a, aRow, aRow3, height), zeros(1, height)[0]
			TESTQ(vectors, vectors)
			unless(JZ, func() {
				repeat(clone(vectors), func() {
					v := load(at(x))
					for r, sum := range sums {
						t.accumulate(sum, v, left.row(r))
					}
					left.advance(U8(width))
					ADDQ(U8(width), x)
				})
			})
			TESTQ(rest, rest)
			unless(JZ, func() {
				v := loadMasked(at(x), mask)
				for r, sum := range sums {
					t.accumulate(sum, v, loadMasked(left.row(r), mask))
				}
			})
			for r := 0; r < height; r += 4 {
				VMOVUPS(t.totals(sums[r:]), Mem{Base: c, Index: i, Scale: uint8(t.Size), Disp: r * t.Size})
			}
		})
	})
}

// correlate emits c[j*m+i] += a[i*aRow:][:k] · b[offsets[j]:][:k] for j < 3. m is a multiple of 4, and k of a vector.
func (t element) correlate() {
	const height = 4
	set.Size(t.Float, "filterGroup", height)
	t.routine("correlate", func() {
		c, a, aRow, k, groups := param("c"), param("a"), t.bytes("aRow"), t.bytes("k"), param("m")
		aRow3, b, offsets := triple(aRow), param("b"), param("offsets")
		var right []Register
		for j := range 3 {
			right = append(right, t.lookUp(b, at(offsets).Offset(8*j)))
		}
		SHRQ(U8(2), groups)
		repeat(groups, func() {
			left, sums, offset, loop := newRows(a, aRow, aRow3, height), zeros(3, height), zeroed(), label("loop")
			here(loop)
			var ys []vec
			for _, p := range right {
				ys = append(ys, load(indexed(p, offset)))
			}
			for i := range height {
				x := load(left.row(i))
				for j, y := range ys {
					t.accumulate(sums[j][i], x, y)
				}
			}
			left.advance(U8(width))
			ADDQ(U8(width), offset)
			CMPQ(offset, k)
			JLT(loop)
			p, cRow := clone(c), t.bytes("m")
			for _, row := range sums {
				total := t.totals(row)
				pick(t, VADDPS, VADDPD)(at(p), total, total)
				VMOVUPS(total, at(p))
				ADDQ(cRow, p)
			}
			ADDQ(U8(height*t.Size), c)
			LEAQ(Mem{Base: a, Index: aRow, Scale: height}, a)
		})
	})
}
