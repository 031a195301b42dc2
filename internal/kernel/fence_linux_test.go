package kernel

import (
	"os"
	"runtime/debug"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// fenced returns memory between two pages that fault when touched.
func fenced[T Float](t *testing.T) []T {
	page := os.Getpagesize()
	size := roundUp(1<<16, page)
	all, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(all) })
	if err := unix.Mprotect(all[page:][:size], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&all[page])), size/sizeOf[T]())
}

// Guard cells cannot see a read whose value is dropped, yet it would crash at the end of a page.
func TestNothingIsReadOutside(t *testing.T) {
	everySet(t, testNothingIsReadOutside[float32], testNothingIsReadOutside[float64])
}

func testNothingIsReadOutside[T Float](t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	memory := fenced[T](t)
	front := func(n int) []T { return memory[:n:n] }
	back := func(n int) []T { return memory[len(memory)-n:] }
	for n := 1; n <= 70; n++ {
		for _, sides := range [][2]func(int) []T{{front, back}, {back, front}} {
			out, in := sides[0], sides[1]
			UnaryFunc[T](Exp)(out(n), in(n))
			BinaryFunc[T](Add, 1, 0)(out(2*n), in(2*n), in(2), 2, n, n, 1)
			Adam(out(n), out(n), out(n), in(n), AdamStep[T]{})
			Sum(out(2), in(2*n), 2, n, 1)
			Max(out(n), in(2*n), 1, 2, n)
			out(1)[0] = Dot(in(n), in(n)) + T(SumSquares(in(n))) + indicator[T](Finite(in(n)))
			Transpose(out(9*n), in(9*n), 9, n, n)
			MaxPoolGrad(out(4*n), in(4*n), nil, in(n), window(1, 1, 2, 2*n, 2, 0, 2, 1))
			for _, s := range [][3]int{{12, n, 5}, {1, n, 2}, {9, 1, n}, {n, 17, 2}} {
				m, n, k := s[0], s[1], s[2]
				NewProduct[T](m, n, k, Strides{k, 1}, Strides{n, 1}, nil).Run(out(m*n), in(m*k), in(k*n))
			}
		}
	}
}
