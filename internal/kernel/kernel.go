// Package kernel holds the numerical loops that compiled graphs and solvers run on.
package kernel

import "unsafe"

// Float is the element type of every kernel.
type Float interface{ float32 | float64 }

// sizeOf is the size of T in bytes, a constant in each instantiation.
func sizeOf[T Float]() int { return int(unsafe.Sizeof(T(0))) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
