//go:build linux || darwin

package solvers_test

import (
	"math"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/solvers/internal/vector"
)

// hiddenMemory hands out addresses in pages that fault at any touch. The elements lie elsewhere, where only a hiddenDevice looks.
type hiddenMemory struct {
	addresses, elements []byte
	used                atomic.Int64
}

var sharedHiddenMemory = sync.OnceValue(func() *hiddenMemory {
	reserve := func(protection int) []byte {
		pages, err := syscall.Mmap(-1, 0, min(1<<34, math.MaxInt/4), protection, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
		if err != nil {
			panic(err)
		}
		return pages
	}
	return &hiddenMemory{addresses: reserve(syscall.PROT_NONE), elements: reserve(syscall.PROT_READ | syscall.PROT_WRITE)}
})

// traffic counts the elements that a device has made, taken from the host, and given to it.
type traffic struct{ allocated, written, read int }

// A hiddenDevice computes as the CPU does, in memory that the host cannot reach. It panics if it is given the host's.
type hiddenDevice[T vector.Float] struct {
	*hiddenMemory
	*traffic
}

func hidden(count *traffic) vector.Devices {
	m := sharedHiddenMemory()
	return vector.Devices{Single: hiddenDevice[float32]{m, count}, Double: hiddenDevice[float64]{m, count}}
}

func (d hiddenDevice[T]) Allocate(n int) []T {
	d.allocated += n
	size := int64(n*int(unsafe.Sizeof(T(0)))+63) &^ 63
	return unsafe.Slice((*T)(unsafe.Pointer(&d.addresses[d.used.Add(size)-size])), n)
}

// at finds the elements behind an address.
func (d hiddenDevice[T]) at(x []T) vector.Vector[T] {
	if len(x) == 0 {
		return vector.Vector[T]{}
	}
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(x))) - uintptr(unsafe.Pointer(unsafe.SliceData(d.addresses)))
	return vector.Of(unsafe.Slice((*T)(unsafe.Pointer(&d.elements[offset])), len(x)))
}

// Free spoils the elements, so that a later use shows.
func (d hiddenDevice[T]) Free(x []T) { kernel.Fill(d.at(x).Host(), T(math.NaN())) }

func (d hiddenDevice[T]) Write(dst, host []T) { d.written += copy(d.at(dst).Host(), host) }
func (d hiddenDevice[T]) Read(host, x []T)    { d.read += copy(host, d.at(x).Host()) }

func (d hiddenDevice[T]) Sample(host, x []T, stride, divisor int) {
	d.read += len(host)
	d.at(x).Sample(host, stride, divisor)
}

func (d hiddenDevice[T]) Copy(dst, x []T)                     { d.at(dst).Copy(d.at(x)) }
func (d hiddenDevice[T]) Zero(dst []T)                        { d.at(dst).Zero() }
func (d hiddenDevice[T]) Scale(dst []T, a T, x []T)           { d.at(dst).Scale(a, d.at(x)) }
func (d hiddenDevice[T]) AddScaled(dst, x []T, a T, y []T)    { d.at(dst).AddScaled(d.at(x), a, d.at(y)) }
func (d hiddenDevice[T]) Mix(dst []T, a T, x []T, b T, y []T) { d.at(dst).Mix(a, d.at(x), b, d.at(y)) }
func (d hiddenDevice[T]) AddDiagonal(dst []T, n int, a T)     { d.at(dst).AddDiagonal(n, a) }
func (d hiddenDevice[T]) Sign(dst, x []T)                     { d.at(dst).Sign(d.at(x)) }
func (d hiddenDevice[T]) Normal(dst []T, seed, offset uint64) { d.at(dst).Normal(seed, offset) }
func (d hiddenDevice[T]) SumSquares(x []T) float64            { return d.at(x).SumSquares() }
func (d hiddenDevice[T]) Dot(x, y []T) T                      { return d.at(x).Dot(d.at(y)) }
func (d hiddenDevice[T]) Finite(x []T) bool                   { return d.at(x).Finite() }

func (d hiddenDevice[T]) CopyMatrix(dst []T, to vector.Strides, x []T, from vector.Strides, rows, cols int) {
	d.at(dst).CopyMatrix(to, d.at(x), from, rows, cols)
}

func (d hiddenDevice[T]) Perturb(dst, x []T, a T, seed, offset uint64) {
	d.at(dst).Perturb(d.at(x), a, seed, offset)
}

func (d hiddenDevice[T]) Momentum(w, velocity, g []T, s vector.MomentumStep[T]) {
	d.at(w).Momentum(d.at(velocity), d.at(g), s)
}

func (d hiddenDevice[T]) Adam(w, m, v, g []T, s vector.AdamStep[T]) {
	d.at(w).Adam(d.at(m), d.at(v), d.at(g), s)
}

func (d hiddenDevice[T]) DescendRows(w []T, rows []int, width int, g []T, s vector.MomentumStep[T]) {
	d.at(w).DescendRows(rows, width, d.at(g), s)
}

func (d hiddenDevice[T]) AdamRows(w []T, rows []int, width int, m, v, g []T, s vector.AdamStep[T]) {
	d.at(w).AdamRows(rows, width, d.at(m), d.at(v), d.at(g), s)
}

func (d hiddenDevice[T]) NewProduct(m, n, k int, a, b vector.Strides) func(c, a, b []T) {
	product := vector.NewProduct[T](nil, m, n, k, a, b)
	return func(c, a, b []T) { product.Run(d.at(c), d.at(a), d.at(b)) }
}
