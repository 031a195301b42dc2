// Package collective has the exchanges between the ranks of one run.
//
// Each begins with a word from every rank that says what it has come for. So a rank that has failed
// can tell the others at whichever exchange they wait, and ranks that are out of step find out.
package collective

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"
)

// A Communicator connects the ranks. All call its methods in the same order, with slices of the same lengths.
type Communicator interface {
	Rank() int
	Size() int
	// AllGather sets all to every rank's own, in the order of the ranks.
	AllGather(all, own []byte) error
	// Broadcast gives every rank the data of rank 0.
	Broadcast(data []byte) error
	// SumFloat32 and SumFloat64 replace x with its sum over the ranks, which has the same bits on each.
	SumFloat32(x []float32) error
	SumFloat64(x []float64) error
}

// A Group is one rank's end of the exchanges. After an error it makes no more, and returns that error.
// Nil is a process that is alone, for which Rank, Size, Share, Lend and Agree still work.
type Group struct {
	comm Communicator
	err  error

	word     [8]byte
	words    []uint64
	own, all []byte
}

// New returns nil if there is no communicator, or no other rank.
func New(comm Communicator) *Group {
	if l, ok := comm.(lent); ok {
		return l.group
	} else if comm == nil || comm.Size() == 1 {
		return nil
	}
	return &Group{comm: comm}
}

// Lend returns a communicator for which New returns g itself, so that g learns of an error that ends the borrower.
func (g *Group) Lend() Communicator {
	if g == nil {
		return nil
	}
	return lent{g.comm, g}
}

type lent struct {
	Communicator
	group *Group
}

// Rank counts from 0.
func (g *Group) Rank() int {
	if g == nil {
		return 0
	}
	return g.comm.Rank()
}

// Size is the number of ranks.
func (g *Group) Size() int {
	if g == nil {
		return 1
	}
	return g.comm.Size()
}

// Share returns this rank's run of n things. The runs are in the order of the ranks, and the last ones may be empty.
func (g *Group) Share(n int) (from, to int) {
	each, extra, rank := n/g.Size(), n%g.Size(), g.Rank()
	return rank*each + min(rank, extra), (rank+1)*each + min(rank+1, extra)
}

// A purpose is the top byte of the word that opens an exchange.
type purpose uint64

const (
	agreeing purpose = iota << valueBits
	polling
	gathering
	broadcasting
	summing

	valueBits = 56
	valueMask = 1<<valueBits - 1
)

// meet opens an exchange, and returns each rank's value.
func (g *Group) meet(p purpose, value uint64) ([]uint64, error) {
	if err := g.swapWords(p, value); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(g.words, func(word uint64) bool { return purpose(word&^valueMask) != p }) {
		return nil, g.settle(nil, nil)
	}
	for rank := range g.words {
		g.words[rank] &= valueMask
	}
	return g.words, nil
}

func (g *Group) swapWords(p purpose, value uint64) error {
	binary.LittleEndian.PutUint64(g.word[:], uint64(p)|value&valueMask)
	if err := g.allGather(g.word[:], len(g.word)); err != nil {
		return err
	}
	g.words = g.words[:0]
	for word := range slices.Chunk(g.all, len(g.word)) {
		g.words = append(g.words, binary.LittleEndian.Uint64(word))
	}
	return nil
}

// allGather sets g.all to every rank's bytes, each padded to the same size.
func (g *Group) allGather(own []byte, size int) error {
	g.own, g.all = slices.Grow(g.own[:0], size)[:size], slices.Grow(g.all[:0], size*g.Size())[:size*g.Size()]
	if copy(g.own, own); g.err == nil && size > 0 {
		g.err = g.comm.AllGather(g.all, g.own)
	}
	return g.err
}

// Poll returns every rank's value, of up to 56 bits. The next exchange overwrites them.
func (g *Group) Poll(value uint64) ([]uint64, error) { return g.meet(polling, value) }

// An Element travels as it lies in memory.
type Element interface {
	byte | int | float32 | float64
}

// Gather returns every rank's values, which may differ in number. The next exchange overwrites them.
func Gather[E Element](g *Group, own []E) ([][]E, error) {
	counts, err := g.meet(gathering, uint64(len(own)))
	if err != nil {
		return nil, err
	}
	size, most := int(unsafe.Sizeof(*new(E))), int(slices.Max(counts))
	if err := g.allGather(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(own))), len(own)*size), most*size); err != nil {
		return nil, err
	}
	all, parts := unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(g.all))), most*len(counts)), make([][]E, len(counts))
	for rank, count := range counts {
		parts[rank] = all[rank*most:][:count]
	}
	return parts, nil
}

// Concatenate sets all to every rank's values, one after another. own may be a part of all.
func Concatenate[E Element](g *Group, all, own []E) error {
	parts, err := Gather(g, own)
	count := 0
	for _, part := range parts {
		copy(all[min(count, len(all)):], part)
		count += len(part)
	}
	if err == nil && count != len(all) {
		return fmt.Errorf("the ranks have %d values in all, and rank %d expects %d", count, g.Rank(), len(all))
	}
	return err
}

// Broadcast returns the data of rank 0. Another rank gets it in the memory of its own data, if there is room.
func (g *Group) Broadcast(data []byte) ([]byte, error) {
	sizes, err := g.meet(broadcasting, uint64(len(data)))
	if err != nil || sizes[0] == 0 {
		return nil, err
	}
	data = slices.Grow(data[:0], int(sizes[0]))[:sizes[0]]
	g.err = g.comm.Broadcast(data)
	return data, g.err
}

// Sum replaces x with its sum over the ranks.
func Sum[T float32 | float64](g *Group, x []T) error {
	sizes, err := g.meet(summing, uint64(len(x)))
	switch single, isSingle := any(x).([]float32); {
	case err != nil:
	case slices.Min(sizes) != slices.Max(sizes):
		g.err = &Failure{text: fmt.Sprintf("the ranks would add up vectors of %d and of %d numbers", slices.Min(sizes), slices.Max(sizes))}
	case len(x) == 0:
	case isSingle:
		g.err = g.comm.SumFloat32(single)
	default:
		g.err = g.comm.SumFloat64(any(x).([]float64))
	}
	return g.err
}
