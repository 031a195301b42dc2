//go:build !purego

package random

import "golang.org/x/sys/cpu"

// vector reports whether the assembly may run.
var vector = cpu.X86.HasAVX2

//go:noescape
func streamAVX2(variant int, dst *byte, groups int, key, counter uint64)
