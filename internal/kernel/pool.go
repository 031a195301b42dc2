package kernel

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"
)

// A Pool spreads large kernels over threads and holds their scratch memory. The kernels made with one Pool must run
// one at a time. A nil Pool is one thread, and shares nothing.
//
// Its goroutines start on demand and end soon after the last job, so it needs no Close.
type Pool struct {
	workers    []worker // the first is the caller
	job        job
	unclaimed  atomic.Int64 // tasks of the job that nobody has started
	unfinished atomic.Int64
	finished   chan struct{} // signalled when a worker other than the caller ends the job's last task
	soloUntil  time.Time     // the caller works alone until then
	solo       time.Duration // the length of that spell
}

type worker struct {
	scratch []float64
	alive   atomic.Bool
	serve   func() // made once, since a go statement with arguments allocates
}

// A job is a set of independent tasks.
type job interface{ task(worker, i int) }

const (
	// linger is how long an idle worker polls for the next job. Waking a thread takes as long as a whole product
	// of a small network, so it should outlast the serial parts of a step.
	linger = 300 * time.Microsecond
	// taskWork is the least number of multiplications worth handing to another thread.
	taskWork = 1 << 19
	// cacheLine is the alignment of scratch memory, in bytes.
	cacheLine = 64
)

// lineLength is the number of elements in a cache line.
func lineLength[T Float]() int { return cacheLine / sizeOf[T]() }

// NewPool returns a pool of at most the given number of threads.
func NewPool(threads int) *Pool {
	p := &Pool{workers: make([]worker, max(threads, 1)), finished: make(chan struct{}, 1)}
	for i := range p.workers {
		p.workers[i].serve = func() { p.serve(i) }
	}
	return p
}

func (p *Pool) orSerial() *Pool {
	if p == nil {
		return NewPool(1)
	}
	return p
}

// threadsFor is the number of threads that so many multiplications can keep busy.
func (p *Pool) threadsFor(work int) int { return max(1, min(len(p.workers), work/taskWork)) }

// reserve gives each of the first threads workers scratch memory for n elements.
func reserve[T Float](p *Pool, threads, n int) {
	words := ceilDiv(n*sizeOf[T](), 8)
	for i := range threads {
		if w := &p.workers[i]; len(w.scratch) < words {
			w.scratch = aligned[float64](words)
		}
	}
}

// aligned returns n zeros that start a cache line.
func aligned[T Float](n int) []T {
	x := make([]T, n+lineLength[T]())
	return x[int(-uintptr(unsafe.Pointer(&x[0]))%cacheLine)/sizeOf[T]():][:n]
}

func scratch[T Float](p *Pool, worker int) []T {
	s := p.workers[worker].scratch
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*8/sizeOf[T]())
}

// run does the tasks of j on the first threads workers. The caller takes whatever the others have not started.
func (p *Pool) run(j job, tasks, threads int) {
	if threads == 1 || time.Now().Before(p.soloUntil) {
		for i := range tasks {
			j.task(0, i)
		}
		return
	}
	start := time.Now()
	p.job = j
	p.unfinished.Store(int64(tasks))
	p.unclaimed.Store(int64(threads)<<32 | int64(tasks))
	for i := 1; i < threads; i++ {
		if w := &p.workers[i]; !w.alive.Load() {
			w.alive.Store(true)
			go w.serve()
		}
	}
	if !p.work(0) {
		p.await(time.Since(start))
	}
}

// await waits for the last task. A wait far longer than the caller's own work shows that its thread has lost
// its processor. The caller then gives up its own.
func (p *Pool) await(own time.Duration) {
	start := time.Now()
	for !poll(func() bool { return len(p.finished) > 0 }) {
		if time.Since(start) > own+linger {
			<-p.finished
			p.backOff()
			return
		}
	}
	<-p.finished
}

// backOff spares a busy machine the extra threads for a spell, which grows while stalls follow each other closely.
func (p *Pool) backOff() {
	const shortest, longest, closely = time.Millisecond, 256 * time.Millisecond, 10 * time.Millisecond
	if time.Since(p.soloUntil) < closely {
		p.solo = min(2*p.solo, longest)
	} else {
		p.solo = max(p.solo/4, shortest)
	}
	p.soloUntil = time.Now().Add(p.solo)
}

// claimable reports whether a value of unclaimed offers the worker a task. Its upper half holds the job's threads.
func claimable(state int64, worker int) bool { return uint32(state) > 0 && worker < int(state>>32) }

// work runs tasks while there are any, and reports whether it ended the job's last.
func (p *Pool) work(worker int) (last bool) {
	for state := p.unclaimed.Load(); claimable(state, worker); state = p.unclaimed.Load() {
		if p.unclaimed.CompareAndSwap(state, state-1) {
			p.job.task(worker, int(uint32(state))-1)
			if p.unfinished.Add(-1) == 0 {
				return true
			}
		}
	}
	return false
}

func (p *Pool) serve(worker int) {
	for idle := time.Now(); time.Since(idle) < linger; {
		if poll(func() bool { return claimable(p.unclaimed.Load(), worker) }) {
			if p.work(worker) {
				p.finished <- struct{}{}
			}
			idle = time.Now()
		} else {
			runtime.Gosched()
		}
	}
	p.workers[worker].alive.Store(false)
}

// poll waits some microseconds for ready, and failing that offers its processor to others.
func poll(ready func() bool) bool {
	for range 1 << 13 {
		if ready() {
			return true
		}
	}
	yieldProcessor()
	return false
}
