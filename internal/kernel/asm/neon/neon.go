// Package neon is the back end for arm64.
//
// Go's assembler lacks most of NEON's float arithmetic, so vector instructions are emitted as WORDs. Each has its
// text in a comment, and the module's tests have llvm-mc assemble that text.
package neon

import (
	"bytes"
	"fmt"

	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// NEON returns the assembly of every routine, for Armv8.0.
func NEON(set *table.Set) ([]byte, error) {
	f := &file{set: set}
	for _, float := range table.Floats {
		t := element{f, float}
		t.unaries()
		t.binaries()
		t.updates()
		t.reductions()
		t.moves()
		t.noise()
		t.products()
	}
	element{f, table.F32}.int8s()
	return f.bytes()
}

// SDOT returns the product by int8, for processors with the dot-product extension.
func SDOT(set *table.Set) ([]byte, error) {
	t := element{&file{set: set}, table.F32}
	t.routine("int8Panel", func() { t.int8Panel([]int{3, 2, 1}, t.signedDot) })
	return t.bytes()
}

// BFDOT returns the products of bfloat16 pairs, for processors with the BF16 extension.
func BFDOT(set *table.Set) ([]byte, error) {
	f := &file{set: set}
	for vectors, rows := range tileRows {
		t := element{f, table.F32}
		t.routine(fmt.Sprintf("pairPanels[%d]", vectors), func() { t.panel(tile{rows: rows, width: width(vectors), pairs: true}) })
	}
	return f.bytes()
}

// A file collects finished routines and their constants, and holds the routine that is being emitted.
type file struct {
	function
	set  *table.Set
	text bytes.Buffer
	data [][2]uint64 // the constants
	err  error
}

func (f *file) bytes() ([]byte, error) {
	out := fmt.Appendf(nil, "%s#include \"textflag.h\"\n#include \"go_asm.h\"\n%s", table.Header, &f.text)
	if len(f.data) > 0 {
		out = append(out, '\n')
		for i := range 2 * len(f.data) {
			out = fmt.Appendf(out, "DATA constants<>+%d(SB)/8, $0x%016x\n", 8*i, f.data[i/2][i%2])
		}
		out = fmt.Appendf(out, "GLOBL constants<>(SB), RODATA|NOPTR, $%d\n", vectorBytes*len(f.data))
	}
	return out, f.err
}
