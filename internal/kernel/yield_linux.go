package kernel

import "syscall"

// yieldProcessor lets another thread run here if one is waiting. Without it, polling costs a busy machine dearly.
func yieldProcessor() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
