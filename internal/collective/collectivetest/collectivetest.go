// Package collectivetest runs ranks as goroutines, for tests.
package collectivetest

import (
	"errors"
	"slices"
	"sync"
	"unsafe"
)

// ErrGone is the error of an exchange that a rank has left for good.
var ErrGone = errors.New("a rank is gone")

// A Rank is a collective.Communicator.
type Rank struct {
	// Sent counts the bytes that it has put into exchanges.
	Sent int

	rank  int
	dead  bool
	turn  chan struct{}
	links [][]chan []byte // from each rank to each
}

// Run calls f for each of so many ranks, and waits for them. They take
// turns from one exchange to the next, since Gorgonia's graphs share state while they are built.
func Run(size int, f func(*Rank)) {
	links := make([][]chan []byte, size)
	for from := range links {
		for range size {
			links[from] = append(links[from], make(chan []byte, 2)) // no rank gets further ahead
		}
	}
	turn := make(chan struct{}, 1)
	var running sync.WaitGroup
	for rank := range size {
		running.Go(func() {
			turn <- struct{}{}
			defer func() { <-turn }()
			r := &Rank{rank: rank, links: links, turn: turn}
			defer r.Die()
			f(r)
		})
	}
	running.Wait()
}

// Die makes this rank's later exchanges fail, and with them those of the others.
func (r *Rank) Die() {
	if !r.dead {
		for _, link := range r.links[r.rank] {
			close(link)
		}
	}
	r.dead = true
}

// Rank counts from 0.
func (r *Rank) Rank() int { return r.rank }

// Size is the number of ranks.
func (r *Rank) Size() int { return len(r.links) }

// exchange sends own to every rank, and shows receive what each has sent.
func (r *Rank) exchange(own []byte, receive func(from int, part []byte)) error {
	if r.dead {
		return ErrGone
	}
	<-r.turn
	defer func() { r.turn <- struct{}{} }()
	own, r.Sent = slices.Clone(own), r.Sent+len(own)
	for _, link := range r.links[r.rank] {
		link <- own
	}
	for from := range r.links {
		part, ok := <-r.links[from][r.rank]
		if !ok {
			return ErrGone
		}
		receive(from, part)
	}
	return nil
}

// AllGather is MPI's.
func (r *Rank) AllGather(all, own []byte) error {
	return r.exchange(own, func(from int, part []byte) { copy(all[from*len(own):], part) })
}

// Broadcast is MPI's, from rank 0.
func (r *Rank) Broadcast(data []byte) error {
	var own []byte
	if r.rank == 0 {
		own = data
	}
	return r.exchange(own, func(_ int, part []byte) { copy(data, part) })
}

// SumFloat32 adds in the order of the ranks.
func (r *Rank) SumFloat32(x []float32) error { return sum(r, x) }

// SumFloat64 adds in the order of the ranks.
func (r *Rank) SumFloat64(x []float64) error { return sum(r, x) }

func sum[T float32 | float64](r *Rank, x []T) error {
	return r.exchange(unsafe.Slice((*byte)(unsafe.Pointer(&x[0])), len(x)*int(unsafe.Sizeof(x[0]))), func(from int, part []byte) {
		if from == 0 {
			clear(x)
		}
		for i, term := range unsafe.Slice((*T)(unsafe.Pointer(&part[0])), len(x)) {
			x[i] += term
		}
	})
}
