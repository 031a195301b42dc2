// Package parquet lets a datasets.File be a Parquet file. Import it for that effect alone:
//
//	import _ "github.com/basinopt/basin/datasets/parquet"
//
// It is a package apart so that other programs do not link its codecs.
package parquet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/basinopt/basin/datasets/internal/array"
	"github.com/basinopt/basin/datasets/internal/table"
)

func init() { table.ReadParquet = read }

// A leaf is a column of the file that has one value a row or, for text, a list.
type leaf struct {
	*parquet.Column
	name string
}

func read(r io.Reader, o table.Options) (t *table.Table, err error) {
	defer func() {
		if p := recover(); p != nil { // the library trusts much of what a file says
			t, err = nil, fmt.Errorf("the Parquet file is damaged: %v", p)
		}
	}()
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("the Parquet file is damaged or cut short: %w", err)
	}
	leaves, lists, last := findLeaves(file, o.Verbatim)
	if err := checkSize(file, len(leaves)); err != nil {
		return nil, err
	}
	var names []string
	for _, l := range leaves {
		names = append(names, l.name)
	}
	if t = table.New(names, o); lists != nil {
		t.Notice("left out as lists or maps: %.200s", fmt.Sprintf("%q", lists))
	}
	t.Last, t.Exact = last, true
	t.Literal = func(_, j int) bool { return t.Columns[j].List || isLiteral(leaves[j].Type()) }
	for _, group := range file.RowGroups() {
		for j, first := 0, t.Rows; j < len(leaves); j++ {
			read := readChunk
			if t.Columns[j].List = isList(leaves[j].Column); t.Columns[j].List {
				read = readLists
			}
			rows, err := read(t, first, j, leaves[j].Column, group.ColumnChunks())
			if err == nil && int64(rows) != group.NumRows() {
				err = fmt.Errorf("%d values for %d rows", rows, group.NumRows())
			}
			if err != nil {
				return nil, fmt.Errorf("the Parquet file is damaged, in column %q: %w", names[j], err)
			}
		}
	}
	t.Settle(o.Decimal, false)
	return t, nil
}

// findLeaves returns the columns that can be read, and the names of those that cannot, of which last ends the file.
// pandas stores its index last. Here it comes first, as in pandas' CSV, and so is not taken for the target.
func findLeaves(file *parquet.File, withLists bool) (leaves []leaf, lists []string, last string) {
	var frame struct {
		Index []any `json:"index_columns"`
	}
	description, _ := file.Lookup("pandas")
	_ = json.Unmarshal([]byte(description), &frame) // without it there is no index
	var indices []leaf
	var visit func(c *parquet.Column)
	visit = func(c *parquet.Column) {
		name := strings.Join(c.Path(), ".")
		switch {
		case withLists && isList(c):
			leaves = append(leaves, leaf{Column: c, name: name})
		case c.MaxRepetitionLevel() > 0:
			lists, last = append(lists, c.Path()[0]), c.Path()[0]
		case !c.Leaf():
			for _, inner := range c.Columns() {
				visit(inner)
			}
		case strings.HasPrefix(name, "__index_level_"):
			indices = append(indices, leaf{Column: c})
		case slices.Contains(frame.Index, any(name)):
			indices = append(indices, leaf{Column: c, name: name})
		default:
			leaves, last = append(leaves, leaf{Column: c, name: name}), ""
		}
	}
	for _, c := range file.Root().Columns() {
		visit(c)
	}
	return append(indices, leaves...), lists, last
}

func checkSize(file *parquet.File, columns int) error {
	var rows, size float64 // which cannot wrap around
	for _, group := range file.Metadata().RowGroups {
		rows += float64(max(group.NumRows, 0))
		for _, chunk := range group.Columns {
			size += float64(max(chunk.MetaData.TotalUncompressedSize, 0))
		}
	}
	switch {
	case rows == 0 || columns == 0:
		return errors.New("the file has no rows, or no column of single values")
	case rows > table.MaxLines || size > float64(array.MaxBytes):
		return fmt.Errorf("%.0f rows in %.0f bytes are past the limit of %d rows or %d bytes", rows, size, table.MaxLines, array.MaxBytes)
	}
	return table.CheckSize(int(rows), columns)
}

// readChunk fills column j from row first on.
func readChunk(t *table.Table, first, j int, c *parquet.Column, chunks []parquet.ColumnChunk) (rows int, err error) {
	cell := cellMaker(chunks[c.Index()].Type(), &t.Columns[j])
	err = eachValue(chunks[c.Index()], func(v parquet.Value) error {
		rows++
		return setCell(t, first+rows-1, j, cell(v, first+rows-1))
	})
	return rows, err
}

// setCell fills a cell. The first column adds the rows.
func setCell(t *table.Table, i, j int, cell table.Cell) error {
	if j == 0 {
		if _, err := t.Append(0); err != nil {
			return err
		}
	} else if i == t.Rows {
		return errors.New("more values than rows")
	}
	t.Row(nil, i)[j] = cell
	return nil
}

func eachValue(chunk parquet.ColumnChunk, use func(parquet.Value) error) (err error) {
	reader, values := parquet.NewColumnChunkValueReader(chunk), make([]parquet.Value, 256)
	defer reader.Close()
	for err == nil {
		var n int
		n, err = reader.ReadValues(values)
		for _, v := range values[:n] {
			if err := use(v); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
