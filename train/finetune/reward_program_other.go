//go:build !unix

package finetune

import "os/exec"

func isolate(*exec.Cmd) {}
