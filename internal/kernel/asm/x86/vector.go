package x86

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// width is the size of a vector in bytes.
var width = 32

func newVector() vec {
	if width == 64 {
		return ZMM()
	}
	return YMM()
}

type vec = VecVirtual

// An element is float32 or float64. Its methods emit arithmetic in the usual operand order and return a new register.
type element struct{ table.Float }

var (
	f32      = element{table.F32}
	f64      = element{table.F64}
	elements = []element{f32, f64}
)

func pick[V any](t element, single, double V) V { return table.Pick(t.Float, single, double) }

func (t element) lanes() int { return width / t.Size }

// bytes loads a parameter counted in elements, or the length of a slice, and returns it in bytes.
func (t element) bytes(name string) Register { return t.scaled(count(name)) }

// scaled turns r from elements into bytes.
func (t element) scaled(r Register) Register {
	SHLQ(U8(bits.TrailingZeros(uint(t.Size))), r)
	return r
}

// emit runs an instruction into a new register. Only its first source may be in memory, so a later one is loaded.
func emit(instruction func(...Op), sources ...Op) vec {
	if last := len(sources) - 1; last > 0 && !IsIMM8(sources[last-1]) {
		sources[last] = inRegister(sources[last])
	}
	dst := newVector()
	instruction(append(sources, dst)...)
	return dst
}

func (t element) add(a, b Op) vec    { return emit(pick(t, VADDPS, VADDPD), b, a) }
func (t element) sub(a, b Op) vec    { return emit(pick(t, VSUBPS, VSUBPD), b, a) }
func (t element) mul(a, b Op) vec    { return emit(pick(t, VMULPS, VMULPD), b, a) }
func (t element) div(a, b Op) vec    { return emit(pick(t, VDIVPS, VDIVPD), b, a) }
func (t element) sqrt(a Op) vec      { return emit(pick(t, VSQRTPS, VSQRTPD), a) }
func (t element) addInt(a, b Op) vec { return emit(pick(t, VPADDD, VPADDQ), b, a) }
func (t element) subInt(a, b Op) vec { return emit(pick(t, VPSUBD, VPSUBQ), b, a) }

// max and min return b if either operand is NaN.
func (t element) max(a, b Op) vec { return emit(pick(t, VMAXPS, VMAXPD), b, a) }
func (t element) min(a, b Op) vec { return emit(pick(t, VMINPS, VMINPD), b, a) }

// maxOrNaN is NaN if either operand is.
func (t element) maxOrNaN(a, b Op) vec { return or(t.max(a, b), t.compare(a, unordered, a)) }

func (t element) shiftLeft(a Op, n int) vec  { return emit(pick(t, VPSLLD, VPSLLQ), U8(n), a) }
func (t element) shiftRight(a Op, n int) vec { return emit(pick(t, VPSRLD, VPSRLQ), U8(n), a) }
func (t element) broadcast(m Mem) vec        { return emit(pick(t, VBROADCASTSS, VBROADCASTSD), m) }

// accumulate adds a*b to sum in place.
func (t element) accumulate(sum vec, a, b Op) { pick(t, VFMADD231PS, VFMADD231PD)(b, a, sum) }

// Predicates of compare.
const (
	equal     = 0x00
	unordered = 0x03
	notEqual  = 0x04
	less      = 0x11
	lessEq    = 0x12
	notLess   = 0x15
	greaterEq = 0x1d
	greater   = 0x1e
)

func (t element) compare(a Op, predicate int, b Op) vec {
	if width == 64 {
		k, r := K(), ZMM()
		pick(t, VCMPPS, VCMPPD)(U8(predicate), b, inRegister(a), k)
		pick(t, VPMOVM2D, VPMOVM2Q)(k, r)
		return r
	}
	return emit(pick(t, VCMPPS, VCMPPD), U8(predicate), b, a)
}

// choose takes yes in the lanes where the mask's sign bit is set.
func (t element) choose(mask, yes, no Op) vec {
	r := newVector()
	if width == 64 {
		k := K()
		pick(t, VPMOVD2M, VPMOVQ2M)(inRegister(mask), k)
		pick(t, VBLENDMPS, VBLENDMPD)(yes, inRegister(no), k, r)
		return r
	}
	pick(t, VBLENDVPS, VBLENDVPD)(inRegister(mask), yes, inRegister(no), r)
	return r
}

func load(a Op) vec      { return emit(VMOVUPS, a) }
func and(a, b Op) vec    { return emit(VANDPS, b, a) }
func andNot(a, b Op) vec { return emit(VANDNPS, a, b) } // a &^ b
func or(a, b Op) vec     { return emit(VORPS, b, a) }
func xor(a, b Op) vec    { return emit(VXORPS, b, a) }

func inRegister(a Op) vec {
	if v, ok := a.(vec); ok {
		return v
	}
	return load(a)
}

func zero() vec {
	r := newVector()
	VXORPS(r, r, r)
	return r
}

func upperHalf(v vec) vec {
	r := newVector()
	VEXTRACTF128(U8(1), v, r.AsX())
	return r
}

var constants = map[string]Mem{}

// readOnly returns constant data, shared by all who ask for the same words.
func readOnly(words ...uint64) Mem {
	key := fmt.Sprint(words)
	if _, ok := constants[key]; !ok {
		constants[key] = GLOBL(fmt.Sprint("constant", len(constants)), RODATA|NOPTR)
		for i, w := range words {
			DATA(8*i, U64(w))
		}
	}
	return constants[key]
}

// pattern is a vector with the given bits in each lane.
func (t element) pattern(b uint64) Mem {
	b = pick(t, b<<32|b&math.MaxUint32, b)
	return readOnly(slices.Repeat([]uint64{b}, width/8)...)
}

func (t element) constant(v float64) Mem { return t.pattern(t.Bits(v)) }

// firstBytes is a mask of a vector's first n bytes, 0 <= n <= width.
func firstBytes(n Register) vec {
	const ones = math.MaxUint64
	p := GP64()
	LEAQ(readOnly(ones, ones, ones, ones, 0, 0, 0, 0).Offset(width), p)
	SUBQ(n, p)
	return load(at(p))
}

func loadMasked(m Mem, mask vec) vec {
	r := newVector()
	VMASKMOVPS(m, mask, r)
	return r
}

// storeFirst stores the first n < width bytes of v and destroys v. A masked store is several times slower on AMD.
func (t element) storeFirst(v vec, m Mem, n Register) {
	p := GP64()
	LEAQ(m, p)
	TESTQ(U32(16), n)
	unless(JZ, func() {
		VMOVUPS(v.AsX(), at(p))
		VEXTRACTF128(U8(1), v, v.AsX())
		ADDQ(U8(16), p)
	})
	TESTQ(U32(8), n)
	unless(JZ, func() {
		VMOVSD(v.AsX(), at(p))
		if t == f32 {
			VMOVHLPS(v.AsX(), v.AsX(), v.AsX())
			ADDQ(U8(8), p)
		}
	})
	if t == f32 {
		TESTQ(U32(4), n)
		unless(JZ, func() { VMOVSS(v.AsX(), at(p)) })
	}
}
