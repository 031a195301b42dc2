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
	ID      string
	Cluster string // empty for this machine's own
	Tasks   []int  // those of an array that have not ended
	Shards  int
	script  string
}

// Mentions reports whether the job's script has the text.
func (q Queued) Mentions(text string) bool { return strings.Contains(q.script, text) }

// call runs one of Slurm's commands on a cluster, or on this machine's own if that is empty.
func call(ctx context.Context, cluster, program string, args ...string) (string, error) {
	if cluster != "" {
		args = append([]string{"--clusters=" + cluster}, args...)
	}
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	// The user's defaults for squeue could hide jobs, or change the lines.
	command.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "SQUEUE_") || strings.HasPrefix(pair, "SCANCEL_") || strings.HasPrefix(pair, "SLURM_CLUSTERS=")
	})
	command.Stderr = &complaint
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(complaint.Bytes()))
	}
	return string(out), nil
}

// live lists the user's jobs that work in the chain's folder. Slurm is the only record of them, so none can go stale.
// They are all on one cluster.
func (c *Chain) live(ctx context.Context) (jobs []Queued, err error) {
	dir, err := os.Stat(c.Dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil // nothing was ever submitted there
	} else if err != nil {
		return nil, err
	}
	clusters, err := c.clustersUsed(ctx)
	for i := 0; err == nil && jobs == nil && i < len(clusters); i++ {
		jobs, err = jobsIn(ctx, clusters[i], dir)
	}
	return jobs, err
}

func jobsIn(ctx context.Context, cluster string, dir os.FileInfo) (jobs []Queued, err error) {
	out, err := call(ctx, cluster, "squeue", "--me", "--all", "--array", "--noheader", "--format=%F %K %T %Z")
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
			i, jobs = len(jobs), append(jobs, Queued{ID: fields[0], Cluster: cluster})
		}
		if task, err := strconv.Atoi(fields[1]); err == nil {
			jobs[i].Tasks = append(jobs[i].Tasks, task)
		}
	}
	return jobs, err
}

var shardCount = regexp.MustCompile(`TASK_ID/(\d+)"\s*$`)

// Queue returns the jobs of earlier chains in this folder that have not ended. If there are any, the chain will join
// them on their cluster, since a job can depend only on those of its own.
func (c *Chain) Queue(ctx context.Context) ([]Queued, error) {
	jobs, err := c.live(ctx)
	for i := 0; err == nil && i < len(jobs); i++ {
		jobs[i].script, err = call(ctx, jobs[i].Cluster, "scontrol", "write", "batch_script", jobs[i].ID, "-")
		if m := shardCount.FindStringSubmatch(jobs[i].script); m != nil {
			jobs[i].Shards, _ = strconv.Atoi(m[1])
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot tell what is queued already, so nothing was submitted: %w", err)
	}
	if jobs != nil {
		err = c.join(ctx, jobs[0].Cluster)
	}
	return jobs, err
}

// Wait returns when the folder has no job left.
func (c *Chain) Wait(ctx context.Context) error {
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
