package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestPhiloxKnownAnswer(t *testing.T) {
	// From the test vectors of Random123.
	if got, want := philox(0, 0), [4]uint32{0x5f6fb709, 0x0d893f64, 0x4f121f81, 0x4f730a48}; got != want {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestNormalPairIsBoxMuller(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 100_000 {
		radius, angle := r.Uint32()>>(i%33), r.Uint32()
		if i == 0 {
			radius = math.MaxUint32
		}
		length := math.Sqrt(-2*math.Log(float64(float32(radius>>1|1))/(1<<31))) * (1 - 2*float64(angle&1))
		sin, cos := math.Sincos(math.Pi * float64(int32(angle)) / (1 << 32))
		if x, y := normalPair(radius, angle); !(math.Hypot(float64(x)-length*cos, float64(y)-length*sin) < 2e-6) {
			t.Fatalf("normalPair(%d, %d) = %v, %v, want %v, %v", radius, angle, x, y, length*cos, length*sin)
		}
	}
}

func TestUnitStaysBelowOne(t *testing.T) {
	if u := unit(math.MaxUint32); u >= 1 {
		t.Errorf("the largest uniform is %v", u)
	}
}

func TestNoise(t *testing.T) { everySet(t, testNoise[float32], testNoise[float64]) }

func testNoise[T Float](t *testing.T) {
	const key, size = 0x0123456789abcdef, 20000
	r := newRand()
	for _, base := range []uint64{0, 1<<34 - 44} { // the second crosses into the counter's upper word
		normals, uniforms := make([]T, size), make([]T, size)
		normalGo(normals, key, base/4)
		uniformGo(uniforms, key, base/4)
		for n := range 72 {
			skip := r.IntN(6)
			if n == 71 {
				n = size - skip
			}
			check(t, r, func(dst []T) { Normal(dst, key, base+uint64(skip)) }, normals[skip:][:n], 0, "Normal", base, skip)
			check(t, r, func(dst []T) { Uniform(dst, key, base+uint64(skip)) }, uniforms[skip:][:n], 0, "Uniform", base, skip)
		}
	}
}
