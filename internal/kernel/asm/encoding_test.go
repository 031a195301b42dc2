package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	encodedLine = regexp.MustCompile(`(?m)^\t((?:WORD|BYTE) .*?)(?: // (.*))?$`)
	datum       = regexp.MustCompile(`(WORD|BYTE) \$(0x[0-9a-f]+)`)
	encoding    = regexp.MustCompile(`encoding: \[(.*)\]`)
)

// TestEncodings has llvm-mc assemble the comment of every instruction that is emitted as a number.
func TestEncodings(t *testing.T) {
	assembler, err := exec.LookPath(cmp.Or(os.Getenv("LLVM_MC"), "llvm-mc"))
	if err != nil {
		t.Skip(err)
	}
	for architecture, flags := range map[string][]string{
		"arm64": {"-triple=aarch64", "-mattr=+bf16,+dotprod"},
		"amd64": {"-triple=x86_64", "-x86-asm-syntax=intel"},
	} {
		comments, emitted := encodedInstructions(t, architecture)
		command := exec.Command(assembler, append(flags, "-show-encoding")...)
		command.Stdin, command.Stderr = strings.NewReader(strings.Join(comments, "\n")), os.Stderr
		out, err := command.Output()
		assembled := encoding.FindAllSubmatch(out, -1)
		if err != nil || len(assembled) != len(comments) || len(comments) == 0 {
			t.Fatalf("%s: llvm-mc assembled %d of %d instructions: %v", architecture, len(assembled), len(comments), err)
		}
		for i, comment := range comments {
			if want := string(assembled[i][1]); emitted[i] != want {
				t.Errorf("%s is emitted as %s, want %s", comment, emitted[i], want)
			}
		}
		t.Logf("%s: %d instructions, %d distinct", architecture, len(comments), len(slices.Compact(slices.Sorted(slices.Values(comments)))))
	}
}

// encodedInstructions lists their comments, and their bytes as llvm-mc prints them.
func encodedInstructions(t *testing.T, architecture string) (comments, emitted []string) {
	paths, _ := filepath.Glob("../*_" + architecture + ".s")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range encodedLine.FindAllSubmatch(text, -1) {
			var octets []string
			for _, d := range datum.FindAllSubmatch(line[1], -1) {
				n, _ := strconv.ParseUint(string(d[2]), 0, 32)
				for i := range map[bool]int{true: 4, false: 1}[bytes.Equal(d[1], []byte("WORD"))] {
					octets = append(octets, fmt.Sprintf("0x%02x", byte(n>>(8*i))))
				}
			}
			comments, emitted = append(comments, string(line[2])), append(emitted, strings.Join(octets, ","))
		}
	}
	return comments, emitted
}
