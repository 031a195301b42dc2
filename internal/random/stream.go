package random

import (
	"unsafe"

	"github.com/basinopt/basin/internal/kernel"
)

// A distribution is one of a seed's streams. Each counter of Philox yields four of its elements.
type distribution int

const (
	normal distribution = iota
	uniform
)

// group is the number of elements that the assembly makes at once.
const group = 96

// key keeps a seed's streams apart from each other and from those of seeds derived from it.
func (d distribution) key(seed uint64) uint64 { return mix(Derive(seed, 0x73747265616d+uint64(d))) }

func fill[T kernel.Float](dst []T, d distribution, seed, offset uint64) {
	key := d.key(seed)
	if !vector {
		fillGo(dst, d, key, offset)
		return
	}
	variant := 2*int(d) + int(unsafe.Sizeof(T(0)))/8
	for len(dst) > 0 {
		n := len(dst) / group * group
		if n > 0 && offset%4 == 0 {
			streamAVX2(variant, (*byte)(unsafe.Pointer(&dst[0])), n/group, key, offset/4)
		} else {
			var edge [group]T
			streamAVX2(variant, (*byte)(unsafe.Pointer(&edge)), 1, key, offset/4)
			n = copy(dst, edge[offset%4:])
		}
		dst, offset = dst[n:], offset+uint64(n)
	}
}

func fillGo[T kernel.Float](dst []T, d distribution, key, offset uint64) {
	for len(dst) > 0 {
		var z [4]float32
		if w := philox(key, offset/4); d == normal {
			z[0], z[2] = normalPair(w[0], w[1])
			z[1], z[3] = normalPair(w[2], w[3])
		} else {
			z = [4]float32{unit(w[0]), unit(w[2]), unit(w[1]), unit(w[3])}
		}
		rest := z[offset%4:]
		n := min(len(dst), len(rest))
		for i := range n {
			dst[i] = T(rest[i])
		}
		dst, offset = dst[n:], offset+uint64(n)
	}
}
