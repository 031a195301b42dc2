// Package random provides counter-based random streams: any element can be regenerated from its seed and offset alone.
//
// The bits are those of Philox4x32-7 (Salmon, Moraes, Dror and Shaw, 2011). Normals come from the Box-Muller transform
// in float32, with no fused operation, so they are the same bits on every processor, and the float64 stream
// holds the same values. They are within 2e-6 of the exact transform of their float32 uniforms, and reach 6.5 standard
// deviations.
package random

import (
	"math/bits"

	"github.com/basinopt/basin/internal/kernel"
)

// Derive returns a seed independent of seed and of those derived with other labels.
func Derive(seed, label uint64) uint64 {
	return mix(mix(seed+0x9e3779b97f4a7c15) + (label+1)*0xd1342543de82ef95)
}

// Named is [Derive] with a label in words.
func Named(seed uint64, label string) uint64 {
	for i := range len(label) {
		seed = Derive(seed, uint64(label[i]))
	}
	return Derive(seed, ^uint64(len(label)))
}

// Index returns element offset of a stream of integers uniform in [0, n).
func Index(seed, offset uint64, n int) int {
	i, _ := bits.Mul64(mix(Derive(seed, offset)), uint64(n))
	return int(i)
}

// mix is the finaliser of SplitMix64.
func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// The labels of a seed's streams.
const normalStream, uniformStream = 0x73747265616d, 0x73747265616e

// key keeps a seed's streams apart from each other and from those of seeds derived from it.
func key(seed, stream uint64) uint64 { return mix(Derive(seed, stream)) }

// NormalKey returns the key of Philox behind [Normal], for a device that makes the stream itself.
func NormalKey(seed uint64) uint64 { return key(seed, normalStream) }

// UniformKey is [NormalKey] for [Uniform].
func UniformKey(seed uint64) uint64 { return key(seed, uniformStream) }

// Normal fills dst with standard normals, from element offset of the seed's stream on.
func Normal[T kernel.Float](dst []T, seed, offset uint64) {
	kernel.Normal(dst, NormalKey(seed), offset)
}

// Uniform fills dst with multiples of 2⁻²⁴ uniform in [0, 1), from element offset of the seed's stream on.
func Uniform[T kernel.Float](dst []T, seed, offset uint64) {
	kernel.Uniform(dst, UniformKey(seed), offset)
}

// Perturb sets dst = x + scale*z, where z is what [Normal] gives. dst may be x.
func Perturb[T kernel.Float](dst, x []T, scale T, seed, offset uint64) {
	const group = kernel.NoiseGroup
	var buffer [4 * group]T
	for len(dst) > 0 {
		skip := int(offset % 4)
		n := min(len(dst), len(buffer)-skip)
		Normal(buffer[:(skip+n+group-1)/group*group], seed, offset-uint64(skip))
		kernel.AddScaled(dst[:n], x, scale, buffer[skip:])
		dst, x, offset = dst[n:], x[n:], offset+uint64(n)
	}
}
