// Package kernel holds the numerical loops that compiled graphs and solvers run on.
//
// Each instruction set has a table of routines, and the best that the processor can run is chosen once. The portable
// table is written in Go, and is the only one under the purego build tag; the others agree with it within rounding.
// Nothing allocates after construction, no result depends on the number of threads,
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
// The module in the folder asm writes each set's .s file and the Go file that installs it. After changing it, run
//
//	go generate -C internal/kernel/asm
package kernel

import "unsafe"

// Float is the element type of every kernel.
type Float interface{ float32 | float64 }

// sizeOf is the size of T in bytes, a constant in each instantiation.
func sizeOf[T Float]() int { return int(unsafe.Sizeof(T(0))) }

// span is the number of elements from the first to the last of a matrix that is not empty.
func span(rows, cols, row, col int) int { return (rows-1)*row + (cols-1)*col + 1 }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, b int) int { return ceilDiv(a, b) * b }

// share returns the bounds of part i when n items are split evenly into parts.
func share(n, parts, i int) (from, to int) { return n * i / parts, n * (i + 1) / parts }
