package neon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/basinopt/basin/internal/kernel/asm/formula"
	"github.com/basinopt/basin/internal/kernel/asm/table"
)

const vectorBytes = 16

// A value is a few neighbouring vectors, whose instructions are interleaved to hide their latency.
// One of a single register, such as a constant, stands for any number.
type value []*register

func (v value) part(i int) *register { return v[i%len(v)] }

// A width is a number of vectors, or single.
type width int

// single is one element, in the first lane of a vector whose other lanes are zero.
const single width = 0

// An element emits code for float32 or float64. It is the [formula.Ops] of this back end.
type element struct {
	*file
	table.Float
}

func (t element) as(f table.Float) element { return element{t.file, f} }

func (t element) math() formula.Math[value] { return formula.Math[value]{Ops: t, Float: t.Float} }

func (t element) lanes() int           { return vectorBytes / t.Size }
func (t element) elements(w width) int { return max(1, int(w)*t.lanes()) }
func (t element) arrangement() string  { return table.Pick(t.Float, "4s", "2d") }
func (t element) moveSingle() string   { return table.Pick(t.Float, "FMOVS ", "FMOVD ") }

// load reads from the address in p.
func (t element) load(p *register, w width) value { return t.loadFrom(p, 0, w) }

func (t element) loadFrom(p *register, offset int, w width) value {
	v := newValue(max(1, int(w)))
	if w == single {
		t.op(fmt.Sprintf("%s%d(R@), F@", t.moveSingle(), offset), p, v[0])
	}
	for i := 0; i < int(w); i += 2 {
		if i+1 < int(w) {
			t.op(fmt.Sprintf("FLDPQ %d(R@), (F@, F@)", offset+i*vectorBytes), p, v[i], v[i+1])
		} else {
			t.op(fmt.Sprintf("FMOVQ %d(R@), F@", offset+i*vectorBytes), p, v[i])
		}
	}
	return v
}

func (t element) store(v value, p *register, w width) {
	if w == single {
		t.op(t.moveSingle()+"F@, (R@)", v[0], p)
	}
	for i := 0; i < int(w); i += 2 {
		if i+1 < int(w) {
			t.op(fmt.Sprintf("FSTPQ (F@, F@), %d(R@)", i*vectorBytes), v.part(i), v.part(i+1), p)
		} else {
			t.op(fmt.Sprintf("FMOVQ F@, %d(R@)", i*vectorBytes), v.part(i), p)
		}
	}
}

// loadAt reads one vector from p + offset.
func (t element) loadAt(p, offset *register) value {
	v := vector()
	t.word(0x3ce06800, "ldr q@, [x@, x@]", v, p, offset)
	return value{v}
}

// broadcast has the element at p in each lane.
func (t element) broadcast(p *register) value {
	v := vector()
	t.op("VLD1R (R@), [V@."+table.Pick(t.Float, "S4]", "D2]"), p, v)
	return value{v}
}

// scalar has a parameter in each lane.
func (t element) scalar(name string) value {
	v := vector()
	t.op(t.moveSingle()+address(t.signature.Params().Lookup(name))+", F@", v)
	return t.spread(value{v}, 0)
}

// spread has one lane of v in each lane.
func (t element) spread(v value, lane int) value {
	text := fmt.Sprintf("dup v@.%s, v@.%s[%d]", t.arrangement(), t.arrangement()[1:], lane)
	return t.each(0x4e000400|uint32((2*lane+1)*t.Size)<<16, text, v)
}

// words is a constant with the given halves.
func (t element) words(low, high uint64) value {
	v, words := vector(), [2]uint64{low, high}
	if low|high == 0 {
		t.word(0x6f00e400, "movi v@.2d, #0", v)
		return value{v}
	}
	if !slices.Contains(t.data, words) {
		t.data = append(t.data, words)
	}
	t.op(fmt.Sprintf("FMOVQ %d(R@), F@", vectorBytes*slices.Index(t.data, words)), t.pool, v)
	return value{v}
}

func (t element) Pattern(bits uint64) value {
	bits = table.Pick(t.Float, bits<<32|bits&0xffffffff, bits)
	return t.words(bits, bits)
}

// constants has v in each lane of n registers of its own.
func (t element) constants(v float64, n int) (all value) {
	for range n {
		all = append(all, t.Pattern(t.Bits(v))...)
	}
	return all
}

func newValue(n int) value {
	v := make(value, n)
	for i := range v {
		v[i] = vector()
	}
	return v
}

func longest(values ...value) (n int) {
	for _, v := range values {
		n = max(n, len(v))
	}
	return n
}

// into emits an instruction for each register of dst.
func (t element) into(dst value, opcode uint32, text string, sources ...value) value {
	for i, d := range dst {
		registers := []*register{d}
		for _, s := range sources {
			registers = append(registers, s.part(i))
		}
		t.word(opcode, text, registers...)
	}
	return dst
}

// each emits an instruction into new registers.
func (t element) each(opcode uint32, text string, sources ...value) value {
	return t.into(newValue(longest(sources...)), opcode, text, sources...)
}

