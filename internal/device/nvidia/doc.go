// Package nvidia binds NVIDIA's driver, NVRTC and cuBLAS, of CUDA 12 or 13, with no cgo.
package nvidia

// Options choose a card and how it multiplies.
type Options struct {
	Card int
	TF32 bool
}
