// Package x86 is the back end for amd64, built on avo. Since avo's state is global, a process generates one set.
package x86

import (
	"bytes"
	"flag"
	"fmt"
	"os"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"

	"github.com/basinopt/basin/internal/kernel/asm/table"
)

// set receives the routines.
var set *table.Set

// AVX2 returns the assembly of every routine, for AVX2 with FMA.
func AVX2(s *table.Set) ([]byte, error) {
	set = s
	for _, t := range elements {
		t.unaries()
		t.binaries()
		t.updates()
		t.reductions()
		t.moves()
		t.noise()
		t.panels()
		t.matVec()
		t.correlate()
	}
	streamPanels()
	int8s()
	return assemble(pass.Concat(pass.InstructionPass(writeWholeVectors), pass.Compile, pass.InstructionPass(refuseAVX512)))
}

// assemble runs compile on the routines so far, and returns their text.
func assemble(compile pass.Interface) ([]byte, error) {
	text := &printing{}
	pass.Compile = pass.Concat(compile, text)
	err := flag.Set("out", os.DevNull) // avo's own copy
	Generate()
	return text.bytes, err
}

// printing is a pass that keeps the file's text.
type printing struct{ bytes []byte }

func (p *printing) Execute(f *ir.File) error {
	f.Includes = append(f.Includes, "go_asm.h")
	text, err := printer.NewGoAsm(printer.NewDefaultConfig()).Print(f)
	_, text, _ = bytes.Cut(text, []byte("\n\n")) // avo's header
	p.bytes = append([]byte(table.Header), text...)
	return err
}

// writeWholeVectors tells avo that writing half a vector clears the other half, whose old value it would keep alive.
func writeWholeVectors(i *ir.Instruction) error {
	for j, output := range i.Outputs {
		if v, ok := output.(reg.Vec); ok && IsXMM(output) {
			i.Outputs[j] = v.AsY()
		}
	}
	return nil
}

// refuseAVX512 stops avo from quietly using the sixteen extra registers when it runs out.
func refuseAVX512(i *ir.Instruction) error {
	for _, r := range i.Registers() {
		if r.ID().Index() >= 16 {
			return fmt.Errorf("%s uses %s, which needs AVX-512", i.Opcode, r.Asm())
		}
	}
	return nil
}
