package graph

import (
	"errors"
	"fmt"
	"math"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/basinopt/basin/graph/internal/ir"
	"github.com/basinopt/basin/graph/internal/program"
	"github.com/basinopt/basin/internal/dense"
	"github.com/basinopt/basin/internal/kernel"
)

// Packing says how a [Frozen] holds its matrix w.
type Packing struct {
	// Transposed suits x·wᵀ, where the default suits x·w. Either product works either way.
	Transposed bool
	// BFloat16 rounds the elements to 8 significant bits, which halves the memory.
	// Products then round their other operand too, and sum in float32.
	BFloat16 bool
	// Int8 rounds the elements to 8-bit integers, with a scale for each 64 that the suited product
	// sums, which takes 27% of the memory. That product rounds its other operand to 16 bits.
	Int8 bool
}

func (p Packing) format() kernel.Format {
	switch {
	case p.BFloat16:
		return kernel.BFloat16
	case p.Int8:
		return kernel.Int8
	}
	return kernel.Exact
}

// A Frozen is a float32 matrix that never changes, packed once for products. It is a
// [gorgonia.Value]: bind it to an input before making a machine or taking a solver's
// first step. Any number of graphs and goroutines may share it.
//
// Mul and ByIndices along the rows read it as it is packed. Any other op unpacks a
// temporary copy at each run. Gorgonia's own machines cannot read it.
type Frozen struct {
	frozenMatrix
	packed *ir.Frozen
}

type frozenMatrix = program.Matrix

var _ gorgonia.Value = (*Frozen)(nil)

// Freeze packs a copy of a float32 matrix. The original is no longer needed.
func Freeze(matrix gorgonia.Value, packing Packing) (*Frozen, error) {
	if t, ok := matrix.(*tensor.Dense); !ok || t == nil || t.Dims() != 2 {
		return nil, fmt.Errorf("graph: Freeze needs a dense matrix, and got a %T of another kind or rank", matrix)
	}
	rows, columns := matrix.Shape()[0], matrix.Shape()[1]
	data, err := dense.Read(matrix, rows*columns, new([]float32))
	if err != nil {
		return nil, fmt.Errorf("graph: Freeze: %w", err)
	}
	return FreezeRows(rows, columns, packing, func(first int, dst []float32) error {
		copy(dst, data[first*columns:])
		return nil
	})
}

// FreezeRows packs a matrix that is never whole in memory. It calls fill in order of the
// rows, and each call writes as many as dst holds, from row first on.
func FreezeRows(rows, columns int, packing Packing, fill func(first int, dst []float32) error) (*Frozen, error) {
	const piece = 1 << 18 // elements
	switch {
	case rows < 1 || columns < 1 || rows > math.MaxInt32/columns:
		return nil, fmt.Errorf("graph: cannot freeze a matrix of %d×%d; it must have from 1 to 2³¹−1 elements", rows, columns)
	case fill == nil:
		return nil, errors.New("graph: the function that fills the rows is nil")
	case packing.BFloat16 && packing.Int8:
		return nil, errors.New("graph: a matrix is packed in BFloat16 or in Int8, not both")
	}
	k, n, step := rows, columns, max(1, piece/columns)
	if packing.Transposed {
		k, n = n, k
	} else if packing.Int8 { // rows that share their scales come together
		step = max(1, step/kernel.Int8Block) * kernel.Int8Block
	}
	f := &ir.Frozen{Packed: kernel.NewPacked[float32](k, n, packing.format()), Transposed: packing.Transposed}
	buffer := make([]float32, min(rows, step)*columns)
	for first := 0; first < rows; first += step {
		count := min(step, rows-first)
		if err := fill(first, buffer[:count*columns]); err != nil {
			return nil, err
		}
		if packing.Int8 && !kernel.Finite(buffer[:count*columns]) {
			return nil, errors.New("graph: the matrix has NaN or an infinity, which Int8 cannot hold")
		}
		f.Write(buffer, first, count)
	}
	return &Frozen{program.NewMatrix(f), f}, nil
}

// Shape returns the rows and columns, whatever the packing.
func (f *Frozen) Shape() tensor.Shape {
	rows, columns := f.packed.Shape()
	return tensor.Shape{rows, columns}
}

// Size returns the number of elements.
func (f *Frozen) Size() int { return f.Shape().TotalSize() }

// Data returns a new []float32 of the elements, row by row and rounded as they are held.
func (f *Frozen) Data() any {
	data := make([]float32, f.Size())
	f.packed.Read(data, 0, f.Shape()[0])
	return data
}

// Dtype returns float32, which is what products yield.
func (*Frozen) Dtype() tensor.Dtype { return tensor.Float32 }

// Type returns Gorgonia's type for a float32 matrix.
func (*Frozen) Type() hm.Type { return gorgonia.TensorType{Dims: 2, Of: tensor.Float32} }

// MemSize returns the bytes that the packed elements take.
func (f *Frozen) MemSize() uintptr { return uintptr(f.packed.Packed.Bytes()) }

// Uintptr returns zero: the elements are in no order that others could read.
func (*Frozen) Uintptr() uintptr { return 0 }

// Format prints the shape.
func (f *Frozen) Format(s fmt.State, _ rune) { _, _ = fmt.Fprintf(s, "frozen matrix %v", f.Shape()) }
