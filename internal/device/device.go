// Package device queues work for a GPU, and owns its memory and its kernels. It is plain Go: only a [Driver] links
// NVIDIA's libraries, so a program that opens no GPU stays static.
//
// A slice of device memory holds an address and a length, as CUDA's pointers do. It may be sliced and handed to a
// [Queue], but the host must never read or write its elements.
package device

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"
)

// A Device is what users hold of a GPU. Its work is reached through [QueueOf].
type Device struct{ queue *Queue }

// QueueOf returns a device's queue, or nil for nil, which stands for the CPU.
func QueueOf(d *Device) *Queue {
	if d == nil {
		return nil
	}
	return d.queue
}

// String returns the card's name.
func (d *Device) String() string {
	if q := QueueOf(d); q != nil {
		return q.name
	}
	return "CPU"
}

// Fallbacks names the ops that run on the host in any program that has been compiled for the device.
func (d *Device) Fallbacks() []string {
	q := QueueOf(d)
	if q == nil {
		return nil
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return slices.Clone(q.fallbacks)
}

// NoteFallbacks adds to [Device.Fallbacks].
func (q *Queue) NoteFallbacks(names []string) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.fallbacks = slices.Compact(slices.Sorted(slices.Values(append(q.fallbacks, names...))))
}

// Close frees all that is on the device. Whatever uses it afterwards gets an error.
func (d *Device) Close() error {
	if q := QueueOf(d); q != nil {
		return q.close()
	}
	return nil
}

// ErrFull is wrapped by the error for an allocation that does not fit.
var ErrFull = errors.New("the GPU has too little memory")

var errClosed = errors.New("the device is closed")

// A Driver is one stream on one card. All calls come from the thread that opened it.
// Upload, Download, Launch, Multiply and Replay only add to the stream, and may be captured.
type Driver interface {
	Name() string
	// Memory returns the card's free bytes, and all of them.
	Memory() (free, total int, err error)
	// Allocate returns device memory at a multiple of 256, or ErrFull.
	Allocate(bytes int) ([]byte, error)
	Free(memory []byte) error
	// Pin returns host memory that the card can copy by itself. It lasts until Close.
	Pin(bytes int) ([]byte, error)
	// Load compiles CUDA C, and returns the named kernels. They last until Close.
	Load(source string, names []string) ([]uintptr, error)

	Upload(address uint64, pinned []byte) error
	Download(pinned []byte, address uint64) error
	// Launch runs blocks of [Threads] threads.
	Launch(kernel uintptr, blocks int, args []uint64) error
	Multiply(*Gemm) error
	Synchronize() error

	// Capture returns a graph of the work that issue adds, and runs none of it.
	Capture(issue func() error) (graph uintptr, err error)
	Replay(graph uintptr) error
	Discard(graph uintptr) error

	Close() error
}

// Open starts the thread that a CUDA context needs, and opens a driver on it.
func Open(open func() (Driver, error)) (*Device, error) {
	q := &Queue{thread: startThread(), kernels: map[string]*Kernel{}}
	err := q.thread.do(func() (err error) {
		if q.driver, err = open(); err != nil {
			return err
		}
		if err := q.prepare(); err != nil {
			return errors.Join(err, q.driver.Close())
		}
		return nil
	})
	if err != nil {
		close(q.thread.calls)
		return nil, err
	}
	return &Device{q}, nil
}

// A thread runs calls on one thread of the operating system, which ends with it.
type thread struct {
	calls   chan func() error
	results chan error
}

func startThread() thread {
	t := thread{make(chan func() error), make(chan error)}
	go func() {
		runtime.LockOSThread()
		for call := range t.calls {
			t.results <- call()
		}
	}()
	return t
}

func (t thread) do(call func() error) error {
	t.calls <- call
	return <-t.results
}

// Address returns where x starts, as a kernel's argument.
func Address[E any](x []E) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(x)))) }

// At is the reverse of [Address], for a device's memory alone.
func At(address uint64, bytes int) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), bytes)
}

// Bytes returns the memory of x, on the host or on a device. E must hold no pointer.
func Bytes[E any](x []E) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), len(x)*SizeOf[E]())
}

// Elements is the reverse of [Bytes].
func Elements[E any](memory []byte) []E {
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/SizeOf[E]())
}

// SizeOf returns the bytes that an E takes.
func SizeOf[E any]() int { return int(unsafe.Sizeof(*new(E))) }
