//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

var extensions = []extension{
	{"AVX2", cpu.X86.HasAVX2 && cpu.X86.HasFMA, installAVX2},
}
