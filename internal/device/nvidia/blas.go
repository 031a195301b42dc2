//go:build linux && (amd64 || arm64)

package nvidia

import (
	"fmt"
	"unsafe"

	"github.com/basinopt/basin/internal/device"
)

// workspaceBytes is what NVIDIA recommends for Hopper, and enough for the rest.
// With a workspace of its own, cuBLAS allocates nothing inside a captured graph.
const workspaceBytes = 32 << 20

// blas is a driver's handle of cuBLAS.
type blas struct {
	cublas  cublasAPI
	handle  uintptr
	compute int32 // for float32
}

func (b *blas) checkBLAS(status int32) error {
	switch status {
	case 0:
		return nil
	case blasOutOfMemory:
		return fmt.Errorf("%w for cuBLAS; stop what else runs on the card, or use a smaller batch or model", device.ErrFull)
	}
	return fmt.Errorf("cuBLAS: %s", b.cublas.ErrorString(status))
}

func (d *driver) openBLAS(tf32 bool) error {
	if d.compute = compute32; tf32 {
		d.compute = computeTF32
	}
	workspace, err := d.Allocate(workspaceBytes)
	if err != nil {
		return err
	}
	d.atClose(func() int32 { return d.cu.Free(device.Address(workspace)) })
	if err := d.checkBLAS(d.cublas.Create(&d.handle)); err != nil {
		return err
	}
	d.atClose(func() int32 { return d.cublas.Destroy(d.handle) })
	// Setting the stream resets the workspace, so it comes first.
	if err := d.checkBLAS(d.cublas.SetStream(d.handle, d.stream)); err != nil {
		return err
	}
	return d.checkBLAS(d.cublas.SetWorkspace(d.handle, uintptr(device.Address(workspace)), workspaceBytes))
}

func (b *blas) Multiply(g *device.Gemm) error {
	// cuBLAS reads the two factors before it returns, and a capture keeps their values.
	alpha, beta := unsafe.Pointer(new(float32(1))), unsafe.Pointer(new(float32(g.Beta)))
	operands, result, compute := int32(real32), int32(real32), b.compute
	switch g.Precision {
	case device.BFloat16:
		operands, compute = realBFloat16, compute32
	case device.Float64:
		alpha, beta = unsafe.Pointer(new(1.0)), unsafe.Pointer(new(float64(g.Beta)))
		operands, result, compute = real64, real64, compute64
	}
	operation := [2]int32{asItLies, transposed}
	return b.checkBLAS(b.cublas.Gemm(b.handle, operation[g.A.Transposed], operation[g.B.Transposed], int32(g.M), int32(g.N), int32(g.K), alpha,
		uintptr(g.A.Address), operands, int32(g.A.Leading), g.A.Stride,
		uintptr(g.B.Address), operands, int32(g.B.Leading), g.B.Stride, beta,
		uintptr(g.C.Address), result, int32(g.C.Leading), g.C.Stride, int32(g.Batch), compute, defaultAlgorithm))
}
