//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// vector reports whether the assembly routines may run. None of them accepts an empty operand.
var vector = cpu.X86.HasAVX2 && cpu.X86.HasFMA

//go:noescape
func unaryAVX2(variant int, dst, x *byte, n int)

//go:noescape
func binaryAVX2(variant int, dst, x, y *byte, rows, cols, xRow, yRow int)

//go:noescape
func updateAVX2(variant int, dst, x, y, grad, scalars *byte, n int)

//go:noescape
func foldRowsAVX2(variant int, dst, x, y *byte, rows, n int)

//go:noescape
func foldColumnsAVX2(variant int, dst, x *byte, outer, n, inner int)

//go:noescape
func panelAVX2(variant int, c, a, b *byte, offsets *int, m, n, k, cRow, aRow, aCol, bRow int, add bool)

//go:noescape
func matVecAVX2(variant int, c, a, x *byte, m, k, aRow int)

//go:noescape
func correlateAVX2(variant int, c, a, b *byte, offsets *int, m, k, aRow int)

//go:noescape
func copyRowsAVX2(variant int, dst, x *byte, rows, cols, dstRow, xRow int)

//go:noescape
func transposeAVX2(variant int, dst, x *byte, rows, cols, dstRow, xRow int)

//go:noescape
func pool2x2AVX2(variant int, y, x, dx *byte, rows, cols, xRow int)
