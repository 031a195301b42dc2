//go:build linux && (amd64 || arm64)

package nvidia

import "unsafe"

// The functions and constants that basin uses of NVIDIA's three libraries. Each field's tag is its symbol, and its
// parameters have the names in the header, so that a test can compare the two. A handle is a uintptr.

type cudaAPI struct {
	Init           func(Flags uint32) int32                              `c:"cuInit"`
	Version        func(driverVersion *int32) int32                      `c:"cuDriverGetVersion"`
	ErrorString    func(Error int32, pStr **byte) int32                  `c:"cuGetErrorString"`
	DeviceCount    func(count *int32) int32                              `c:"cuDeviceGetCount"`
	Device         func(device *int32, ordinal int32) int32              `c:"cuDeviceGet"`
	DeviceName     func(name *byte, Len int32, dev int32) int32          `c:"cuDeviceGetName"`
	Attribute      func(pi *int32, attrib int32, dev int32) int32        `c:"cuDeviceGetAttribute"`
	RetainContext  func(pctx *uintptr, dev int32) int32                  `c:"cuDevicePrimaryCtxRetain"`
	ReleaseContext func(dev int32) int32                                 `c:"cuDevicePrimaryCtxRelease_v2"`
	SetContext     func(ctx uintptr) int32                               `c:"cuCtxSetCurrent"`
	MemoryInfo     func(free, total *uint64) int32                       `c:"cuMemGetInfo_v2"`
	Allocate       func(dptr *unsafe.Pointer, bytesize uint64) int32     `c:"cuMemAlloc_v2"`
	Free           func(dptr uint64) int32                               `c:"cuMemFree_v2"`
	AllocateHost   func(pp *unsafe.Pointer, bytesize uint64) int32       `c:"cuMemAllocHost_v2"`
	FreeHost       func(p unsafe.Pointer) int32                          `c:"cuMemFreeHost"`
	LoadModule     func(module *uintptr, image *byte) int32              `c:"cuModuleLoadData"`
	UnloadModule   func(hmod uintptr) int32                              `c:"cuModuleUnload"`
	Function       func(hfunc *uintptr, hmod uintptr, name string) int32 `c:"cuModuleGetFunction"`

	CreateStream  func(phStream *uintptr, Flags uint32) int32 `c:"cuStreamCreate"`
	DestroyStream func(hStream uintptr) int32                 `c:"cuStreamDestroy_v2"`
	Synchronize   func(hStream uintptr) int32                 `c:"cuStreamSynchronize"`

	Upload   func(dstDevice uint64, srcHost *byte, ByteCount uint64, hStream uintptr) int32 `c:"cuMemcpyHtoDAsync_v2"`
	Download func(dstHost *byte, srcDevice uint64, ByteCount uint64, hStream uintptr) int32 `c:"cuMemcpyDtoHAsync_v2"`

	Launch func(f uintptr, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes uint32,
		hStream uintptr, kernelParams, extra **uint64) int32 `c:"cuLaunchKernel"`

	BeginCapture func(hStream uintptr, mode int32) int32                        `c:"cuStreamBeginCapture_v2"`
	EndCapture   func(hStream uintptr, phGraph *uintptr) int32                  `c:"cuStreamEndCapture"`
	Instantiate  func(phGraphExec *uintptr, hGraph uintptr, flags uint64) int32 `c:"cuGraphInstantiateWithFlags"`
	DestroyGraph func(hGraph uintptr) int32                                     `c:"cuGraphDestroy"`
	LaunchGraph  func(hGraphExec, hStream uintptr) int32                        `c:"cuGraphLaunch"`
	DestroyExec  func(hGraphExec uintptr) int32                                 `c:"cuGraphExecDestroy"`
}

type nvrtcAPI struct {
	Version     func(major, minor *int32) int32   `c:"nvrtcVersion"`
	ErrorString func(result int32) string         `c:"nvrtcGetErrorString"`
	ArchCount   func(numArchs *int32) int32       `c:"nvrtcGetNumSupportedArchs"`
	Archs       func(supportedArchs *int32) int32 `c:"nvrtcGetSupportedArchs"`

	Create    func(prog *uintptr, src, name string, numHeaders int32, headers, includeNames **byte) int32 `c:"nvrtcCreateProgram"`
	Destroy   func(prog *uintptr) int32                                                                   `c:"nvrtcDestroyProgram"`
	Compile   func(prog uintptr, numOptions int32, options **byte) int32                                  `c:"nvrtcCompileProgram"`
	LogSize   func(prog uintptr, logSizeRet *uint64) int32                                                `c:"nvrtcGetProgramLogSize"`
	Log       func(prog uintptr, log *byte) int32                                                         `c:"nvrtcGetProgramLog"`
	CubinSize func(prog uintptr, cubinSizeRet *uint64) int32                                              `c:"nvrtcGetCUBINSize"`
	Cubin     func(prog uintptr, cubin *byte) int32                                                       `c:"nvrtcGetCUBIN"`
}

type cublasAPI struct {
	Create       func(handle *uintptr) int32                                        `c:"cublasCreate_v2"`
	Destroy      func(handle uintptr) int32                                         `c:"cublasDestroy_v2"`
	ErrorString  func(status int32) string                                          `c:"cublasGetStatusString"`
	SetStream    func(handle, streamID uintptr) int32                               `c:"cublasSetStream_v2"`
	SetWorkspace func(handle, workspace uintptr, workspaceSizeInBytes uint64) int32 `c:"cublasSetWorkspace_v2"`

	Gemm func(handle uintptr, transa, transb, m, n, k int32, alpha unsafe.Pointer,
		A uintptr, Atype, lda int32, strideA int64, B uintptr, Btype, ldb int32, strideB int64, beta unsafe.Pointer,
		C uintptr, Ctype, ldc int32, strideC int64, batchCount, computeType, algo int32) int32 `c:"cublasGemmStridedBatchedEx"`
}

// Each constant's comment is its name in the headers.
const (
	outOfMemory        = 2   // CUDA_ERROR_OUT_OF_MEMORY
	noDevice           = 100 // CUDA_ERROR_NO_DEVICE
	capabilityMajor    = 75  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	capabilityMinor    = 76  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
	nonBlocking        = 1   // CU_STREAM_NON_BLOCKING
	captureThreadLocal = 1   // CU_STREAM_CAPTURE_MODE_THREAD_LOCAL

	blasOutOfMemory  = 3  // CUBLAS_STATUS_ALLOC_FAILED
	asItLies         = 0  // CUBLAS_OP_N
	transposed       = 1  // CUBLAS_OP_T
	real32           = 0  // CUDA_R_32F
	real64           = 1  // CUDA_R_64F
	realBFloat16     = 14 // CUDA_R_16BF
	compute32        = 68 // CUBLAS_COMPUTE_32F
	compute64        = 70 // CUBLAS_COMPUTE_64F
	computeTF32      = 77 // CUBLAS_COMPUTE_32F_FAST_TF32
	defaultAlgorithm = -1 // CUBLAS_GEMM_DEFAULT
)
