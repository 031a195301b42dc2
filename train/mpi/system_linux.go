//go:build amd64 || arm64

package mpi

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

func (l *library) load() error {
	handle, err := purego.Dlopen(l.path, purego.RTLD_NOW|purego.RTLD_GLOBAL) // Open MPI's plug-ins need its symbols
	if err != nil {
		return err
	}
	for name, field := range l.functions() {
		address, err := purego.Dlsym(handle, name)
		if err != nil {
			return err
		}
		purego.RegisterFunc(field, address)
	}
	_, notOpenMPI := purego.Dlsym(handle, "ompi_mpi_comm_world")
	for _, c := range l.constants() {
		if notOpenMPI != nil {
			*c.field = c.mpich
		} else if c.symbol == "" {
			*c.field = c.openMPI
		} else if *c.field, err = purego.Dlsym(handle, c.symbol); err != nil {
			return err
		}
	}
	return nil
}

// keepingSignals puts Go's signal handlers back after f. UCX and other transports install their
// own, under which a panic that Go would recover from, or an interruption, would kill the process.
func keepingSignals(f func() error) error {
	type action [4]uint64 // the kernel's struct sigaction
	swap := func(signal unix.Signal, next, old *action) {
		const maskSize = 8
		// It fails only for a signal that cannot be caught.
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(old)), maskSize, 0, 0)
	}
	for _, signal := range []unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGABRT, unix.SIGHUP, unix.SIGINT, unix.SIGTERM} {
		own := new(action)
		swap(signal, nil, own)
		defer swap(signal, own, nil)
	}
	return f()
}

// affinity describes the cores that the launcher allows this process.
func affinity() string {
	var cores unix.CPUSet
	_ = unix.SchedGetaffinity(os.Getpid(), &cores) // on a machine too large for the set, all ranks count as sharing
	return fmt.Sprint(cores)
}

// yield lets other goroutines run, and other ranks where they outnumber the cores.
func yield() {
	runtime.Gosched()
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
}
