//go:build !linux

package kernel

// yieldProcessor does nothing where Go offers no way to yield a thread.
func yieldProcessor() {}
