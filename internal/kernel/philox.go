package kernel

import "math"

// philox is Philox4x32-7 on a counter whose upper half is zero.
func philox(key, counter uint64) [4]uint32 {
	k0, k1 := uint32(key), uint32(key>>32)
	x0, x1, x2, x3 := uint32(counter), uint32(counter>>32), uint32(0), uint32(0)
	for range 7 {
		p, q := uint64(x0)*0xd2511f53, uint64(x2)*0xcd9e8d57
		x0, x1, x2, x3 = uint32(q>>32)^x1^k0, uint32(q), uint32(p>>32)^x3^k1, uint32(p)
		k0, k1 = k0+0x9e3779b9, k1+0xbb67ae85
	}
	return [4]uint32{x0, x1, x2, x3}
}

// Chebyshev interpolants, lowest power first.
var (
	logSeries = [8]float32{-1.99999994, 1.0000075, -0.66669212, 0.499378139, -0.398266958, 0.345564121, -0.322524958, 0.197907015} // -2 ln(1+z) / z
	sinSeries = [5]float32{1.57079632, -0.64596376, 0.0796899183, -0.00467414384, 0.000151671704}                                  // sin(πx/2) / x, in x²
	cosSeries = [5]float32{0.999999953, -1.2336982, 0.253650674, -0.0208105152, 0.000858134467}                                    // cos(πx/2), in x²
)

func unit(word uint32) float32 { return float32(word>>8) * 0x1p-24 }

// normalPair is the Box-Muller transform. One word gives the radius; the other an angle on the right half circle,
// and a sign.
func normalPair(radius, angle uint32) (float32, float32) {
	const sqrtHalf = 0x3f3504f3
	u := math.Float32bits(float32(int32(radius>>1|1))) - (sqrtHalf + 31<<23)
	exponent, z := float32(int32(u)>>23), math.Float32frombits(u&(1<<23-1)+sqrtHalf)-1
	square := float32(z*horner(z, logSeries[:])) + float32(exponent*(-2*math.Ln2))
	r := math.Float32frombits(math.Float32bits(float32(math.Sqrt(float64(square)))) ^ angle<<31)
	x := float32(int32(angle)) * 0x1p-31
	return r * horner(x*x, cosSeries[:]), r * (x * horner(x*x, sinSeries[:]))
}

// horner evaluates a polynomial. The conversion forbids a fused multiply-add.
func horner(x float32, series []float32) float32 {
	sum := series[len(series)-1]
	for i := len(series) - 2; i >= 0; i-- {
		sum = float32(sum*x) + series[i]
	}
	return sum
}
