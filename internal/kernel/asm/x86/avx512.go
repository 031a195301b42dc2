package x86

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/basinopt/basin/internal/kernel/asm/table"
)

const (
	// wideVectors is the widest panel with AVX-512, counted in AVX2's vectors.
	wideVectors = 6
	// shortestWideRow is the number of bytes from which an elementwise routine gains by AVX-512.
	shortestWideRow = 256
)

// AVX512 returns the elementwise functions, and the routines for panels wider than AVX2's. Narrower ones would leave
// much of a vector unused, and stay with AVX2. Each sum has the same order, so the two sets give the same bits.
func AVX512(s *table.Set) ([]byte, error) {
	set = s
	for _, t := range elements {
		set.Size(t.Float, "panelVectors", wideVectors)
		set.Size(t.Float, "panelRows", 8)
		set.Size(t.Float, "panelStep", 2)
		for vectors := len(tileRows); vectors <= wideVectors; vectors++ {
			t.widePanel("panels", vectors, tile{})
			t.widePanel("offsetPanels", vectors, tile{offsets: true})
		}
	}
	width = 64
	for _, t := range elements {
		t.unaries()
		t.binaries()
	}
	return assemble(pass.Compile)
}

// leaveToAVX2 hands the arguments to AVX2's form of the current routine.
func leaveToAVX2() {
	symbol := Symbol{Name: "·avx2" + strings.TrimPrefix(current, "avx512")}
	Instruction(&ir.Instruction{Opcode: "RET", Operands: []Op{Mem{Symbol: symbol, Base: StaticBase}}, IsTerminal: true})
}

// widePanel emits the routine for a panel of so many of AVX2's vectors.
func (t element) widePanel(field string, vectors int, s tile) {
	defer func(old int) { width = old }(width)
	width, s.rows, s.vectors = 64, 8, (vectors+1)/2
	t.routine(fmt.Sprintf("%s[%d]", field, vectors), func() { s.panel(t) })
}

// AVX512BF16 returns the products of bfloat16 pairs.
func AVX512BF16(s *table.Set) ([]byte, error) {
	set = s
	for vectors := range wideVectors + 1 {
		if vectors >= len(tileRows) {
			f32.widePanel("pairPanels", vectors, tile{pairs: true})
			continue
		}
		s := tile{rows: tileRows[vectors], vectors: max(vectors, 1), narrow: vectors == 0, pairs: true}
		f32.routine(fmt.Sprintf("pairPanels[%d]", vectors), func() { s.panel(f32) })
	}
	text, err := assemble(pass.Concat(pass.InstructionPass(writeWholeVectors), pass.Compile))
	return standIn.ReplaceAllFunc(text, encodeDotProduct), err
}

// Neither avo nor Go's assembler knows VDPBF16PS. VPDPWSSD, which has the same operands, stands in for it
// until the registers are allocated.
var standIn = regexp.MustCompile(`VPDPWSSD +([YZ])(\d+), [YZ](\d+), [YZ](\d+)`)

// encodeDotProduct turns a stand-in into the bytes of EVEX.F3.0F38.W0 52 /r.
func encodeDotProduct(instruction []byte) []byte {
	fields := standIn.FindStringSubmatch(string(instruction))
	number := func(i int) int {
		n, _ := strconv.Atoi(fields[i])
		return n
	}
	rm, vvvv, reg, length, name := number(2), number(3), number(4), 1, "ymm"
	if fields[1] == "Z" {
		length, name = 2, "zmm"
	}
	inverted := func(n, bit int) int { return ^n >> bit & 1 }
	return fmt.Appendf(nil, "BYTE $0x62; BYTE $0x%02x; BYTE $0x%02x; BYTE $0x%02x; BYTE $0x52; BYTE $0x%02x // vdpbf16ps %s%d, %s%d, %s%d",
		inverted(reg, 3)<<7|inverted(rm, 4)<<6|inverted(rm, 3)<<5|inverted(reg, 4)<<4|0b10,
		^vvvv&15<<3|0b110,
		length<<5|inverted(vvvv, 4)<<3,
		0b11<<6|reg&7<<3|rm&7,
		name, reg, name, vvvv, name, rm)
}
