// Package gpu is the back end that turns instructions into CUDA kernels and cuBLAS products on a device's queue.
//
// A slot may be in the device's memory, where it is used in place, or in the host's, which is copied.
// No kernel's result depends on the order in which its threads run.
package gpu

import (
	"github.com/basinopt/basin/graph/internal/backend"
	"github.com/basinopt/basin/graph/internal/cpu"
	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/workspace"
)

// Scratch is how many elements of a convolution's patches, or of an Int8 matrix as float32, should exist at a time.
const Scratch = 1 << 24

// New returns a queue's device. What has no kernel runs on at most so many of the host's threads.
func New(q *device.Queue, threads, scratch int) backend.Device {
	host := cpu.New(threads)
	return backend.Device{Float32: target[float32]{host.Float32, q, scratch}, Float64: target[float64]{host.Float64, q, scratch}, Queue: q}
}

// A target is the back end for one float type. It accepts the views that the CPU does, which also folds its constants.
// Any other view becomes a copy, which costs nothing inside a chain.
type target[T kernel.Float] struct {
	backend.Backend[T]
	queue        *device.Queue
	scratchLimit int
}

// Tile is the size up to which a value is not worth scheduling.
func (target[T]) Tile() int { return device.Threads }

// A buffer is working memory on a device.
type buffer[T kernel.Float] struct {
	*device.Buffer
	queue *device.Queue
}

func (b buffer[T]) Len() int { return len(b.Data) / device.SizeOf[T]() }

func (t target[T]) Allocate(n int) (workspace.Buffer, error) {
	b, err := t.queue.Allocate(n * device.SizeOf[T]())
	if err != nil {
		return nil, err
	}
	return buffer[T]{b, t.queue}, nil
}

func (t target[T]) Owns(b workspace.Buffer) bool {
	own, ok := b.(buffer[T])
	return ok && own.queue == t.queue
}

// Add queues dst += x, for two vectors in the device's memory.
func Add[T kernel.Float](q *device.Queue, dst, x []T) error {
	add, err := q.Compile(device.Typed[T](`KERNEL add(T *dst, const T *x, i64 n) { if (thread_index() < n) dst[thread_index()] += x[thread_index()]; }`))
	if err == nil {
		q.Launch(add[0], device.Blocks(len(dst)), device.Address(dst), device.Address(x[:len(dst)]), uint64(len(dst)))
	}
	return err
}
