package table

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/basinopt/basin/datasets/internal/array"
	"github.com/basinopt/basin/internal/spelling"
)

// fromArrays returns a table with a row for each index of x's first axis, and y, if any, as its last column.
func fromArrays(x, y *array.Array) (*Table, error) {
	switch {
	case x.IsText():
		return nil, errors.New("the features are strings; save numbers, or use CSV")
	case len(x.Shape) == 0:
		return nil, errors.New("the array is a single number, with no rows")
	}
	t := &Table{Rows: x.Shape[0], Labelled: y != nil}
	width := x.Len() / t.Rows
	if err := CheckSize(t.Rows, width); err != nil {
		return nil, err
	}
	if t.Columns = numbered(width); len(x.Shape) > 2 {
		t.Shape = x.Shape[1:]
	}
	var labels []Cell
	if y != nil {
		if len(y.Shape) == 0 || y.Shape[0] != t.Rows || y.Len() != t.Rows {
			return nil, fmt.Errorf("features of shape %v need one target for each row, not shape %v (for one-hot labels, save their argmax)", x.Shape, y.Shape)
		}
		label := Column{Name: "label"}
		for i := range t.Rows {
			if y.IsText() {
				labels = append(labels, label.word([]byte(y.Text(i))))
			} else {
				labels = append(labels, numberCell(y.Number(i)))
			}
		}
		t.Columns = append(t.Columns, label)
	}
	t.row = func(buffer []Cell, i int) []Cell {
		for j := range width {
			buffer[j] = numberCell(x.Number(i*width + j))
		}
		if labels != nil {
			buffer[width] = labels[i]
		}
		return buffer
	}
	return t, nil
}

// numberCell keeps a NaN's own payload from passing for a word.
func numberCell(v float64) Cell {
	if math.IsNaN(v) {
		return Cell(math.NaN())
	}
	return Cell(v)
}

// fromArchive pairs the arrays of an npz file by their customary names.
func fromArchive(z *array.Archive, o Options) (*Table, error) {
	find := func(stems string, part string) string {
		for stem := range strings.FieldsSeq(stems) {
			for _, name := range z.Names {
				if folded := spelling.FoldName(name); folded == stem+part || folded == part+stem {
					return name
				}
			}
		}
		return ""
	}
	const features, targets = "x features data images inputs arr0", "y labels label targets target arr1"
	x, y := find(features, ""), find(targets, "")
	var test *Table
	if x == "" {
		x, y = find(features, "train"), find(targets, "train")
		if testX := find(features, "test"); testX != "" {
			var err error
			if test, err = readPair(z, testX, find(targets, "test")); err != nil || x == "" {
				return test, err
			}
		}
	}
	if o.Target != "" && len(z.Names) > 1 {
		if test != nil && o.Target != y {
			return nil, fmt.Errorf("the targets of %q are %q; leave --target out", x, y)
		}
		y = o.Target
	}
	others := slices.DeleteFunc(slices.Clone(z.Names), func(name string) bool { return name == y })
	if len(others) == 1 {
		x = others[0]
	}
	if x == "" || x == y || y == "" && len(z.Names) > 1 && !o.Predicting {
		return nil, fmt.Errorf("cannot tell features from targets among the arrays %q; name them x and y, or give --target", z.Names)
	}
	t, err := readPair(z, x, y)
	if err != nil {
		return nil, err
	}
	if t.Test = test; t.Labelled {
		t.Columns[len(t.Columns)-1].Name = y
		t.notice("the features are array %q, of %q", x, z.Names)
	}
	return t, nil
}

func readPair(z *array.Archive, features, targets string) (*Table, error) {
	x, err := z.Read(features)
	if err != nil {
		return nil, err
	}
	var y *array.Array
	if targets != "" {
		if y, err = z.Read(targets); err != nil {
			return nil, err
		}
	}
	return fromArrays(x, y)
}
