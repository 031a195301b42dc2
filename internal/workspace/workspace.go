// Package workspace pools the working memory of programs that take turns.
package workspace

import (
	"cmp"
	"runtime/debug"
	"slices"
	"sync"
)

// A Buffer is working memory on a device. Only the back end that allocated it can read it.
type Buffer interface {
	// Len returns the number of elements.
	Len() int
	// Free returns the memory to the device.
	Free()
}

// An Allocator makes the buffers of one device and float type.
type Allocator interface {
	// Allocate returns a buffer of n elements, which may hold anything.
	Allocate(n int) (Buffer, error)
	// Owns reports whether a buffer is of the kind that Allocate returns.
	Owns(Buffer) bool
}

// A Pool holds the buffers that no program is using. It has at most as many as were ever in use
// at once. Its zero value is empty, and it is safe for concurrent use.
type Pool struct {
	mutex sync.Mutex
	idle  []Buffer // by rising length
}

// largeBuffer is the number of elements from which an outgrown buffer is worth a collection.
const largeBuffer = 1 << 21

// Get returns a buffer of at least n elements. If no idle one is as long, a new one replaces the longest.
func (p *Pool) Get(from Allocator, n int) (Buffer, error) {
	buffer := p.take(from, n)
	if buffer == nil {
		return from.Allocate(n)
	}
	length := buffer.Len()
	if length >= n {
		return buffer, nil
	}
	buffer.Free()
	if length < largeBuffer {
		return from.Allocate(max(n, length+length/4)) // so that few buffers become garbage while batches grow
	}
	debug.FreeOSMemory() // the new buffer does not fit where the old one lay, which would stay resident beside it
	return from.Allocate(n)
}

// take removes the shortest buffer of at least n elements, or else the longest.
func (p *Pool) take(from Allocator, n int) (best Buffer) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	at := 0
	for i, buffer := range p.idle {
		if from.Owns(buffer) && (best == nil || best.Len() < n) {
			at, best = i, buffer
		}
	}
	if best != nil {
		p.idle = slices.Delete(p.idle, at, at+1)
	}
	return best
}

// Put takes back a buffer from Get.
func (p *Pool) Put(buffer Buffer) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	at, _ := slices.BinarySearchFunc(p.idle, buffer.Len(), func(b Buffer, n int) int { return cmp.Compare(b.Len(), n) })
	p.idle = slices.Insert(p.idle, at, buffer)
}

// Free frees the idle buffers. The pool stays usable.
func (p *Pool) Free() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, buffer := range p.idle {
		buffer.Free()
	}
	p.idle = nil
}
