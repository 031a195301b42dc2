package workspace

import (
	"slices"
	"testing"
)

// A heap is an allocator that lists the lengths of its live buffers.
type heap struct{ live []int }

type block struct {
	of     *heap
	length int
}

func (b block) Len() int { return b.length }

func (b block) Free() {
	at := slices.Index(b.of.live, b.length)
	b.of.live = slices.Delete(b.of.live, at, at+1)
}

func (h *heap) Owns(b Buffer) bool { return b.(block).of == h }

func (h *heap) Allocate(n int) (Buffer, error) {
	h.live = append(h.live, n)
	return block{h, n}, nil
}

func TestAPoolLendsTheBestFit(t *testing.T) {
	var pool Pool
	var first, second heap
	// borrow takes buffers at once and gives them back, and then checks which the heap has.
	borrow := func(h *heap, lengths, want []int) {
		t.Helper()
		var buffers []Buffer
		for _, n := range lengths {
			b, err := pool.Get(h, n)
			if err != nil || b.Len() < n || !h.Owns(b) {
				t.Fatalf("asked for %d elements, got %v and %v", n, b, err)
			}
			buffers = append(buffers, b)
		}
		for _, b := range buffers {
			pool.Put(b)
		}
		if !slices.Equal(h.live, want) {
			t.Errorf("after %v the buffers are %v, want %v", lengths, h.live, want)
		}
	}
	borrow(&first, []int{10, 1000}, []int{10, 1000})
	borrow(&first, []int{10, 1000}, []int{10, 1000})
	borrow(&first, []int{900, 5}, []int{10, 1000})
	borrow(&first, []int{1001}, []int{10, 1250}) // with room to grow
	borrow(&second, []int{7}, []int{7})
	if pool.Free(); len(first.live)+len(second.live) > 0 {
		t.Errorf("%v and %v are left after Free", first.live, second.live)
	}
}
