//go:build !purego

package kernel

import (
	"slices"

	"golang.org/x/sys/unix"
)

// hasBF16 asks the kernel, as package cpu does not know this extension.
func hasBF16() bool {
	const atHWCAP2, hwcap2BF16 = 26, 1 << 14
	entries, err := unix.Auxv()
	return err == nil && slices.ContainsFunc(entries, func(e [2]uintptr) bool { return e[0] == atHWCAP2 && e[1]&hwcap2BF16 != 0 })
}
