//go:build !amd64 || purego

package kernel

// vector is false, so the functions below are never called.
const vector = false

func unaryAVX2(variant int, dst, x *byte, n int)                          {}
func binaryAVX2(variant int, dst, x, y *byte, rows, cols, xRow, yRow int) {}
func updateAVX2(variant int, dst, x, y, grad, scalars *byte, n int)       {}
func foldRowsAVX2(variant int, dst, x, y *byte, rows, n int)              {}
func foldColumnsAVX2(variant int, dst, x *byte, outer, n, inner int)      {}
func panelAVX2(variant int, c, a, b *byte, offsets *int, m, n, k, cRow, aRow, aCol, bRow int, add bool) {
}
func matVecAVX2(variant int, c, a, x *byte, m, k, aRow int)                  {}
func correlateAVX2(variant int, c, a, b *byte, offsets *int, m, k, aRow int) {}
func copyRowsAVX2(variant int, dst, x *byte, rows, cols, dstRow, xRow int)   {}
func transposeAVX2(variant int, dst, x *byte, rows, cols, dstRow, xRow int)  {}
func pool2x2AVX2(variant int, y, x, dx *byte, rows, cols, xRow int)          {}