// opcodes has the encoding of each instruction on four lanes. Bit 22 makes it two.
var opcodes = map[string]uint32{
	"fadd": 0x4e20d400, "fsub": 0x4ea0d400, "fmul": 0x6e20dc00, "fdiv": 0x6e20fc00, "fmla": 0x4e20cc00,
	"fmax": 0x4e20f400, "fmin": 0x4ea0f400, "faddp": 0x6e20d400, "fmaxp": 0x6e20f400,
	"fcmeq": 0x4e20e400, "fcmge": 0x6e20e400, "fcmgt": 0x6ea0e400,
	"fsqrt": 0x6ea1f800, "frintp": 0x4ea18800, "frintm": 0x4e219800, "scvtf": 0x4e21d800,
	"add": 0x4ea08400, "sub": 0x6ea08400,
	"zip1": 0x4e803800, "zip2": 0x4e807800, "uzp1": 0x4e801800, "uzp2": 0x4e805800,
}

// sized adapts the encoding of an instruction on four lanes to t.
func (t element) sized(opcode uint32) uint32 { return table.Pick(t.Float, opcode, opcode|1<<22) }

func syntax(name, arrangement string, sources int) string {
	return name + " v@." + arrangement + strings.Repeat(", v@."+arrangement, sources)
}

// update emits one of opcodes into dst.
func (t element) update(dst value, name string, sources ...value) value {
	return t.into(dst, t.sized(opcodes[name]), syntax(name, t.arrangement(), len(sources)), sources...)
}

// do emits one of opcodes into new registers.
func (t element) do(name string, sources ...value) value {
	return t.update(newValue(longest(sources...)), name, sources...)
}

// copyOf is v in n registers that may be overwritten. It costs nothing where v is not used again.
func (t element) copyOf(v value, n int) value {
	c := newValue(n)
	for i, r := range c {
		t.emit(instruction{text: syntax("orr", "16b", 2), registers: []*register{r, v.part(i), v.part(i)}, opcode: 0x4ea01c00, copies: true})
	}
	return c
}

// widened turns a vector of float32s into two of float64s.
func (t element) widened(v *register) value {
	return append(t.each(0x0e617800, "fcvtl v@.2d, v@.2s", value{v}), t.each(0x4e617800, "fcvtl2 v@.2d, v@.4s", value{v})...)
}

func (t element) shifted(opcode uint32, name string, a value, field, n int) value {
	return t.each(opcode|uint32(field)<<16, fmt.Sprintf("%s, #%d", syntax(name, t.arrangement(), 1), n), a)
}

func (t element) shiftRightSigned(a value, n int) value {
	return t.shifted(0x4f000400, "sshr", a, 16*t.Size-n, n)
}

func (t element) andNot(a, b value) value { return t.each(0x4e601c00, syntax("bic", "16b", 2), a, b) }
func (t element) not(a value) value       { return t.each(0x6e205800, syntax("mvn", "16b", 1), a) }

func (t element) Add(a, b value) value    { return t.do("fadd", a, b) }
func (t element) Sub(a, b value) value    { return t.do("fsub", a, b) }
func (t element) Mul(a, b value) value    { return t.do("fmul", a, b) }
func (t element) Div(a, b value) value    { return t.do("fdiv", a, b) }
func (t element) Max(a, b value) value    { return t.do("fmax", a, b) }
func (t element) Min(a, b value) value    { return t.do("fmin", a, b) }
func (t element) Sqrt(a value) value      { return t.do("fsqrt", a) }
func (t element) Ceil(a value) value      { return t.do("frintp", a) }
func (t element) Floor(a value) value     { return t.do("frintm", a) }
func (t element) AddInt(a, b value) value { return t.do("add", a, b) }
func (t element) SubInt(a, b value) value { return t.do("sub", a, b) }
func (t element) And(a, b value) value    { return t.each(0x4e201c00, syntax("and", "16b", 2), a, b) }
func (t element) Or(a, b value) value     { return t.each(0x4ea01c00, syntax("orr", "16b", 2), a, b) }
func (t element) Xor(a, b value) value    { return t.each(0x6e201c00, syntax("eor", "16b", 2), a, b) }

func (t element) ShiftLeft(a value, n int) value {
	return t.shifted(0x4f005400, "shl", a, 8*t.Size+n, n)
}
func (t element) ShiftRight(a value, n int) value {
	return t.shifted(0x6f000400, "ushr", a, 16*t.Size-n, n)
}

func (t element) FMA(a, b, c value) value {
	return t.update(t.copyOf(c, longest(a, b, c)), "fmla", a, b)
}

func (t element) AddProduct(sum, a, b value) value { return t.FMA(a, b, sum) }
func (t element) Horner(sum, x, c value) value     { return t.FMA(sum, x, c) }

func (t element) Compare(a value, p formula.Predicate, b value) value {
	switch p {
	case formula.Equal:
		return t.do("fcmeq", a, b)
	case formula.NotEqual:
		return t.not(t.do("fcmeq", a, b))
	case formula.Less:
		return t.do("fcmgt", b, a)
	case formula.NotLess:
		return t.not(t.do("fcmgt", b, a))
	case formula.LessEq:
		return t.do("fcmge", b, a)
	case formula.Greater:
		return t.do("fcmgt", a, b)
	default:
		return t.do("fcmge", a, b)
	}
}

func (t element) Choose(mask, yes, no value) value {
	return t.into(t.copyOf(mask, longest(mask, yes, no)), 0x6e601c00, syntax("bsl", "16b", 2), yes, no)
}

func (t element) ChooseBySign(x, yes, no value) value {
	return t.Choose(t.shiftRightSigned(x, 8*t.Size-1), yes, no)
}
