package kernel

// NoiseGroup is the number of random values that are made at once. Whole groups from a multiple of four cost least.
const NoiseGroup = 96

// Normal fills dst with standard normals, from element offset of the key's stream on.
func Normal[T Float](dst []T, key, offset uint64) { noise(routines[T]().normal, dst, key, offset) }

// Uniform fills dst with multiples of 2⁻²⁴ uniform in [0, 1), from element offset of the key's stream on.
func Uniform[T Float](dst []T, key, offset uint64) { noise(routines[T]().uniform, dst, key, offset) }

// noise cuts any part out of a stream. Each counter of Philox yields four of its elements.
func noise[T Float](generate func(dst []T, key, counter uint64), dst []T, key, offset uint64) {
	for len(dst) > 0 {
		n := len(dst) / NoiseGroup * NoiseGroup
		if n > 0 && offset%4 == 0 {
			generate(operand(dst, n), key, offset/4)
		} else {
			var edge [NoiseGroup]T
			generate(operand(edge[:], NoiseGroup), key, offset/4)
			n = copy(dst, edge[offset%4:])
		}
		dst, offset = dst[n:], offset+uint64(n)
	}
}

func normalGo[T Float](dst []T, key, counter uint64) {
	for ; len(dst) >= 4; dst, counter = dst[4:], counter+1 {
		w := philox(key, counter)
		z0, z2 := normalPair(w[0], w[1])
		z1, z3 := normalPair(w[2], w[3])
		dst[0], dst[1], dst[2], dst[3] = T(z0), T(z1), T(z2), T(z3)
	}
}

func uniformGo[T Float](dst []T, key, counter uint64) {
	for ; len(dst) >= 4; dst, counter = dst[4:], counter+1 {
		w := philox(key, counter)
		dst[0], dst[1], dst[2], dst[3] = T(unit(w[0])), T(unit(w[2])), T(unit(w[1])), T(unit(w[3]))
	}
}
