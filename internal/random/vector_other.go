//go:build !amd64 || purego

package random

// vector is false, so streamAVX2 is never called.
const vector = false

func streamAVX2(variant int, dst *byte, groups int, key, counter uint64) {}
