// Command asm generates the assembly of package kernel. Run go generate in this folder.
//
// For one instruction set it writes a .s file, and the Go file that enters each routine by name in kernel's table.
package main

import (
	"errors"
	"log"
	"os"
	"strings"

	"github.com/basinopt/basin/internal/kernel/asm/neon"
	"github.com/basinopt/basin/internal/kernel/asm/table"
	"github.com/basinopt/basin/internal/kernel/asm/x86"
)

//go:generate go run . AVX2
//go:generate go run . AVX512
//go:generate go run . AVX512BF16
//go:generate go run . NEON
//go:generate go run . SDOT
//go:generate go run . BFDOT

var backEnds = map[string]struct {
	architecture string
	generate     func(*table.Set) ([]byte, error)
}{
	"AVX2":       {"amd64", x86.AVX2},
	"AVX512":     {"amd64", x86.AVX512},
	"AVX512BF16": {"amd64", x86.AVX512BF16},
	"NEON":       {"arm64", neon.NEON},
	"SDOT":       {"arm64", neon.SDOT},
	"BFDOT":      {"arm64", neon.BFDOT},
}

func main() {
	if err := run(strings.Join(os.Args[1:], " ")); err != nil {
		log.Fatal(err)
	}
}

func run(name string) error {
	backEnd, ok := backEnds[name]
	if !ok {
		return errors.New("the argument must name an instruction set")
	}
	set := &table.Set{Name: name}
	assembly, err := backEnd.generate(set)
	if err != nil {
		return err
	}
	source, err := set.Source()
	if err != nil {
		return err
	}
	base := "../" + strings.ToLower(name) + "_" + backEnd.architecture
	return errors.Join(os.WriteFile(base+".s", assembly, 0o644), os.WriteFile(base+".go", source, 0o644))
}
