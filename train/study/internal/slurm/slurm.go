// Package slurm submits chains of jobs and job arrays through sbatch.
package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Job is one call of sbatch.
type Job struct {
	Name    string
	Command []string
	CPUs    int
	GPU     bool // it needs one

	// In an array, task i runs Command with "--shard i/Shards" added.
	Tasks  []int // ascending
	Shards int

	After []string // jobs of earlier chains that it must wait for too
}

// A Chain runs its jobs one after another, each however the one before ended.
type Chain struct {
	Jobs    []Job
	Dir     string   // an absolute path, for scripts and logs
	Options []string // the user's own arguments for sbatch; they override ours, but for the folder and dependencies
	// Concurrent limits the tasks of an array that run at a time; 0 for no limit.
	Concurrent int

	cluster string // once it is settled, in place of those that the user names
}

// Installed returns an error that explains what to do if there is no sbatch.
func Installed() error {
	if _, err := exec.LookPath("sbatch"); err != nil {
		return errors.New("this machine has no Slurm (sbatch is not on PATH): use 'basin study run' here, or 'basin study run --shard i/n' under another scheduler")
	}
	return nil
}

// Print writes the chain as a shell script that would submit it.
func (c *Chain) Print(w io.Writer) error {
	var text strings.Builder
	for i, job := range c.Jobs {
		if i > 0 {
			job.After = append(slices.Clone(job.After), "") // the shell fills it in
		}
		args := c.arguments(job)
		words := quote(args...)
		if i > 0 {
			words = quote(args[0]) + `"${job%%;*}" ` + quote(args[1:]...)
		}
		if named := c.named(); i > 0 && (named == everyCluster || strings.Contains(named, ",")) {
			words += ` --clusters="${job#*;}"` // the one that sbatch chose
		}
		fmt.Fprintf(&text, "job=$(printf %%s %s |\n  sbatch %s)\n", quote(job.script()), words)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// Submit hands the chain to Slurm, whole or not at all, and tells each job's number.
func (c *Chain) Submit(ctx context.Context, log io.Writer) error {
	if err := cmp.Or(os.MkdirAll(c.Dir, 0o777), c.record(ctx)); err != nil {
		return err
	}
	var ids []string
	for _, job := range c.Jobs {
		if ids != nil {
			job.After = append(slices.Clone(job.After), ids[len(ids)-1])
		}
		id, err := c.submit(ctx, job)
		if err != nil {
			return c.withdraw(ctx, ids, err)
		}
		ids = append(ids, id)
	}
	for i, job := range c.Jobs {
		fmt.Fprintf(log, "Submitted %s as job %s%s, %d task(s).\n", job.Name, ids[i], On(c.cluster), max(len(job.Tasks), 1))
	}
	return nil
}

var (
	jobNumber   = regexp.MustCompile(`(?m)^(\d+)(?:;(.*))?$`)
	tooManyJobs = regexp.MustCompile(`(?i)submit.?job|submit limit|queue full|temporarily unable`)
)

func (c *Chain) submit(ctx context.Context, job Job) (id string, err error) {
	if err := os.WriteFile(filepath.Join(c.Dir, job.Name+".sh"), []byte(job.script()), 0o666); err != nil {
		return "", err
	}
	var complaint bytes.Buffer
	sbatch := exec.CommandContext(ctx, "sbatch", c.arguments(job)...)
	sbatch.Stdin, sbatch.Stderr = strings.NewReader(job.script()), &complaint
	out, err := sbatch.Output()
	if m := jobNumber.FindSubmatch(out); m != nil { // a job that got a number is queued, however sbatch ended
		c.cluster = cmp.Or(string(m[2]), c.cluster)
		return string(m[1]), nil
	}
	said := bytes.TrimSpace(append(out, complaint.Bytes()...))
	if err == nil {
		return "", fmt.Errorf("sbatch gave the job %s no number: %s\nIf it is queued all the same, submitting again finds it and adds the rest", job.Name, said)
	}
	advice := "Put that right and submit again."
	if tooManyJobs.Match(complaint.Bytes()) {
		tasks := 0
		for _, job := range c.Jobs {
			tasks += max(len(job.Tasks), 1)
		}
		advice = fmt.Sprintf("Every task counts towards the cluster's limit on jobs, and this study has %d. "+
			"Submit again with --tasks below half of what the limit leaves you.", tasks)
	}
	return "", cmp.Or(ctx.Err(), fmt.Errorf("sbatch did not accept the job %s: %s\n%s", job.Name, said, advice))
}

// withdraw cancels the start of a chain whose rest could not be submitted.
func (c *Chain) withdraw(ctx context.Context, ids []string, cause error) error {
	if ids == nil {
		return cause
	}
	// The last goes first, or the end of the one before would start it.
	slices.Reverse(ids)
	if _, err := call(context.WithoutCancel(ctx), c.named(), "scancel", ids...); err != nil {
		return fmt.Errorf("%w\nThe jobs before it are still queued (%w): run %s", cause, err, CancelCommand(c.named(), ids))
	}
	return fmt.Errorf("%w\nThe jobs before it (%s) were cancelled; any trials that they finished are kept", cause, strings.Join(ids, ", "))
}

// arguments start with the dependency, if there is one, and that ends with the last of job.After.
func (c *Chain) arguments(job Job) (args []string) {
	dependency, options := cutOption(withoutQuiet(unbundle(c.Options)), "--dependency", len("--dep"), "-d")
	if ours := "afterany:" + strings.Join(job.After, ":"); job.After != nil {
		// Slurm cannot mix "any of" with "all of". The chain's first job has waited for the user's choice.
		if dependency == "" || strings.Contains(dependency, "?") {
			dependency = ours
		} else {
			dependency += "," + ours
		}
	}
	if dependency != "" {
		args = append(args, "--dependency="+dependency)
	}
	args = append(args, "--parsable", "--job-name=basin-"+job.Name, "--cpus-per-task="+strconv.Itoa(job.CPUs), "--output="+c.logPattern(job), "--open-mode=append")
	// The folder is how a later submit finds these jobs.
	_, options = cutOption(options, "--chdir", len("--chd"), "-D")
	args = append(args, "--chdir="+c.Dir)
	if _, options = cutClusters(options); c.named() != "" {
		args = append(args, "--clusters="+c.named())
	}
	if job.GPU {
		options = withGPU(options)
	}
	if job.Tasks != nil {
		if args = append(args, "--array="+ranges(job.Tasks)); c.Concurrent > 0 {
			args[len(args)-1] += "%" + strconv.Itoa(c.Concurrent)
		}
	}
	return append(args, options...)
}

// logPattern follows sbatch's rules for file names: a backslash anywhere turns
// off every % replacement, and the tasks must then share one log.
func (c *Chain) logPattern(job Job) string {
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
