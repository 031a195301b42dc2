package vector

import (
	"slices"

	"github.com/basinopt/basin/internal/device"
	"github.com/basinopt/basin/internal/random"
)

// Normal fills v with standard normals, from element offset of the seed's stream on.
func (v Vector[T]) Normal(seed, offset uint64) {
	if v.device != nil {
		v.addNoise(Vector[T]{}, offset, false, term{random.NormalKey(seed), 1})
	} else {
		random.Normal(v.data, seed, offset)
	}
}

// Perturb sets v = x + a·z, where z is what Normal gives.
func (v Vector[T]) Perturb(x Vector[T], a T, seed, offset uint64) {
	if v.device != nil {
		v.addNoise(x, offset, false, term{random.NormalKey(seed), float64(a)})
	} else {
		random.Perturb(v.data, x.data, a, seed, offset)
	}
}

// A term is the kernels' Term.
type term struct {
	key         uint64
	coefficient float64
}

func termsOf(seeds []uint64) []term {
	terms := make([]term, len(seeds))
	for k, seed := range seeds {
		terms[k].key = random.NormalKey(seed)
	}
	return terms
}

// The most terms in a launch that adds noise, and in one that projects.
const added, projected = 4096, 16

func (v Vector[T]) addNoise(x Vector[T], offset uint64, signs bool, terms ...term) {
	d, n := v.device, v.Len()
	for some := range slices.Chunk(terms, added) {
		d.queue.LaunchWith(d.kernels[noiseKernel], device.Blocks((int(offset%4)+n+3)/4), device.Bytes(some),
			v.at(n), uint64(n), x.at(n), offset, word(signs), uint64(len(some)))
		x = v
	}
}

// Combine sets v = Σ cₖzₖ on a device, where zₖ is what Normal gives for the k-th seed, or its Sign. No zₖ is stored.
func (v Vector[T]) Combine(c []float64, seeds []uint64, signs bool) {
	terms := termsOf(seeds)
	for k := range terms {
		terms[k].coefficient = c[k]
	}
	v.addNoise(Vector[T]{}, 0, signs, terms...)
}

// ProjectTo sets dst[k] to zₖ·v and zₖ·zₖ on a device, by the time its Wait returns.
func (v Vector[T]) ProjectTo(dst [][2]float64, seeds []uint64) {
	d, n, blocks := v.device, v.Len(), partsFor(v.Len())
	for some := range slices.Chunk(termsOf(seeds), projected) {
		d.total(d.results[:2*len(some)], blocks, func(parts uint64) {
			d.queue.LaunchWith(d.kernels[projectKernel], len(some)*blocks, device.Bytes(some), parts, uint64(n), v.at(n), uint64(blocks))
		})
		d.read(device.Bytes(dst[:len(some)]), device.Bytes(d.results))
		dst = dst[len(some):]
	}
}
