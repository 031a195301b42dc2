// Command asm generates the AVX2 and FMA assembly of packages kernel and random. Run go generate in this folder.
//
// Each routine serves both element types, and often several operations: its first argument selects the variant.
// Lengths and strides are in elements.
package main

import (
	"flag"
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/reg"
)

//go:generate go run . -out ../elementwise_amd64.s elementwise
//go:generate go run . -out ../reduce_amd64.s reduce
//go:generate go run . -out ../product_amd64.s product
//go:generate go run . -out ../move_amd64.s move
//go:generate go run . -out ../../random/philox_amd64.s philox

var files = map[string][]func(){
	"elementwise": {unary, binary, update},
	"reduce":      {foldRows, foldColumns},
	"product":     {panel, matVec, correlate},
	"move":        {copyRows, transpose, pool2x2},
	"philox":      {stream},
}

func main() {
	flag.Parse()
	ConstraintExpr("!purego")
	for _, routine := range files[flag.Arg(0)] {
		routine()
	}
	pass.Compile = pass.Concat(pass.InstructionPass(writeWholeVectors), pass.Compile, pass.InstructionPass(refuseAVX512))
	Generate()
}

// writeWholeVectors tells avo that writing half a vector clears the other half, whose old value it would keep alive.
func writeWholeVectors(i *ir.Instruction) error {
	for j, output := range i.Outputs {
		if v, ok := output.(reg.Vec); ok {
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
