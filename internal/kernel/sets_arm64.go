//go:build !purego

package kernel

var extensions = []extension{
	{"NEON", true, installNEON}, // Go requires it
	{"NEON-BF16", hasBF16(), installBFDOT},
}
