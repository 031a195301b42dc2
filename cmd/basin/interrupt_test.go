//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// startTraining starts a run in dir, and returns once it has written a checkpoint of its own or has ended.
func startTraining(t *testing.T, dir string, args ...string) (command *exec.Cmd, stderr *bytes.Buffer, done context.Context) {
	t.Helper()
	checkpoint := filepath.Join(dir, "checkpoint")
	before, _ := os.Stat(checkpoint)
	command, stderr = exec.CommandContext(t.Context(), "basin", append([]string{"train", "--out", dir}, args...)...), new(bytes.Buffer)
	command.Stderr = stderr
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	done, end := context.WithCancel(context.Background())
	go func() { _ = command.Wait(); end() }()
	for ; done.Err() == nil; time.Sleep(200 * time.Microsecond) {
		if now, err := os.Stat(checkpoint); err == nil && (before == nil || !now.ModTime().Equal(before.ModTime())) {
			break
		}
	}
	return command, stderr, done
}

func TestASignalSavesTheRun(t *testing.T) {
	needsCommand(t)
	dir, endless := t.TempDir(), []string{"--problem", "digits", "--steps", "1000000000"}
	for i, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		command, stderr, done := startTraining(t, dir, endless...)

		second, err := exec.Command("basin", append([]string{"train", "--out", dir}, endless...)...).CombinedOutput()
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != exitFailed || !bytes.Contains(second, []byte("another run is using")) {
			t.Errorf("a second process on the folder: %v: %s", err, second)
		}

		if err := command.Process.Signal(signal); err != nil {
			t.Fatal(err, stderr)
		}
		<-done.Done()
		said := stderr.String()
		if command.ProcessState.ExitCode() != exitInterrupted || !strings.Contains(said, "Saved at step") || strings.Contains(said, "Carried on") != (i > 0) {
			t.Errorf("%v: %v: %s", signal, command.ProcessState, said)
		}
	}
}

func TestTwentyKillsChangeNoBit(t *testing.T) {
	needsCommand(t)
	args := []string{"--problem", "digits", "--model", "mlp:widths=16,dropout=0.1,batch-norm=true", "--steps", "3000", "--validate-every", "100", "--checkpoint-every", "1ms"}
	finish := func(dir string) {
		command, stderr, done := startTraining(t, dir, args...)
		if <-done.Done(); !command.ProcessState.Success() {
			t.Fatal(stderr)
		}
	}
	unbroken, killed := t.TempDir(), t.TempDir()
	finish(unbroken)
	rng := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		command, stderr, done := startTraining(t, killed, args...)
		time.Sleep(time.Duration(rng.Int64N(int64(4 * time.Millisecond))))
		_ = command.Process.Kill() // it may have ended
		if <-done.Done(); strings.Contains(stderr.String(), "basin:") {
			t.Fatal(stderr)
		}
	}
	finish(killed)

	files, err := os.ReadDir(unbroken)
	if err != nil || len(files) < 5 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		if strings.HasPrefix(file.Name(), "checkpoint") {
			continue // they hold the time taken
		}
		want, _ := os.ReadFile(filepath.Join(unbroken, file.Name()))
		if got, err := os.ReadFile(filepath.Join(killed, file.Name())); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s differs after the kills (%v)", file.Name(), err)
		}
	}
}
