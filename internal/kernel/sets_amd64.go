//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

var extensions = []extension{
	{"AVX2", cpu.X86.HasAVX2 && cpu.X86.HasFMA, installAVX2},
	{"AVX-512", cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL, installAVX512},
	// Intel's cores with AMX take as long for one dot product of pairs as for two fused multiply-adds, or longer.
	{"AVX-512-BF16", cpu.X86.HasAVX512BF16 && !cpu.X86.HasAMXBF16, installAVX512BF16},
}
