package device

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/basinopt/basin/internal/kernel"
)

// A Precision is the type of a product's operands.
type Precision int64

// The precisions. The result is float64 for the last, and otherwise float32.
const (
	Float32 Precision = iota
	BFloat16
	Float64
)

// PrecisionOf returns that of T.
func PrecisionOf[T kernel.Float]() Precision {
	if SizeOf[T]() == 4 {
		return Float32
	}
	return Float64
}

// A Matrix places element (i, j) of the b-th of a batch at b*Batch + i*Row + j*Col elements from its address.
type Matrix struct {
	Address         uint64
	Batch, Row, Col int
}

// A Product sets C to A·B, or adds that, for each of a batch of M×K and K×N matrices.
// The operands must be [Matrix.Regular]. C's rows are contiguous, and it overlaps neither.
type Product struct {
	Batch, M, N, K int
	C, A, B        Matrix
	Precision      Precision
	Add            bool
}

// A Gemm is a Product in the terms of BLAS, whose matrices lie column by column. Every field is one word.
type Gemm struct {
	Batch, M, N, K int64
	C, A, B        Operand
	Precision      Precision
	Beta           int64
}

// An Operand is a batch of matrices for BLAS.
type Operand struct {
	Address                     uint64
	Transposed, Leading, Stride int64
}

// Regular reports whether BLAS can read a matrix of that shape: it lies by rows or by columns, which do not overlap.
func (m Matrix) Regular(rows, cols int) bool { return m.operand(rows, cols).Leading > 0 }

// operand describes the transpose of m, which is what BLAS sees in a matrix that lies by rows.
func (m Matrix) operand(rows, cols int) Operand {
	leading := func(lines, stride, length, step int) int64 {
		if lines == 1 {
			stride = length
		}
		if length > 1 && step != 1 || stride < length || stride > math.MaxInt32 {
			return 0
		}
		return int64(stride)
	}
	o := Operand{Address: m.Address, Leading: leading(rows, m.Row, cols, m.Col), Stride: int64(m.Batch)}
	if o.Leading == 0 {
		o.Transposed, o.Leading = 1, leading(cols, m.Col, rows, m.Row)
	}
	return o
}

// Multiply queues a product, as Cᵀ = Bᵀ·Aᵀ.
func (q *Queue) Multiply(p Product) {
	g := Gemm{
		Batch: int64(p.Batch), M: int64(p.N), N: int64(p.M), K: int64(p.K), Precision: p.Precision,
		C: p.C.operand(p.M, p.N), A: p.B.operand(p.K, p.N), B: p.A.operand(p.M, p.K),
	}
	if p.Add {
		g.Beta = 1
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if min(g.A.Leading, g.B.Leading, g.C.Leading) == 0 || g.C.Transposed != 0 || max(p.Batch, p.M, p.N, p.K) > math.MaxInt32 {
		q.fail(fmt.Errorf("cuBLAS cannot take the product %+v", p))
	}
	if q.ready(true) {
		words := Elements[uint64](Bytes(unsafe.Slice(&g, 1)))
		q.tape = append(append(q.tape, multiply, uint64(len(words))), words...)
	}
}
