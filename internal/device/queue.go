package device

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
)

// A Queue collects copies, launches and products, and runs them in order when something waits for them.
// A sequence that has come before is replayed as a captured graph, so a warm [Queue.Wait] makes two calls of the driver.
//
// Sequences are alike if their kernels, sizes, addresses and arguments are. What changes from step to step must
// therefore travel as the data of [Queue.Write] or [Queue.LaunchWith].
//
// It is safe for concurrent use. After a failure on the card it does nothing more, and every Wait returns that error.
type Queue struct {
	mutex  sync.Mutex
	thread thread
	driver Driver
	name   string
	err    error

	tape    []uint64 // commands: each is its kind, the number of words that follow, and those
	staging pinned   // of writes and reads
	values  pinned   // of LaunchWith, which go to block in one copy
	block   []byte
	reads   []read

	graphs    graphs
	memory    memory
	residents residents
	kernels   map[string]*Kernel // by source
	fallbacks []string           // sorted
}

// The kinds of command.
const (
	upload   = iota // address, offset in staging, bytes
	download        // likewise
	launch          // kernel, blocks, arguments
	multiply        // a Gemm
)

const (
	stagingBytes = 16 << 20
	// MaxValues is the most bytes that LaunchWith takes.
	MaxValues = 1 << 20
	// maxTape bounds the words that may pile up while nothing waits.
	maxTape = 1 << 20
)

// pinned is host memory that is handed out anew for each sequence.
type pinned struct {
	data []byte
	used int
}

func (p *pinned) fits(n int) bool { return p.used+n <= len(p.data) }

func (p *pinned) take(n int) (offset int) {
	offset, p.used = p.used, p.used+(n+15)&^15
	return offset
}

// A read is finished by a copy out of the staging memory.
type read struct{ host, staged []byte }

func (q *Queue) prepare() (err error) {
	q.name = q.driver.Name()
	if q.staging.data, err = q.driver.Pin(stagingBytes); err != nil {
		return err
	}
	if q.values.data, err = q.driver.Pin(MaxValues); err != nil {
		return err
	}
	q.block, err = q.driver.Allocate(MaxValues)
	return err
}

// Write copies host, as it is now, to the start of dst on the device.
func (q *Queue) Write(dst, host []byte) { q.transfer(upload, dst[:len(host)], host) }

// Read copies the start of x on the device to host, which must be left alone until [Queue.Wait] has returned.
func (q *Queue) Read(host, x []byte) { q.transfer(download, x[:len(host)], host) }

func (q *Queue) transfer(kind uint64, far, host []byte) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for len(host) > 0 {
		n := min(len(host), stagingBytes)
		if !q.ready(q.staging.fits(n)) {
			return
		}
		at := q.staging.take(n)
		if staged := q.staging.data[at:][:n]; kind == upload {
			copy(staged, host)
		} else {
			q.reads = append(q.reads, read{host[:n], staged})
		}
		q.tape = append(q.tape, kind, 3, Address(far), uint64(at), uint64(n))
		far, host = far[n:], host[n:]
	}
}

// Launch runs a kernel in so many blocks of [Threads] threads.
func (q *Queue) Launch(k *Kernel, blocks int, args ...uint64) { q.LaunchWith(k, blocks, nil, args...) }

// LaunchWith is Launch for a kernel whose last parameter points to a copy of values, at a multiple of 16.
func (q *Queue) LaunchWith(k *Kernel, blocks int, values []byte, args ...uint64) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	count := len(args) + min(len(values), 1)
	if count != k.parameters || blocks < 0 || blocks > math.MaxInt32 || len(values) > MaxValues {
		q.fail(fmt.Errorf("cannot launch %s, of %d parameters, in %d blocks with %d arguments and %d bytes", k.name, k.parameters, blocks, count, len(values)))
	}
	if blocks == 0 || !q.ready(q.values.fits(len(values))) {
		return
	}
	q.tape = append(append(q.tape, launch, uint64(2+count), uint64(k.function), uint64(blocks)), args...)
	if len(values) > 0 {
		at := q.values.take(len(values))
		copy(q.values.data[at:], values)
		q.tape = append(q.tape, Address(q.block[at:]))
	}
}

// ready runs what is queued if there is no room for more, and reports whether the queue still works.
func (q *Queue) ready(room bool) bool {
	if !room || len(q.tape) > maxTape {
		q.flush()
	}
	return q.err == nil
}

// Wait runs all that is queued, and finishes the reads.
func (q *Queue) Wait() error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.flush()
	return q.err
}

// Err returns the error that has stopped the queue, if one has.
func (q *Queue) Err() error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.err
}

func (q *Queue) fail(err error) {
	if q.err == nil && err != nil {
		q.err = fmt.Errorf("%s: %w", q.name, err)
	}
}

func (q *Queue) flush() {
	if q.err == nil && len(q.tape) > 0 {
		q.tape = append(q.tape, uint64(q.values.used)) // since a graph copies that much
		q.fail(q.thread.do(func() error {
			// Even after a failure, the card must be done with the staging memory.
			return cmp.Or(q.graphs.run(q.driver, q.tape, q.issue), q.driver.Synchronize())
		}))
	}
	if q.err == nil {
		for _, r := range q.reads {
			copy(r.host, r.staged)
		}
	}
	clear(q.reads)
	q.tape, q.reads, q.staging.used, q.values.used = q.tape[:0], q.reads[:0], 0, 0
}

// issue adds the tape's commands to the stream.
func (q *Queue) issue() (err error) {
	if q.values.used > 0 {
		err = q.driver.Upload(Address(q.block), q.values.data[:q.values.used])
	}
	for tape := q.tape; len(tape) > 1 && err == nil; tape = tape[2+tape[1]:] {
		switch words := tape[2:][:tape[1]]; tape[0] {
		case upload:
			err = q.driver.Upload(words[0], q.staging.data[words[1]:][:words[2]])
		case download:
			err = q.driver.Download(q.staging.data[words[1]:][:words[2]], words[0])
		case launch:
			err = q.driver.Launch(uintptr(words[0]), int(words[1]), words[2:])
		case multiply:
			err = q.driver.Multiply(&Elements[Gemm](Bytes(words))[0])
		}
	}
	return err
}

func (q *Queue) close() error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if errors.Is(q.err, errClosed) {
		return nil
	}
	q.err = errClosed
	defer close(q.thread.calls)
	return q.thread.do(func() error {
		err := q.graphs.discard(q.driver, func(*graph) bool { return true })
		for _, a := range q.memory.live {
			err = cmp.Or(err, q.driver.Free(a.data))
		}
		return cmp.Or(err, q.driver.Free(q.block), q.driver.Close())
	})
}
