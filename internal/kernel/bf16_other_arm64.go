//go:build !linux && !purego

package kernel

// hasBF16 is only looked for on Linux. Elsewhere bfloat16 is widened.
func hasBF16() bool { return false }
