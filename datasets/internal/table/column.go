package table

import (
	"math"
	"strconv"

	"github.com/x448/float16"
)

// A Cell is a number, or a NaN whose payload tells what it is instead. Its [Column] reads it.
type Cell float64

// box makes a cell that is an index into Words (kind 'w'), or the digits of 1.234 or 1,234 (kind '.' or ',').
func box(kind byte, payload int) Cell {
	return Cell(math.Float64frombits(0x7ffc<<48 | uint64(kind)<<32 | uint64(uint32(payload))))
}

func (c Cell) unbox() (kind byte, payload int) {
	if bits := math.Float64bits(float64(c)); bits>>48 == 0x7ffc {
		return byte(bits >> 32), int(int32(bits))
	}
	return 0, 0
}

// NumberCell returns a cell that holds v, or nothing if v is a NaN, whose own payload must not pass for a word.
func NumberCell(v float64) Cell {
	if math.IsNaN(v) {
		return Cell(math.NaN())
	}
	return Cell(v)
}

// Word returns the cell's index in its column's Words, if it is there.
func (c Cell) Word() (int, bool) {
	kind, i := c.unbox()
	return i, kind == 'w'
}

// A Column holds what its cells have in common.
type Column struct {
	Name string
	// Words are the distinct cells as written. Numbers are among them, in case they are labels, until there are too many.
	Words []Word
	Err   error // why the numbers cannot be trusted, which matters only if the column is used
	List  bool  // it is one of Parquet's lists, written as JSON
	Bits  int   // 16 or 32 if they were stored as floats of that size, else 0

	index    map[string]int
	room     int // for more numbers in Words
	verbatim bool
	marks
}

// A Word is a cell's text.
type Word struct {
	Text  string
	Row   int  // the first that has it
	Value Cell // for [Column.Number]
}

func (o Options) newColumn(name string, j, columns int) Column {
	return Column{Name: name, index: map[string]int{}, room: o.Spellings(name, j, columns), verbatim: o.Verbatim, marks: marks{sentinels: o.Sentinels}}
}

// Parse returns the cell for a text in the given row. Its number may be in doubt until [Table.Settle].
func (c *Column) Parse(text []byte, row int) Cell {
	if !c.verbatim {
		text = trim(text)
	}
	if c.room > 0 {
		if i, known := c.index[string(text)]; known {
			return box('w', i)
		}
	}
	value := NumberCell(math.NaN())
	if n, ok := parseNumber(text); ok && !c.verbatim && c.admit(n, text, row) {
		if value = n.cell(); c.room == 0 {
			return value
		}
		c.room--
	} else if i, known := c.index[string(text)]; known {
		return box('w', i)
	}
	c.Words = append(c.Words, Word{string(text), row, value})
	c.index[c.Words[len(c.Words)-1].Text] = len(c.Words) - 1
	return box('w', len(c.Words)-1)
}

// Number returns the value of a cell, or NaN if it is not a number.
func (c *Column) Number(cell Cell) float64 {
	switch kind, n := cell.unbox(); kind {
	case 0:
		return float64(cell)
	case 'w':
		return c.Number(c.Words[n].Value)
	case c.decimal:
		return float64(n) / 1000
	default:
		return float64(n)
	}
}

// Text returns a cell as text.
func (c *Column) Text(cell Cell) string {
	if i, ok := cell.Word(); ok {
		return c.Words[i].Text
	} else if v := c.Number(cell); !math.IsNaN(v) {
		return strconv.FormatFloat(v+0, 'f', -1, 64) // adding 0 turns -0 into 0
	}
	return ""
}

// Shortest returns the number with the fewest digits that the column would store as v: 0.1 for the float32 nearest to it.
func (c *Column) Shortest(v float64) float64 {
	for digits := 1; c.Bits != 0 && v != math.Trunc(v) && digits <= 9; digits++ {
		short, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64)
		stored := float32(short)
		if c.Bits == 16 {
			stored = float16.Fromfloat32(stored).Float32()
		}
		if float64(stored) == v {
			return short
		}
	}
	return v
}
