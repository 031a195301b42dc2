// Package mpi connects the processes that mpirun or srun has started, so that they train one model together:
//
//	world, err := mpi.Join()
//	defer world.Close()
//	result, err := train.Run(ctx, task, solver, train.Options{Steps: n, Ranks: world})
//
// It loads Open MPI or MPICH when Join is called, on Linux. That needs no cgo, but a program that imports this package is not static.
package mpi

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/basinopt/basin/internal/launcher"
)

// A World is this process's connection to all the ranks. It is a train.Communicator, for one goroutine at a time.
type World struct {
	lib        *library
	rank, size int
	place      place

	calling sync.Mutex // held for every call of the library, and for the pulse
	pulse   pulse
	request uintptr
	pinner  runtime.Pinner // of the request's memory

	closing chan struct{}
	closed  chan error
	close   func() error
}

// Join loads the MPI library that belongs to the launcher, or the one that BASIN_MPI_LIBRARY names, and
// waits for the other ranks. A process can join only once.
func Join() (*World, error) {
	launch := launcher.Find()
	switch {
	case launch.Size == 0:
		return nil, errors.New("mpi: neither mpirun nor srun started this process; start it as in 'mpirun -n 4 ...'")
	case launch.Protocol == launcher.None && launch.Size > 1:
		return nil, errors.New("mpi: srun did not connect its tasks; give srun --mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH")
	}
	w := &World{closing: make(chan struct{}), closed: make(chan error)}
	w.close = sync.OnceValue(func() error { close(w.closing); return <-w.closed })
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the thread that starts MPI must end it
		defer runtime.UnlockOSThread()
		err := keepingSignals(func() error { return w.start(launch) })
		if started <- err; err == nil {
			w.closed <- w.beatUntilClosed()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	if err := w.locate(); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *World) start(launch launcher.Launch) (err error) {
	if w.lib, err = open(launch.Protocol); err != nil {
		return err
	}
	if w.pulse.comm, err = w.lib.start(&w.rank, &w.size); err != nil {
		return err
	}
	// A library that does not understand the launcher makes each process a world of its own.
	if w.size != launch.Size {
		return fmt.Errorf("mpi: the launcher started %d processes, but %s connects %d, so it belongs to another launcher; "+
			"use its own mpirun, or name the launcher's library in %s", launch.Size, w.lib.path, w.size, libraryVariable)
	}
	return nil
}

// Close waits until every rank has called it, and ends MPI. A launcher takes an exit without it for a crash.
func (w *World) Close() error { return w.close() }

// Rank is this process's number, from 0.
func (w *World) Rank() int { return w.rank }

// Size is the number of ranks.
func (w *World) Size() int { return w.size }

// AllGather sets all to every rank's own, in the order of the ranks.
func (w *World) AllGather(all, own []byte) error {
	if len(all) != len(own)*w.size || len(all) > math.MaxInt32 {
		return fmt.Errorf("mpi: cannot gather %d bytes from each of %d ranks into %d", len(own), w.size, len(all))
	} else if len(own) == 0 {
		return nil
	}
	// Ranks reach a gather at different times, so it is there that they wait for long.
	return w.run(time.Millisecond, func() error { return w.lib.allGather(all, own, &w.request) }, unsafe.Pointer(&all[0]), unsafe.Pointer(&own[0]))
}

// Broadcast gives every rank the data of rank 0.
func (w *World) Broadcast(data []byte) error {
	return inChunks(w, data, func(chunk []byte) error { return w.lib.broadcast(chunk, &w.request) })
}

// SumFloat32 replaces x with its sum over the ranks.
func (w *World) SumFloat32(x []float32) error {
	return inChunks(w, x, func(chunk []float32) error { return sum(w.lib, chunk, w.lib.world, &w.request) })
}

// SumFloat64 replaces x with its sum over the ranks.
func (w *World) SumFloat64(x []float64) error {
	return inChunks(w, x, func(chunk []float64) error { return sum(w.lib, chunk, w.lib.world, &w.request) })
}

// inChunks keeps a count within C's int, and the library's own copies small.
func inChunks[E any](w *World, x []E, begin func([]E) error) error {
	for chunk := range slices.Chunk(x, 1<<22) {
		if err := w.run(time.Second, func() error { return begin(chunk) }, unsafe.Pointer(&chunk[0])); err != nil {
			return err
		}
	}
	return nil
}

// run begins a request on some memory, and polls until it has finished or a rank is lost. After spin it naps between polls.
func (w *World) run(spin time.Duration, begin func() error, memory ...unsafe.Pointer) (err error) {
	w.calling.Lock()
	defer w.calling.Unlock()
	if w.pulse.err != nil {
		return w.pulse.err
	}
	for _, p := range memory {
		w.pinner.Pin(p)
	}
	w.pulse.deserted, err = 0, begin()
	for start := time.Now(); err == nil; {
		var done bool
		if done, err = w.lib.test(&w.request); done && err == nil {
			w.pinner.Unpin()
			return nil
		}
		w.calling.Unlock()
		if waited := time.Since(start); waited < spin {
			yield()
		} else {
			time.Sleep(min(waited/32, time.Millisecond))
		}
		if w.calling.Lock(); err == nil {
			err = w.pulse.verdict()
		}
	}
	w.pulse.err = err
	return err
}
