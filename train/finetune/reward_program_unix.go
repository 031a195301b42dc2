//go:build unix

package finetune

import (
	"os/exec"
	"syscall"
)

// isolate gives a program its own process group. Ctrl-C then spares it while the run is saved, and a kill takes its children too.
func isolate(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
