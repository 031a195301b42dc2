//go:build !linux

package kernel

func preferHugePages(_, _ uintptr) {}
