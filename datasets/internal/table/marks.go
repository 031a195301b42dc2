package table

import "fmt"

// A sighting is the first cell of a column that showed something.
type sighting struct {
	line int
	text string
}

func (s *sighting) see(line int, text []byte) {
	if s.line == 0 {
		*s = sighting{line, string(text)}
	}
}

// marks is what the cells of a column have shown of its decimal mark.
type marks struct {
	point, comma           sighting // proofs
	pointDoubt, commaDoubt sighting // cells such as 1.234 and 1,234
	numbers                int
	unit                   rune
}

// cell records n and returns it as a cell, which settleMarks finishes if it is in doubt.
func (m *marks) cell(n number, line int, text []byte) Cell {
	m.numbers++
	switch {
	case n.mark == '.':
		m.point.see(line, text)
	case n.mark == ',':
		m.comma.see(line, text)
	case n.doubt == '.':
		m.pointDoubt.see(line, text)
		return box(pointBox, int32(n.value))
	case n.doubt == ',':
		m.commaDoubt.see(line, text)
		return box(commaBox, int32(n.value))
	}
	return Cell(n.value)
}

// decide returns the column's decimal mark: the one given, else the one it proves, else the rest of the file's.
func (m *marks) decide(given, others byte) (byte, error) {
	switch {
	case m.point.line > 0 && m.comma.line > 0:
		return '.', fmt.Errorf("%q on line %d has a decimal point but %q on line %d a decimal comma; use one throughout",
			m.point.text, m.point.line, m.comma.text, m.comma.line)
	case given == ',' && m.point.line > 0:
		return '.', fmt.Errorf("%q on line %d has a decimal point, against --decimal comma", m.point.text, m.point.line)
	case given == '.' && m.comma.line > 0:
		return ',', fmt.Errorf("%q on line %d has a decimal comma, against --decimal point", m.comma.text, m.comma.line)
	case given != 0:
		return given, nil
	case m.point.line > 0:
		return '.', nil
	case m.comma.line > 0:
		return ',', nil
	case others != 0:
		return others, nil
	}
	for _, s := range []sighting{m.commaDoubt, m.pointDoubt} {
		if s.line > 0 {
			return '.', fmt.Errorf("%q on line %d may have three decimals or a thousands separator; say which mark is decimal with --decimal point or --decimal comma", s.text, s.line)
		}
	}
	return '.', nil
}

// fileMark returns the decimal mark on which the columns of numbers agree, or 0.
func (b *builder) fileMark() byte {
	var point, comma, commaDoubt bool
	for j, m := range b.marks {
		if m.numbers >= len(b.Columns[j].Words) {
			point = point || m.point.line > 0
			comma = comma || m.comma.line > 0
			commaDoubt = commaDoubt || m.commaDoubt.line > 0
		}
	}
	switch {
	case comma && !point:
		return ','
	case point && !comma:
		return '.'
	case !comma && !commaDoubt && b.separator != ';': // nothing hints at a land of decimal commas
		return '.'
	}
	return 0
}

// settleMarks gives the cells that were in doubt their values.
func (b *builder) settleMarks(given byte) {
	others := b.fileMark()
	decimal, doubts := make([]byte, len(b.Columns)), false
	for j, m := range b.marks {
		decimal[j], b.Columns[j].Err = m.decide(given, others)
		grouped := m.commaDoubt
		if decimal[j] == ',' {
			grouped = m.pointDoubt
		}
		if grouped.line > 0 && given == 0 && b.Columns[j].Err == nil {
			b.notice("column %q: %q on line %d is read as having a thousands separator", b.Columns[j].Name, grouped.text, grouped.line)
		}
		doubts = doubts || m.pointDoubt.line > 0 || m.commaDoubt.line > 0
	}
	for i := 0; doubts && i < b.Rows; i++ {
		row := b.cells.row(nil, i)
		for j, c := range row {
			switch kind, digits := c.unbox(); {
			case kind != pointBox && kind != commaBox:
			case (kind == pointBox) == (decimal[j] == '.'):
				row[j] = Cell(digits) / 1000
			default:
				row[j] = Cell(digits)
			}
		}
	}
}
