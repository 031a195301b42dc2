package kernel

import (
	"syscall"
	"unsafe"
)

// preferHugePages asks for them under x, which spares the processor most of its page-table walks.
func preferHugePages[T Float](x []T) {
	const huge = 2 << 20
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), len(x)*sizeOf[T]())
	first := int(-uintptr(unsafe.Pointer(unsafe.SliceData(x))) % huge)
	if whole := (len(bytes) - first) / huge * huge; whole > 0 {
		_ = syscall.Madvise(bytes[first:][:whole], syscall.MADV_HUGEPAGE) // only advice
	}
}
