package slurm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Queued job is pending or running.
type Queued struct {
	ID     string
	Tasks  []int // those of an array that have not ended
	Shards int
	script string
}

// Mentions reports whether the job's script has the text.
func (q Queued) Mentions(text string) bool { return strings.Contains(q.script, text) }

// call runs one of Slurm's commands on the cluster that the user's options name.
func (c Chain) call(ctx context.Context, program string, args ...string) (string, error) {
	if cluster, _ := cutOption(c.Options, "--clusters", len("--clusters"), "-M"); cluster != "" {
		args = append([]string{"--clusters=" + cluster}, args...)
	}
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	// The user's defaults for squeue could hide jobs, or change the lines.
	command.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "SQUEUE_") || strings.HasPrefix(pair, "SCANCEL_")
	})
	command.Stderr = &complaint
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(complaint.Bytes()))
	}
	return string(out), nil
}

// live lists the user's jobs that work in the chain's folder. Slurm is the only record, so none can go stale.
func (c Chain) live(ctx context.Context) (jobs []Queued, err error) {
	dir, err := os.Stat(c.Dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil // nothing was ever submitted there
	} else if err != nil {
		return nil, err
	}
	out, err := c.call(ctx, "squeue", "--me", "--all", "--array", "--noheader", "--format=%F %K %T %Z")
	ours := map[string]bool{}
	for line := range strings.Lines(out) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 4)
		if len(fields) < 4 || fields[2] == "COMPLETING" {
			continue
		}
		if _, known := ours[fields[3]]; !known {
			info, err := os.Stat(fields[3])
			ours[fields[3]] = err == nil && os.SameFile(info, dir)
		}
		if !ours[fields[3]] {
			continue
		}
		i := slices.IndexFunc(jobs, func(q Queued) bool { return q.ID == fields[0] })
		if i < 0 {
			i, jobs = len(jobs), append(jobs, Queued{ID: fields[0]})
		}
		if task, err := strconv.Atoi(fields[1]); err == nil {
			jobs[i].Tasks = append(jobs[i].Tasks, task)
		}
	}
	return jobs, err
}

var shardCount = regexp.MustCompile(`TASK_ID/(\d+)"\s*$`)

// Queue returns the jobs of earlier chains in this folder that have not ended.
func (c Chain) Queue(ctx context.Context) ([]Queued, error) {
	jobs, err := c.live(ctx)
	for i := 0; err == nil && i < len(jobs); i++ {
		jobs[i].script, err = c.call(ctx, "scontrol", "write", "batch_script", jobs[i].ID, "-")
		if m := shardCount.FindStringSubmatch(jobs[i].script); m != nil {
			jobs[i].Shards, _ = strconv.Atoi(m[1])
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot tell what is queued already, so nothing was submitted: %w", err)
	}
	return jobs, nil
}

// Wait returns when the folder has no job left.
func (c Chain) Wait(ctx context.Context) error {
	const patience = 10 // a busy controller may miss a few calls
	failures := 0
	for pause := time.Second / 2; ; pause = min(pause*5/4, 30*time.Second) {
		jobs, err := c.live(ctx)
		if failures++; err == nil {
			failures = 0
		}
		if err == nil && len(jobs) == 0 || failures == patience {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// cutOption takes an option out of sbatch's arguments, in any of its spellings, and returns its last value.
// sbatch accepts the long name cut down to shortest characters.
func cutOption(args []string, long string, shortest int, short string) (value string, rest []string) {
	for i := 0; i < len(args); i++ {
		name, joined, hasValue := strings.Cut(args[i], "=")
		switch isLong := len(name) >= shortest && strings.HasPrefix(long, name); {
		case isLong && hasValue:
			value = joined
		case (isLong || args[i] == short) && i+1 < len(args):
			i++
			value = args[i]
		case len(args[i]) > len(short) && strings.HasPrefix(args[i], short):
			value = args[i][len(short):]
		default:
			rest = append(rest, args[i])
		}
	}
	return value, rest
}
