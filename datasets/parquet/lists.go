package parquet

import (
	"encoding/json"
	"strconv"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/basinopt/basin/datasets/internal/table"
)

// isList reports whether a column repeats, or is the group that Parquet wraps around one that does.
func isList(c *parquet.Column) bool {
	return c.Repeated() || len(c.Columns()) == 1 && c.Columns()[0].Repeated()
}

// readLists is readChunk for a list, such as a conversation, which it writes as JSON with the fields in their order.
func readLists(t *table.Table, first, j int, c *parquet.Column, chunks []parquet.ColumnChunk) (rows int, err error) {
	a, leaves := assembler{}, leavesOf(c)
	for _, leaf := range leaves {
		if err := eachValue(chunks[leaf.Index()], func(v parquet.Value) error {
			a[leaf] = append(a[leaf], v.Clone())
			return nil
		}); err != nil {
			return 0, err
		}
	}
	for ; err == nil && len(a[leaves[0]]) > 0; rows++ {
		text := a.appendField(nil, c, false)
		if string(text) == "null" {
			text = nil
		}
		err = setCell(t, first+rows, j, t.Columns[j].Parse(text, first+rows))
	}
	return rows, err
}

func leavesOf(c *parquet.Column) (leaves []*parquet.Column) {
	if c.Leaf() {
		return []*parquet.Column{c}
	}
	for _, inner := range c.Columns() {
		leaves = append(leaves, leavesOf(inner)...)
	}
	return leaves
}

// An assembler has the values that are left in each leaf. Their levels tell what is null, and where a list goes on.
type assembler map[*parquet.Column][]parquet.Value

func (a assembler) appendField(out []byte, c *parquet.Column, wrapped bool) []byte {
	leaves := leavesOf(c)
	absent := a[leaves[0]][0].DefinitionLevel() < c.MaxDefinitionLevel()
	for i := 0; absent && i < len(leaves); i++ {
		a[leaves[i]] = a[leaves[i]][1:]
	}
	switch {
	case absent && c.Repeated():
		return append(out, "[]"...)
	case absent:
		return append(out, "null"...)
	case !c.Repeated():
		return a.appendValue(out, c)
	}
	for mark := byte('['); ; mark = ',' {
		if out = append(out, mark); wrapped && len(c.Columns()) == 1 {
			out = a.appendField(out, c.Columns()[0], false)
		} else {
			out = a.appendValue(out, c)
		}
		if next := a[leaves[0]]; len(next) == 0 || next[0].RepetitionLevel() < c.MaxRepetitionLevel() {
			return append(out, ']')
		}
	}
}

func (a assembler) appendValue(out []byte, c *parquet.Column) []byte {
	if c.Leaf() {
		v := a[c][0]
		a[c] = a[c][1:]
		switch {
		case v.Kind() == parquet.Float:
			return strconv.AppendFloat(out, float64(v.Float()), 'g', -1, 32)
		case v.Kind() == parquet.Double:
			return strconv.AppendFloat(out, v.Double(), 'g', -1, 64)
		case isLiteral(c.Type()):
			return append(out, text(v, logicalType(c.Type()))...)
		}
		return appendString(out, text(v, logicalType(c.Type())))
	} else if !c.Repeated() && isList(c) {
		return a.appendField(out, c.Columns()[0], true)
	}
	mark := byte('{')
	for _, inner := range c.Columns() {
		out, mark = a.appendField(append(appendString(append(out, mark), inner.Name()), ':'), inner, false), ','
	}
	return append(out, '}')
}

// appendString keeps invalid bytes, so that the cell is refused if it is used.
func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string cannot fail
	if !utf8.ValidString(text) {
		quoted = []byte(text)
	}
	return append(out, quoted...)
}
