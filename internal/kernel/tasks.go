package kernel

// Tasks spreads a caller's own work over a pool's threads.
type Tasks struct {
	pool           *Pool
	count, threads int
	do             func(thread, task int)
}

// NewTasks plans count independent tasks for at most so many threads. They must not use the pool themselves.
func NewTasks(pool *Pool, count, threads int, do func(thread, task int)) *Tasks {
	return &Tasks{pool.orSerial(), count, max(1, min(threads, count, pool.Threads())), do}
}

// Run does every task.
func (t *Tasks) Run() { t.pool.run(t, t.count, t.threads) }

func (t *Tasks) task(worker, i int) { t.do(worker, i) }

// Threads is the most threads that the pool uses.
func (p *Pool) Threads() int {
	if p == nil {
		return 1
	}
	return len(p.workers)
}
