package kernel

import "syscall"

// preferHugePages asks for them between two addresses, which spares the processor most of its page-table walks.
func preferHugePages(from, to uintptr) {
	if from < to {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, from, to-from, syscall.MADV_HUGEPAGE) // only advice
	}
}
