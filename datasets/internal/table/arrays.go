package table

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/basinopt/basin/datasets/internal/array"
	"github.com/basinopt/basin/internal/spelling"
)

// fromArrays returns a table with a row for each index of x's first axis, and y, if any, as its last column.
func fromArrays(x, y *array.Array, o Options) (*Table, error) {
	if x.IsText() || len(x.Shape) == 0 {
		return nil, errors.New("the features are strings, or a single value; save rows of numbers, or use CSV")
	}
	t, width := &Table{Rows: x.Shape[0], Labelled: y != nil}, x.Len()/x.Shape[0]
	if err := CheckSize(t.Rows, width); err != nil {
		return nil, err
	} else if y != nil && (len(y.Shape) == 0 || y.Shape[0] != t.Rows || y.Len() != t.Rows) {
		return nil, fmt.Errorf("features of shape %v need one target for each row, not shape %v (for one-hot labels, save their argmax)", x.Shape, y.Shape)
	}
	if t.Columns = numbered(1, width); len(x.Shape) > 2 {
		t.Shape = x.Shape[1:]
	}
	for j := range t.Columns {
		t.Columns[j].Bits = x.FloatBits()
	}
	var labels []Cell
	if y != nil {
		label := o.newColumn("label", 0, 1)
		label.verbatim, label.Bits = y.IsText(), y.FloatBits()
		for i := range t.Rows {
			if y.IsFloat() {
				labels = append(labels, NumberCell(y.Number(i)))
			} else {
				labels = append(labels, label.Parse([]byte(y.Text(i)), i))
			}
		}
		t.Columns = append(t.Columns, label)
	}
	t.Row = func(buffer []Cell, i int) []Cell {
		for j := range width {
			buffer[j] = NumberCell(x.Number(i*width + j))
		}
		if labels != nil {
			buffer[width] = labels[i]
		}
		return buffer
	}
	return t, nil
}

// readArrays reads features, and their targets from the file that o names or that lies beside an IDX file.
func readArrays(r *bufio.Reader, path string, isIDX bool, o Options) (*Table, error) {
	var y *array.Array
	x, err := array.Read(r)
	targets := filepath.Join(filepath.Dir(path), strings.NewReplacer("images", "labels", "idx3", "idx1").Replace(filepath.Base(path)))
	if info, err := os.Stat(o.Target); err == nil && !info.IsDir() {
		targets = o.Target
	} else if !isIDX || targets == filepath.Clean(path) {
		targets = ""
	}
	if err == nil && targets != "" && !o.Predicting {
		y, err = withFile(targets, o, array.Read)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("its labels are not at %s; give their file with File.Target", targets)
	} else if err != nil {
		return nil, err
	}
	t, err := fromArrays(x, y, o)
	if err == nil {
		t.Classes = isIDX && y != nil
	}
	return t, err
}

// readFolder reads the training and test images of a folder, each with its labels.
func readFolder(dir string, o Options) (t *Table, err error) {
	train, _ := fs.Glob(os.DirFS(dir), "train-images*")
	test, _ := fs.Glob(os.DirFS(dir), "t10k-images*")
	isFolder := func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err != nil || info.IsDir()
	}
	if train, test = slices.DeleteFunc(train, isFolder), slices.DeleteFunc(test, isFolder); len(train) == 0 || len(test) == 0 || o.Predicting {
		return nil, fmt.Errorf("%s is a folder; name a file (for training, a folder of train-images and t10k-images IDX files will also do)", dir)
	}
	if t, err = Read(filepath.Join(dir, slices.Max(train)), o); err == nil {
		o.Target = ""
		t.Test, err = Read(filepath.Join(dir, slices.Max(test)), o)
	}
	return t, err
}

// readArchive pairs the arrays of an npz file by their customary names.
func readArchive(r io.Reader, o Options) (*Table, error) {
	z, err := array.ReadNPZ(r)
	if err != nil {
		return nil, err
	}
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
			if test, err = readPair(z, testX, find(targets, "test"), o); err != nil || x == "" {
				return test, err
			}
		}
	}
	if o.Target != "" && len(z.Names) > 1 {
		if test != nil && o.Target != y {
			return nil, fmt.Errorf("the targets of %q are %q; leave File.Target out", x, y)
		}
		y = o.Target
	}
	if others := slices.DeleteFunc(slices.Clone(z.Names), func(name string) bool { return name == y }); len(others) == 1 {
		x = others[0]
	}
	if x == "" || x == y || y == "" && len(z.Names) > 1 && !o.Predicting {
		return nil, fmt.Errorf("cannot tell features from targets among the arrays %q; name them x and y, or give File.Target", z.Names)
	}
	t, err := readPair(z, x, y, o)
	if err != nil {
		return nil, err
	} else if t.Test = test; t.Labelled {
		t.Columns[len(t.Columns)-1].Name = y
		t.Notice("the features are array %q, of %q", x, z.Names)
	}
	return t, nil
}

func readPair(z *array.Archive, features, targets string, o Options) (*Table, error) {
	var y *array.Array
	x, err := z.Read(features)
	if err == nil && targets != "" {
		y, err = z.Read(targets)
	}
	if err != nil {
		return nil, err
	}
	return fromArrays(x, y, o)
}
