//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

var extensions = []extension{
	{"NEON", true, installNEON}, // Go requires it
	{"NEON-DotProd", cpu.ARM64.HasASIMDDP, installSDOT},
	{"NEON-BF16", hasBF16(), installBFDOT},
}
