// Package slurm submits chains of jobs and job arrays through sbatch.
package slurm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// defaultArraySize is Slurm's own default for MaxArraySize.
const defaultArraySize = 1001

// A Job is one call of sbatch.
type Job struct {
	Name    string
	Command []string
	CPUs    int

	// In an array, task i runs Command with "--shard i/Shards" added.
	Tasks  []int // ascending
	Shards int
}

// A Chain runs its jobs one after another, each however the one before ended.
type Chain struct {
	Jobs    []Job
	Dir     string   // an absolute path, for scripts and logs
	Options []string // the user's own arguments for sbatch; they override ours
	Wait    bool     // return only when the last job has ended
}

// Installed returns an error that explains what to do if there is no sbatch.
func Installed() error {
	if _, err := exec.LookPath("sbatch"); err != nil {
		return errors.New("this machine has no Slurm (sbatch is not on PATH): use 'basin study run' here, or 'basin study run --shard i/n' under another scheduler")
	}
	return nil
}

// MaxTask returns the highest index that the cluster allows in an array.
func MaxTask(ctx context.Context) int {
	config, _ := exec.CommandContext(ctx, "scontrol", "show", "config").Output() // sbatch will report a cluster that is down
	limit := defaultArraySize - 1
	if m := regexp.MustCompile(`(?m)^MaxArraySize\s*= (\d+)`).FindSubmatch(config); m != nil {
		size, _ := strconv.Atoi(string(m[1]))
		limit = size - 1
	}
	if m := regexp.MustCompile(`\bmax_array_tasks=(\d+)`).FindSubmatch(config); m != nil {
		tasks, _ := strconv.Atoi(string(m[1]))
		limit = min(limit, tasks)
	}
	return max(limit, 1)
}

// Print writes the chain as a shell script that would submit it.
func (c Chain) Print(w io.Writer) error {
	var text strings.Builder
	for i, job := range c.Jobs {
		after := ""
		if i > 0 {
			after = `--dependency=afterany:"${job%%;*}" `
		}
		fmt.Fprintf(&text, "job=$(printf %%s %s |\n  sbatch %s%s)\n", quote(job.script()), after, quote(c.arguments(i)...))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// Submit hands the chain to Slurm, and tells each job's number.
func (c Chain) Submit(ctx context.Context, log io.Writer) error {
	if err := os.MkdirAll(c.Dir, 0o777); err != nil {
		return err
	}
	var after []string
	for i, job := range c.Jobs {
		if err := os.WriteFile(filepath.Join(c.Dir, job.Name+".sh"), []byte(job.script()), 0o666); err != nil {
			return err
		}
		var complaint bytes.Buffer
		sbatch := exec.CommandContext(ctx, "sbatch", append(after, c.arguments(i)...)...)
		sbatch.Stdin, sbatch.Stderr = strings.NewReader(job.script()), &complaint
		out, err := sbatch.Output()
		id := regexp.MustCompile(`(?m)^(\d+)(;.*)?$`).FindSubmatch(out)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case id == nil:
			return fmt.Errorf("sbatch did not accept the job %s: %s", job.Name, bytes.TrimSpace(append(out, complaint.Bytes()...)))
		case err != nil:
			return fmt.Errorf("job %s (%s) failed: %w; its log is in %s", id[1], job.Name, err, c.Dir)
		}
		fmt.Fprintf(log, "Submitted %s as job %s, %d task(s).\n", job.Name, id[1], max(len(job.Tasks), 1))
		after = []string{"--dependency=afterany:" + string(id[1])}
	}
	return nil
}

func (c Chain) arguments(i int) []string {
	job := c.Jobs[i]
	args := []string{"--parsable", "--job-name=basin-" + job.Name, "--chdir=" + c.Dir, "--cpus-per-task=" + strconv.Itoa(job.CPUs)}
	args = append(args, "--output="+c.logPattern(job), "--open-mode=append")
	if job.Tasks != nil {
		args = append(args, "--array="+ranges(job.Tasks))
	}
	if c.Wait && i == len(c.Jobs)-1 {
		args = append(args, "--wait")
	}
	return append(args, c.Options...)
}

// logPattern follows sbatch's rules for file names: a backslash anywhere turns
// off every % replacement, and the tasks must then share one log.
func (c Chain) logPattern(job Job) string {
	path := filepath.Join(c.Dir, job.Name)
	if strings.Contains(path, `\`) {
		return strings.ReplaceAll(path, `\`, `\\`) + ".log"
	}
	if path = strings.ReplaceAll(path, "%", "%%"); job.Tasks == nil {
		return path + "-%j.log"
	}
	return path + "-%A_%a.log"
}

// script puts the command on the second line. sbatch reads no directive after
// it, so not even a path with a line break and "#SBATCH" in it can set an option.
func (j Job) script() string {
	script := "#!/bin/sh\nexec " + quote(j.Command...)
	if j.Tasks != nil {
		script += fmt.Sprintf(` --shard "$SLURM_ARRAY_TASK_ID/%d"`, j.Shards)
	}
	return script + "\n"
}

// ranges writes 1 2 3 5 as "1-3,5".
func ranges(tasks []int) string {
	var parts []string
	for len(tasks) > 0 {
		n := 1
		for n < len(tasks) && tasks[n] == tasks[0]+n {
			n++
		}
		part := strconv.Itoa(tasks[0])
		if n > 1 {
			part += "-" + strconv.Itoa(tasks[n-1])
		}
		parts, tasks = append(parts, part), tasks[n:]
	}
	return strings.Join(parts, ",")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote joins words so that a POSIX shell reads each back unchanged.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
