// Package kernel holds the numerical loops that compiled graphs and solvers run on.
//
// On amd64 with AVX2 and FMA the loops are assembly; elsewhere, and with the purego build tag, each has a twin in Go
// that agrees within rounding. Nothing allocates after construction, no result depends on the number of threads,
// and the output of an elementwise kernel may be one of its inputs.
//
// # Accuracy
//
// Arithmetic, square roots and comparisons are correctly rounded. The vector forms of the other functions are within
// these bounds of the true value, in units in the last place, for both types and over their whole range, subnormal
// arguments and results included. They treat NaN, infinities and signed zeros as package math does.
//
//	Exp, Log                   1.5
//	Log2, Log1p, Expm1         2
//	Sin, Cos                   2
//	Tanh, Sigmoid, Softplus    3
//
// Pow, and Sin and Cos of angles beyond ±65536, are those of package math.
//
// # Assembly
//
// The module in the folder asm writes the .s files of this package and of package random. After changing it, run
//
//	go generate -C internal/kernel/asm
package kernel

import "unsafe"

// Float is the element type of every kernel.
type Float interface{ float32 | float64 }

// sizeOf is the size of T in bytes, a constant in each instantiation.
func sizeOf[T Float]() int { return int(unsafe.Sizeof(T(0))) }

// lanes is the number of elements in a vector.
func lanes[T Float]() int { return 32 / int(unsafe.Sizeof(T(0))) }

// variant selects body v of an assembly routine, for elements of type T.
func variant[T Float](v int) int { return 2*v + int(unsafe.Sizeof(T(0)))/8 }

// first is the address of x for an assembly routine, once it is checked to hold the n elements that will be used.
func first[T Float](x []T, n int) *byte {
	return (*byte)(unsafe.Pointer(unsafe.SliceData(x[:n:len(x)])))
}

func address[T any](x *T) *byte { return (*byte)(unsafe.Pointer(x)) }

// span is the number of elements from the first to the last of a matrix that is not empty.
func span(rows, cols, row, col int) int { return (rows-1)*row + (cols-1)*col + 1 }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, b int) int { return ceilDiv(a, b) * b }

// share returns the bounds of part i when n items are split evenly into parts.
func share(n, parts, i int) (from, to int) { return n * i / parts, n * (i + 1) / parts }
