package device

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"weak"
)

// A Buffer owns device memory. Slices of it do not keep it alive: once the Buffer is unreachable,
// a later allocation frees the memory, after running what is queued.
type Buffer struct {
	Data  []byte
	queue *Queue
}

type memory struct {
	live []allocation      // by address
	idle map[int][]*Buffer // by length, for Borrow

	sharing sync.Mutex
	shared  map[any]weak.Pointer[Shared]
}

type allocation struct {
	data  []byte
	owner weak.Pointer[Buffer]
}

// find returns the index of the first allocation that ends after an address.
func (m *memory) find(address uint64) int {
	i, _ := slices.BinarySearchFunc(m.live, address, func(a allocation, address uint64) int {
		return cmp.Compare(Address(a.data)+uint64(len(a.data))-1, address)
	})
	return i
}

// Holds reports whether an address is in the device's memory, and not in the host's.
func (q *Queue) Holds(address uint64) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	i := q.memory.find(address)
	return i < len(q.memory.live) && Address(q.memory.live[i].data) <= address
}

// Memory returns the bytes that are free or the queue's own, and all that the card has.
func (q *Queue) Memory() (available, total int, err error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.err != nil {
		return 0, 0, q.err
	}
	err = q.thread.do(func() (err error) {
		available, total, err = q.driver.Memory()
		return err
	})
	for _, a := range q.memory.live {
		available += len(a.data)
	}
	return available, total, err
}

// Allocate returns memory that may hold anything. If that fails with [ErrFull], the queue goes on working.
func (q *Queue) Allocate(bytes int) (*Buffer, error) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	data, err := q.allocate(max(bytes, 1))
	if errors.Is(err, ErrFull) {
		q.memory.idle = nil
		runtime.GC() // which knows nothing of the card's memory, and may not have run for long
		data, err = q.allocate(max(bytes, 1))
	}
	if err != nil {
		return nil, err
	}
	b := &Buffer{data[:bytes], q}
	q.memory.live = slices.Insert(q.memory.live, q.memory.find(Address(data)), allocation{data, weak.Make(b)})
	return b, nil
}

func (q *Queue) allocate(bytes int) (data []byte, err error) {
	if q.free(func(a allocation) bool { return a.owner.Value() == nil }); q.err != nil {
		return nil, q.err
	}
	err = q.thread.do(func() (err error) {
		if data, err = q.driver.Allocate(bytes); !errors.Is(err, ErrFull) {
			return err
		}
		free, total, err := q.driver.Memory()
		return errors.Join(err, fmt.Errorf("%w: %d MiB more are needed, and %s has %d of %d free; use a smaller batch or model, "+
			"hold frozen weights in bfloat16 or int8, or stop what else runs on the card", ErrFull, (bytes-1)>>20+1, q.name, free>>20, total>>20))
	})
	return data, err
}

// free gives the chosen allocations back to the driver.
func (q *Queue) free(chosen func(allocation) bool) {
	q.memory.live = slices.DeleteFunc(q.memory.live, func(a allocation) bool {
		if !chosen(a) {
			return false
		}
		if q.flush(); q.err != nil {
			return false
		}
		q.fail(q.thread.do(func() error {
			return errors.Join(q.graphs.discard(q.driver, func(g *graph) bool { return g.mentions(a.data) }), q.driver.Free(a.data))
		}))
		return true
	})
}

// Free runs what is queued, and returns the memory to the card.
func (b *Buffer) Free() {
	b.queue.mutex.Lock()
	defer b.queue.mutex.Unlock()
	owner := weak.Make(b)
	b.queue.free(func(a allocation) bool { return a.owner == owner })
	b.Data = nil
}

// Borrow is Allocate for memory that is needed at every step, but not between steps. It may be longer than asked.
// Buffers that are returned in reverse order are lent again at the same addresses, with no call of the driver.
func (q *Queue) Borrow(bytes int) (*Buffer, error) {
	unit := max(512, 1<<bits.Len(uint(bytes))>>4) // so that there are few lengths
	bytes = (max(bytes, 1) + unit - 1) / unit * unit
	q.mutex.Lock()
	idle := q.memory.idle[bytes]
	if len(idle) == 0 {
		q.mutex.Unlock()
		return q.Allocate(bytes)
	}
	defer q.mutex.Unlock()
	b := idle[len(idle)-1]
	q.memory.idle[bytes] = slices.Delete(idle, len(idle)-1, len(idle))
	return b, nil
}

// Return takes back a borrowed buffer. What is queued may still use it.
func (b *Buffer) Return() {
	m := &b.queue.memory
	b.queue.mutex.Lock()
	defer b.queue.mutex.Unlock()
	if m.idle == nil {
		m.idle = map[int][]*Buffer{}
	}
	m.idle[len(b.Data)] = append(m.idle[len(b.Data)], b)
}

// A Shared is device memory that several programs use.
type Shared struct {
	*Buffer
	Host []byte // a copy of its contents, if its maker keeps one
}

// Share returns what was last made for a key, if something still holds that and it is current. Otherwise it makes it.
// The key is kept for a while, so a pointer in it should be weak.
func (q *Queue) Share(key any, current func(*Shared) bool, build func() (*Shared, error)) (*Shared, error) {
	m := &q.memory
	m.sharing.Lock()
	defer m.sharing.Unlock()
	if s := m.shared[key].Value(); s != nil && current(s) {
		return s, nil
	}
	s, err := build()
	if err != nil {
		return nil, err
	}
	if m.shared == nil {
		m.shared = map[any]weak.Pointer[Shared]{}
	}
	maps.DeleteFunc(m.shared, func(_ any, s weak.Pointer[Shared]) bool { return s.Value() == nil })
	m.shared[key] = weak.Make(s)
	return s, nil
}
