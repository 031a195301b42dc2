//go:build linux && !static

package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/basinopt/basin/internal/launcher/launchertest"
)

// A cluster gives each rank a folder of its own, named by its number, as if it had its own machine.
type cluster struct {
	*testing.T
	launcher launchertest.Launcher
	dir      string
}

func (c cluster) path(rank int, name string) string {
	return filepath.Join(c.dir, strconv.Itoa(rank), name)
}

func (c cluster) read(rank int, name string) []byte {
	c.Helper()
	data, err := os.ReadFile(c.path(rank, name))
	if err != nil {
		c.Fatal(err)
	}
	return data
}

func (c cluster) write(rank int, name, text string) {
	c.Helper()
	if err := cmp.Or(os.MkdirAll(c.path(rank, ""), 0o777), os.WriteFile(c.path(rank, name), []byte(text), 0o777)); err != nil {
		c.Fatal(err)
	}
}

// start runs basin on so many ranks or, with 0, without a launcher. It returns the function that waits for it.
func (c cluster) start(ranks int, args string) func() (stdout, stderr string, err error) {
	c.Helper()
	const script = `rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}}; mkdir -p $rank; cd $rank; echo $$ >pid; exec basin `
	command := exec.Command("sh", "-c", script+args)
	if ranks > 0 {
		command = c.launcher.Command(c.T, ranks, command.Args...)
	}
	var stdout, stderr strings.Builder
	command.Dir, command.Stdout, command.Stderr = c.dir, &stdout, &stderr
	if err := command.Start(); err != nil {
		c.Fatal(err)
	}
	return func() (string, string, error) {
		err := command.Wait()
		return stdout.String(), stderr.String(), err
	}
}

// succeeds returns the outcome, which must be printed once.
func (c cluster) succeeds(ranks int, args string) (o struct {
	Steps int
	Loss  float64 `json:"validation_loss"`
}) {
	c.Helper()
	stdout, stderr, err := c.start(ranks, args+" --json")()
	if strings.Contains(stderr, "no step beat the start") { // a few steps need not
		err = nil
	}
	if err = cmp.Or(err, json.Unmarshal([]byte(stdout), &o)); err != nil {
		c.Fatalf("%s: %v\n%s%s", args, err, stdout, stderr)
	}
	return o
}

func (c cluster) fails(ranks int, args, want string) {
	c.Helper()
	if _, stderr, err := c.start(ranks, args)(); err == nil || !strings.Contains(stderr, want) {
		c.Errorf("%s: %v, and %q is not in:\n%s", args, err, want, stderr)
	}
}

// same compares files of two runs.
func (c cluster) same(a, b string, names ...string) {
	c.Helper()
	for _, name := range append(names, "history.csv") {
		if !bytes.Equal(c.read(0, filepath.Join(a, name)), c.read(0, filepath.Join(b, name))) {
			c.Errorf("%s differs between %s and %s", name, a, b)
		}
	}
}

// signal waits for a new checkpoint in a folder, and then signals some ranks.
func (c cluster) signal(out string, since time.Time, signal syscall.Signal, ranks ...int) {
	c.Helper()
	for ; ; time.Sleep(time.Millisecond) {
		if info, err := os.Stat(c.path(0, out+"/checkpoint")); err == nil && info.ModTime().After(since) {
			break
		} else if time.Since(since) > 2*time.Minute {
			c.Fatal("no checkpoint came")
		}
	}
	for _, rank := range ranks {
		pid, err := strconv.Atoi(strings.TrimSpace(string(c.read(rank, "pid"))))
		if err != nil || syscall.Kill(pid, signal) != nil {
			c.Fatalf("cannot signal rank %d", rank)
		}
	}
}

func TestMPI(t *testing.T) {
	needsCommand(t)
	model, err := filepath.Abs("../../models/language/testdata/gpt2")
	if err != nil {
		t.Fatal(err)
	}
	rows := "size,kind\n" + strings.Repeat("1,a\n22,b\n3,a\n44 4,b\n5,a\n", 8)
	finetune := "finetune '" + model + "' --data rows.csv --target kind --prompt {size} --words a=bad,b=good --rank 2 --batch 4 --steps 6"
	launchertest.Each(t, func(t *testing.T, l launchertest.Launcher) {
		c := cluster{t, l, t.TempDir()}
		c.write(0, "rows.csv", rows)
		c.write(1, "rows.csv", rows)

		c.succeeds(0, finetune+" --solver zovh:iterate=last --out alone")
		c.succeeds(2, finetune+" --solver zovh:iterate=last --out shared --mpi")
		c.same("alone", "shared", "adapter_model.safetensors")
		if alone, shared := c.succeeds(0, finetune+" --solver adamw"), c.succeeds(2, finetune+" --solver adamw --mpi"); math.Abs(shared.Loss/alone.Loss-1) > 1e-5 {
			t.Errorf("AdamW ends at %v on two ranks, and at %v alone", shared, alone)
		}

		// A reward program that dies on one rank ends all, and the run carries on to the same bits.
		reward := "finetune '" + model + "' --data rows.csv --prompt {size} --reward-command 'scorer fault' --max-new-tokens 3 --steps 6 --batch 2 --solver zovh:iterate=last"
		c.succeeds(0, reward+" --out reward-alone")
		c.write(1, "fault", "die 14")
		c.fails(2, reward+" --out reward-shared --checkpoint-every 1ns --mpi", "basin: rank 1: train: step ")
		c.write(1, "fault", "")
		c.succeeds(2, reward+" --out reward-shared --mpi")
		c.same("reward-alone", "reward-shared", "adapter_model.safetensors")

		c.fails(2, finetune+" --out forgotten", "give --mpi")
		c.write(1, "rows.csv", rows+"6,b\n")
		c.fails(2, finetune+" --out other --mpi", "basin: rank 1: train: the run differs from that of rank 0")

		// An interruption, a kill and three numbers of ranks change no bit.
		const digits = "train --problem digits --model mlp:widths=16,dropout=0.1 --solver zovh --steps 4000 --validate-every 1000 --checkpoint-every 10ms"
		c.succeeds(0, digits+" --out unbroken")
		began, wait := time.Now(), c.start(2, digits+" --out broken --mpi")
		c.signal("broken", began, syscall.SIGTERM, 0, 1)
		if _, stderr, err := wait(); err == nil || strings.Count(stderr, "Saved at step") != 1 || strings.Count(stderr, "basin: interrupted") != 1 {
			t.Errorf("after SIGTERM: %v\n%s", err, stderr)
		}
		began, wait = time.Now(), c.start(3, "train --out broken --mpi")
		c.signal("broken", began, syscall.SIGKILL, 1)
		if stdout, stderr, err := wait(); err == nil || time.Since(began) > 150*time.Second {
			t.Errorf("after SIGKILL: %v\n%s%s", err, stdout, stderr)
		}
		c.succeeds(0, "train --out broken")
		c.same("unbroken", "broken", "model.safetensors")

		for _, path := range []string{c.path(0, "forgotten"), c.path(0, "other"), c.path(1, "shared"), c.path(1, "broken")} {
			if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("%s was written", path)
			}
		}
	})
}
