package kernel

// A Pool spreads large kernels over threads. A nil Pool is one thread.
type Pool struct{ threads int }

// NewPool returns a pool of at most the given number of threads.
func NewPool(threads int) *Pool { return &Pool{threads: max(threads, 1)} }
